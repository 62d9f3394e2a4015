"""The finding `hang`, on made-up jobs and on real processes."""
import sys
from pathlib import Path

import pytest
from pytest import approx

from annotated import hosting
from harness import GPUREEL, Daemon, wait_for
from made_job import with_ranks
from made_reel import START_UNIX, MadeReel, at, gpureel, report, ticks
from python_scripts import PACKAGE

STOP_S, END_S = 10, 70
WORK, SPIN, IDLE = (1, 500), (1, 130), (0, 120)
HANGING = Path(__file__).parents[1] / "hanging.py"


def add_gpu(reel, after, gpu="gpu-0", before=WORK):
    def level(time):
        return (0, 70) if time < 1 else before if time < STOP_S else after
    for metric, value in (("busy", lambda time: level(time)[0]),
                          ("power", lambda time: level(time)[1]), ("power.limit", lambda _: 700)):
        reel.signal(metric, ticks(0, END_S), value, gpu=gpu)
    return reel


def steps(names=("step", "exchange"), until=STOP_S):
    return [(name, time + depth / 100, time + 0.1, depth)
            for time in ticks(1, until - 0.1) for depth, name in enumerate(names, 1)]


def add_rank(reel, rank, after, still_open, **options):
    add_gpu(reel, after, f"gpu-{rank}", **options)
    reel.ranges(steps(), rank + 1)
    reel.signal("process.memory", [1, END_S], [1, 1], gpu=f"gpu-{rank}", pid=4001 + rank)
    return reel.open(still_open, rank + 1) if still_open else reel


def frames(line, *library):
    return [("/home/me/train.py", "<module>", line, True),
            *((f"/lib/site-packages/{file}", function, 1, False) for file, function in library)]


def add_stacks(reel, later, process=1):
    loop = [(time, time + 0.1, frames(10 + round(time * 10) % 5)) for time in ticks(1, STOP_S - .1)]
    rest = [(time, time + 1, later(time)) for time in ticks(STOP_S, END_S - 1, 1)]
    return reel.stacks(loop + rest, process)


@pytest.fixture
def hang(tmp_path):
    def found(*reels, options=()):
        paths = [reel.end_frame(END_S).write(tmp_path / f"{number}.reel")
                 for number, reel in enumerate(reels)]
        whole = report(*paths, *options)
        return next(({**each, "report": whole} for each in whole["findings"]
                     if each["kind"] == "hang"), None)
    return found


def test_the_rank_with_the_idle_gpu_is_named_though_it_stopped_last(hang):
    reel = MadeReel()
    for rank in range(4):
        add_rank(reel, rank, IDLE if rank == 2 else SPIN,
                 [("step", STOP_S + (0.5 if rank == 2 else 0))])
    found = hang(with_ranks(reel, 4))
    assert (found["rank"], found["gpu"], found["severity"]) == (2, "gpu-2", "critical")
    assert found["evidence"] == approx({"stopped_s": 10.5, "host": "here", "pid": 4003, "busy": 0,
                                        "range": "step", "gpu_state": "idle", "power_w": 120,
                                        "stopped": 4})
    assert (found["cost_s"], found["cost_j"]) == approx((60, 60 * 510), rel=0.01)
    assert found["text"].endswith("one of them in step, with the GPU 100% busy at only 130 W.")
    assert found["report"]["findings"][0]["kind"] == "hang"
    assert found["report"]["steady"]["end_s"] == approx(STOP_S, abs=0.3)


@pytest.mark.parametrize("skew_s", [-2, 2])
def test_hosts_whose_clocks_differ_are_told_apart_by_their_ranges(hang, skew_s):
    waiting = MadeReel(host="a").ranges(steps()).open([("step", 10), ("exchange", 10.01)])
    late = MadeReel(host="b", start_unix_ns=START_UNIX + skew_s * 10**9).ranges(steps(), 2)
    for reel in waiting, late:
        next(each for each in reel.records if each["type"] == "process")["joined"] = at(0.5)
    found = hang(with_ranks(waiting, 2), with_ranks(late, 2))
    assert (found["rank"], found["evidence"]["host"]) == (1, "b")
    assert "Rank 1 on b stopped first" in found["text"]


def test_a_rank_that_ended_is_the_one_that_the_others_wait_for(hang):
    reel = add_rank(add_rank(MadeReel(), 0, SPIN, [("step", 10)]), 1, IDLE, [])
    reel.add("process", id=2, pid=4002, token=1, left=at(11), exit_status=0)
    assert "Rank 1 ended first" in hang(with_ranks(reel, 2))["text"]


def test_ranges_that_a_timeout_ended_still_show_the_hang(hang):
    def ended_with(status):
        reel = add_gpu(MadeReel(), IDLE).ranges([*steps(), ("step", 10, 69, 1)])
        return hang(reel.state(END_S, "stopped", reason="finished", exit_status=status))
    assert ended_with(1)["evidence"]["range"] == "step"
    assert ended_with(0) is None


def test_a_monitors_ranges_hide_no_hang(hang):
    reel = add_rank(MadeReel(), 0, IDLE, [("step", 10)])
    assert hang(reel.ranges([("beat", t, t + 0.1) for t in ticks(1, 69, 1)], thread=2))


@pytest.mark.parametrize("line, hangs", [(8, True), (12, True), (30, False)])
def test_a_trainer_without_an_open_range_hangs_only_within_its_loop(hang, line, hangs):
    reel = add_gpu(MadeReel(), IDLE).ranges(steps(["torch:step", "torch:optimizer"]))
    found = hang(add_stacks(reel, lambda _: frames(line, ("lock.py", "acquire"))))
    assert bool(found) == hangs
    if hangs:
        assert found["where"]["line"] == line
        assert found["evidence"]["stack"].startswith("acquire (/lib/site-packages/lock.py:1) < <mo")


