"""ITT under a plain `gpureel run`. The domain "app" is made before the collector is loaded."""
import pytest

from annotated import clients, depths, endings, record
from harness import program


@pytest.fixture(params=clients("itt"))
def play(request, daemon):
    return lambda scene, *options: record(daemon, program(request.param), scene, options=options)


def test_tasks_nest_within_a_domain_however_it_was_made(play):
    reel = play("tasks")
    assert endings(reel) == ["app:library_annotate", "app:outer", "io:read"]
    assert depths(reel) == {"app:outer": 1, "app:library_annotate": 2, "io:read": 0}
    assert reel.marks() == ["io:done"]


def test_overlapped_tasks_and_regions_end_by_their_ids(play):
    assert endings(play("overlaps")) == ["app:first", "app:second", "app:region", "app:last"]


def test_frames_ignore_a_repeated_begin_and_a_lone_end(play):
    assert endings(play("frames")) == ["app", "app", "app", "app:last"]


def test_pause_and_resume_give_exactly_the_trials(play):
    reel = play("trials", "--start-paused")
    windows = reel.windows()
    recorded = [name for name, start, end, *_ in reel.ranges()
                if any(start < until and since < end for since, until in windows)]
    assert recorded == 3 * ["app:trial"] and len(windows) == 2


def test_a_detach_is_final(play):
    reel = play("detach")
    assert reel.counts() == {"app:before": 1} and reel.marks() == []
    assert [state["state"] for state in reel.of("state")][-2:] == ["paused", "stopped"]


def test_names_that_a_library_made_before_main(play):
    assert endings(play("libraries")) == ["library:early"]


@pytest.mark.threaded
def test_threads(play):
    assert play("threads").counts() == {"app:main": 1, "app:nested": 1600, "app:overlapped": 1600}
