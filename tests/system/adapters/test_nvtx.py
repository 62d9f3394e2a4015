"""NVTX under a plain `gpureel run`. The programs check what each call returns."""
import pytest

from annotated import clients, depths, endings, record
from harness import program


@pytest.fixture(params=clients("nvtx"))
def play(request, daemon):
    return lambda scene: record(daemon, program(request.param), scene)


def test_the_default_domain_nests(play):
    reel = play("levels")
    assert endings(reel) == ["inner", "middle", "outer"]
    assert depths(reel) == {"outer": 1, "middle": 2, "inner": 3}


def test_domains_need_not_nest_with_each_other(play):
    reel = play("domains")
    assert endings(reel) == ["a", "io:d", "io:b", "net:c"]
    assert reel.marks() == ["io:flushed"]


def test_registered_wide_and_absent_strings(play):
    reel = play("strings")
    assert endings(reel) == ["io:copied", "größe", "計算", "(unnamed)", "🚀"]
    assert reel.marks() == ["narrow", "a\ufffd\ufffd", "é", "", "io:" + "計" * (4093 // 3)]


@pytest.mark.threaded
def test_ranges_cross_threads_and_end_with_them(play):
    reel = play("threads")
    ended = endings(reel)
    assert ended[0] == "handed over" and ended[-1] == "main"
    assert set(ended[1:3]) == {"abandoned", "io:abandoned"}
    assert sorted(ended[3:-1]) == sorted(4 * [f"crowd:{turn}" for turn in range(400)])
    assert reel.dropped() == 0


def test_a_forked_child_cannot_end_its_parents_range(play):
    assert endings(play("forks")) == ["step", "parent"]


def test_libraries_with_their_own_nvtx_share_one_stack(play):
    reel = play("libraries")
    assert endings(reel) == ["library", "program"]
    assert depths(reel) == {"program": 1, "library": 2}


@pytest.mark.parametrize("sandbox", [[], ["refusing"]])
@pytest.mark.parametrize("client", clients("nvtx"))
def test_a_start_follows_unitraces_variable(daemon, client, sandbox):
    record(daemon, program(client), *sandbox, "trials", options=["--start-paused"])
    assert {entry["name"] for entry in daemon.report("job")["ranges"]} == {"narrow", "event"}


@pytest.mark.parametrize("scene", ["moving", "unmapped"])
def test_an_environment_that_is_being_moved_neither_crashes_nor_pauses(daemon, scene):
    record(daemon, program("annotated-nvtx"), scene, options=["--start-paused"])
    assert {entry["name"] for entry in daemon.report("job")["ranges"]} >= {"before", "during"}


def test_a_sandbox_that_kills_for_reading_processes_has_no_cause(daemon):
    assert endings(record(daemon, program("annotated-nvtx"), "killing", "step")) == ["step"]


def test_the_first_call_fits_the_smallest_stack(daemon):
    assert endings(record(daemon, program("annotated-nvtx"), "small-stack")) == ["step"]


def test_a_signal_handler_may_annotate_within_a_call(daemon):
    assert record(daemon, program("annotated-nvtx"), "interrupted").counts()["step"] == 50001


def test_the_variable_acts_at_a_programs_very_first_call(daemon):
    record(daemon, program("annotated-nvtx"), "step", options=["--start-paused"],
           env={"PTI_ENABLE_COLLECTION": 1})
    assert [entry["name"] for entry in daemon.report("job")["ranges"]] == ["step"]