def test_gpus_alone_show_a_hung_collective(hang):
    def gpus(*states):
        reel = MadeReel()
        for number, state in enumerate(states):
            add_gpu(reel, state, f"gpu-{number}")
        return hang(reel)
    assert gpus(SPIN, IDLE, SPIN)["gpu"] == "gpu-1"
    assert gpus(SPIN, SPIN)["report"]["steady"]["end_s"] == approx(STOP_S, abs=0.3)
    assert [gpus(SPIN), gpus(IDLE, IDLE), gpus(WORK, IDLE)] == [None] * 3


def ranks(*states, still_open=(("step", 10),)):
    reel = MadeReel()
    for rank, state in enumerate(states):
        add_rank(reel, rank, state, still_open)
    return with_ranks(reel, len(states))


NO_HANGS = {
    "a long kernel": lambda: ranks(WORK),
    "a long, light kernel": lambda: ranks(SPIN),
    "a rank waits for another's long kernel": lambda: ranks(WORK, SPIN),
    "a pause": lambda: ranks(IDLE).state(12, "paused").state(68, "recording"),
    "idle servers": lambda: ranks(IDLE, IDLE, still_open=[]),
    "an idle server in its outermost range": lambda: ranks(IDLE, still_open=[("serve", 0.5)]),
    "an idle server in a range of waiting": lambda: add_gpu(MadeReel(), IDLE).ranges(
        steps(["wait_for_request"])).open([("wait_for_request", 10)]),
    "a range that was never ended": lambda: ranks(IDLE, still_open=[("step", 5)]),
    "a range that is often that long": lambda: MadeReel().ranges(
        [("epoch", time, time + 10) for time in (0, 10, 20)]).open([("epoch", 30)]),
    "a first checkpoint": lambda: ranks(IDLE, still_open=[("step", 10), ("save", 10.1)]),
    "work on the host": lambda: add_stacks(ranks(IDLE), lambda time: frames(20 + int(time) % 3)),
    "a rank waits for another's evaluation": lambda: ranks(IDLE, SPIN).ranges(
        [("evaluate", time, time + 1) for time in ticks(11, 69, 1)]),
}


@pytest.mark.parametrize("case", NO_HANGS)
def test_no_hang(hang, case):
    assert hang(NO_HANGS[case]()) is None


def test_a_window_before_the_hang_has_none(hang):
    assert hang(ranks(IDLE))
    assert hang(ranks(IDLE), options=["--to", "15s"]) is None


@pytest.mark.parametrize("until_s, left", [(9, {"left": at(9)}), (9, {}), (69, {})])
def test_a_loaders_worker_is_not_taken_for_its_rank(hang, until_s, left):
    reel = ranks(SPIN, IDLE).ranges([("decode", t, t + 0.1) for t in ticks(2, until_s - 1, 1)], 3)
    found = hang(reel.add("process", id=3, pid=4003, token=1, rank=0, joined=at(2), **left))
    assert (found["rank"], found["evidence"]["stopped"]) == (1, 2)


@pytest.mark.parametrize("still_open", [[("step", 10)], []])
def test_a_window_that_begins_in_a_hang_does_not_pass_for_sound(tmp_path, still_open):
    def needs(states, *options):
        path = ranks(*states, still_open=still_open).end_frame(END_S).write(tmp_path / "job.reel")
        return [each["needs"] for each in report(path, *options)["unchecked"]
                if each["kind"] == "hang"]
    assert "an earlier --from" in needs([SPIN, IDLE], "--from", "-30s")[0]
    assert needs([SPIN, IDLE], "--from", "5s") == needs([WORK, WORK], "--from", "-30s") == []


def test_eight_live_ranks_on_two_hosts(folder):
    def host(name):
        renamed = ["unshare", "--map-root-user", "--uts", "sh", "-c", f'hostname {name}; exec "$@"']
        return Daemon(folder / name, wrapper=[*renamed, "sh"])

    def hangs():
        for name, daemon in hosts.items():
            daemon.ctl("export", "job", "--force", "-o", folder / f"{name}.reel")
        return [each for each in report(*folder.glob("*.reel"))["findings"]
                if each["kind"] == "hang" and each["evidence"]["stopped"] == 8]

    hosts = {name: host(name) for name in ("east", "west")}
    try:
        for number, daemon in enumerate(hosts.values()):
            daemon.start()
            daemon.wrapper = []
            for rank in range(4 * number, 4 * number + 4):
                daemon.spawn(GPUREEL, "run", "--join", "--session", "job", "--trace", "python",
                             "--", sys.executable, HANGING, folder, "10", "6",
                             env=hosting() | {"PYTHONPATH": PACKAGE, "RANK": rank, "WORLD_SIZE": 8})
        wait_for(lambda: len(list(folder.glob("10.*"))) == 7, "the last step")
        (found,) = wait_for(hangs, "the hang", every_s=1)
    finally:
        for daemon in hosts.values():
            for command in daemon.spawned:
                command.terminate()  # which passes that on to its rank
                command.wait()
            daemon.close()
    line = HANGING.read_text().splitlines()[found["where"]["line"] - 1]
    assert (found["rank"], found["evidence"]["range"], line[-7:]) == (6, "prepare", "planted")
    assert "Rank 6 on west stopped first in prepare at hanging.py:" in gpureel(
        "explain", *folder.glob("*.reel")).stdout
