"""Today's programs keep every release's promise, as docs/compatibility.md states it."""
import json
import os
import re
import shutil
from pathlib import Path

import msgpack
import pytest
import zstandard

from from_docs import Reel
from released.conversation import outcome, replay, reply_departures
from released.likeness import blurred, departures
from released.names import public_names
from released.outputs import PROSE, exports_of, report_of
from released.pool import daemons_members
from released.scenes import PROFILE
from sim_signals import Faults

HERE = Path(__file__).parents[1]
RELEASES = sorted(path.parent for path in HERE.glob("released/*/names.json"))
REPORTS = sorted(HERE.glob("released/*/*.report.json"))

# Figures that a release had wrong, by report: a pattern for their paths, and the reason.
CORRECTED = {
    "0.1.0/traced.report.json": {
        r".*\.idle_s": "it came from `busy`, which hides the waits between kernels"},
}

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def kept(path):
    if path.suffix == ".json":
        return json.loads(path.read_text())
    return msgpack.unpackb(zstandard.decompress(path.read_bytes()))


def assert_none(found):
    found = list(found)
    assert len(found) == 0, "\n".join(found[:100])


def uncorrected(found, corrections):
    """The departures that no correction explains, and the corrections that explain none."""
    paths = {departure: departure.split(" ")[0] for departure in found}
    yield from (departure for departure, path in paths.items()
                if not any(re.fullmatch(pattern, path) for pattern in corrections))
    yield from (f"{pattern} has not changed" for pattern in corrections
                if not any(re.fullmatch(pattern, path) for path in paths.values()))


def test_a_correction_must_explain_a_departure():
    found = [".a was 1, and is 2", ".b is missing"]
    assert list(uncorrected(found, [r"\.a", r"\.c"])) == [".b is missing", r"\.c has not changed"]
    assert set(CORRECTED) <= {f"{path.parent.name}/{path.name}" for path in REPORTS}


def test_there_is_a_release_to_keep():
    assert RELEASES and {path.parent for path in REPORTS} == set(RELEASES)


@pytest.mark.parametrize("report", REPORTS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_released_reel_keeps_its_report_and_exports(report, folder):
    name = report.name.removesuffix(".report.json")
    reel = report.with_name(f"{name}.reel")
    reel = reel if reel.exists() else HERE / "data" / reel.name
    exports = kept(report.with_name(f"{name}.exports.zst"))
    found = [*departures(kept(report), report_of(reel)),
             *departures(exports, exports_of(reel, folder))]
    assert_none(uncorrected(found, CORRECTED.get(f"{report.parent.name}/{report.name}", {})))


@each_release
def test_a_run_that_a_release_left_live_is_taken_over(release, make_daemon):
    daemon = make_daemon()
    reel = daemon.reel("live")
    reel.parent.mkdir(parents=True)
    (daemon.state_dir / "live").mkdir()
    (daemon.state_dir / f"live/{os.geteuid()}@live@1").touch()
    for suffix in ("", ".spool"):
        shutil.copyfile(release / f"live.reel{suffix}", f"{reel}{suffix}")

    released, today = kept(release / "live.report.json"), daemon.start().wait_stopped("live@1")
    assert today["runs"][0]["stop_reason"] == "interrupted"
    keys = ("recorded_s", "energy_j", "energy_error_j", "ranges", "values", "counts", "marks")
    assert_none(departures({key: released[key] for key in keys}, blurred(today, PROSE)))


@pytest.mark.parametrize("sensors", sorted(HERE.glob("released/*/sensors")),
                         ids=lambda path: path.parent.name)
def test_a_released_calibration_still_applies(sensors, daemon):
    daemon.reel("job").parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(sensors, daemon.reel("job").parent)
    daemon.ctl("run", "--session", "job", "--", "true")
    assert Reel(daemon.reel("job")).records[0]["profiles"] == [PROFILE]


@each_release
def test_released_clients_are_served(release, daemon):
    members = daemons_members(kept(release / "names.json")["layout"])
    found, pools = replay(daemon, kept(release / "conversation.zst"), members)
    today = outcome(daemon, pools, members)
    for pool in pools.values():
        os.close(pool)
    assert_none([*found, *departures(kept(release / "conversation.json"), today)])


def test_every_released_name_and_layout_remains(make_daemon, folder, serve):
    faults = Faults(folder)
    daemon = make_daemon(env=faults.env).start()
    today = public_names(daemon, faults, serve(daemon, "--dcgm"))
    assert_none(f"{release.name}: {kind}: {name}" for release in RELEASES
                for kind, names in kept(release / "names.json").items()
                for name in names if name not in today[kind])


@pytest.mark.parametrize("today, departs", [
    ({"a": [{"b": 1.0, "new": 0}], "c": None, "new": 0}, False),
    ({"a": [{"b": 1 + 1e-12}], "c": None}, False),
    ({"a": [{"b": 1.0001}], "c": None}, True),
    ({"a": [{"b": "1.0"}], "c": None}, True),
    ({"a": [{"b": 1.0}], "c": 0}, False),
    ({"a": [{"b": None}], "c": None}, True),
    ({"a": [{"b": 1.0}]}, True),
    ({"a": [{}], "c": None}, True),
    ({"a": [], "c": None}, True),
    ({"a": [{"b": 1.0}] * 2, "c": None}, True),
])
def test_keys_may_be_added_and_a_null_become_known(today, departs):
    assert any(departures({"a": [{"b": 1.0}], "c": None}, today)) == departs


RANGE = {"count": 3, "total_s": 2.0, "energy_j": 100.0, "energy_error_j": 5.0,
         "energy_resolved": True, "energy_j_per": 10.0}
POWER = {"count": 9, "mean": 50.0, "min": 40.0, "max": 60.0}


@pytest.mark.parametrize("of_range, of_power, departs", [
    ({"energy_j": 104.0, "energy_j_per": 10.4}, {"mean": 52.0}, False),
    ({"energy_j": 106.0}, {}, True),
    ({"energy_j": 106.0, "energy_error_j": 60.0, "energy_resolved": False}, {}, False),
    ({"energy_j": None}, {}, True),
    ({"energy_j_per": 10.6}, {}, True),
    ({"energy_resolved": "no"}, {}, True),
    ({"total_s": 2.001}, {}, True),
    ({"count": 4}, {}, True),
    ({}, {"mean": 53.0}, True),
    ({}, {"max": 60.01}, True),
    ({}, {"count": 8}, True),
])
def test_only_estimates_may_move_and_only_within_their_error(of_range, of_power, departs):
    released = RANGE | {"metrics": {"power": POWER}}
    today = RANGE | of_range | {"metrics": {"power": POWER | of_power}}
    assert any(departures(released, today)) == departs


@pytest.mark.parametrize("runs, departs", [
    ([{"name": "b"}, {"name": "a", "size": 9, "new": 0}], False),
    ([{"name": "b", "size": 5}], True),
    ([{"name": "a", "size": "5"}], True),
    ([{"name": "a"}], True),
    ([], True),
])
def test_a_reply_may_only_grow(runs, departs):
    released = {"runs": [{"name": "a", "size": 5}]}
    assert any(reply_departures(released, {"runs": runs}, "")) == departs
