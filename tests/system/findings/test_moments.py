"""Where on the page's timeline a finding lies."""
import json
import re

import pytest
from pytest import approx

from made_job import looped, reel_of, with_ranks
from made_reel import START_UNIX, MadeReel, at, gpureel, ticks


def hanging():
    reel = MadeReel().signal("busy", ticks(0, 40), lambda time: int(time < 10))
    reel.ranges([("step", time, time + 0.1) for time in ticks(1, 9.9)])
    return reel.open([("step", 10)]).end_frame(40)


def straggling():
    def rank(number, step_s):
        return looped(40, lambda job, _: job.compute(step_s), gpu=f"gpu-{number}",
                      process=number + 1)
    return with_ranks(reel_of(rank(0, 0.03), rank(1, 0.05), sampled=False), 2)


@pytest.mark.parametrize("kind, made, times", [("hang", hanging, (10, 40)),
                                               ("straggler", straggling, (2.95, 3.05))])
def test_a_step_of_the_wall_clock_does_not_move_a_finding(tmp_path, kind, made, times):
    reel = made().add("clock", time=at(1), unix_ns=START_UNIX + 3600 * 10**9)
    page = gpureel("export", reel.write(tmp_path / "a.reel"), "--format", "html").stdout
    data = json.loads(re.search(r'type="application/json">(.*?)</script>', page, re.DOTALL)[1])
    (moment,) = (extra["moment"] for finding, extra
                 in zip(data["report"]["findings"], data["extras"]["findings"])
                 if finding["kind"] == kind)
    assert (moment["start"], moment["end"]) == approx(times, abs=0.06)
