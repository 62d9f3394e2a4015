"""The Level Zero adapter, in the real loader's tracing layer, over a driver of ours."""
import pytest

from from_docs import Reel, rows
from launching import Launcher, counts
from made_reel import by_name


@pytest.fixture
def launcher(daemon):
    return Launcher(daemon, "level-zero")


def test_a_list_built_while_paused_counts_each_time_it_is_executed(launcher):
    found = launcher.run("build execute finish collect=1 push=twice execute slow=1 finish execute "
                         "pop finish reset execute finish destroy", "--start-paused")
    assert counts(found) == {"warm": 2, "trial": 2, "slow": 1} and found["dropped_events"] == 0
    assert found["ranges"][0]["gpu_s"] == pytest.approx(
        sum(kernel["total_s"] for kernel in found["kernels"]), rel=0.01)


def test_an_event_that_its_list_resets_is_not_read_too_early(launcher, daemon):
    launcher.run("build execute finish slow=1 finish execute warm=1 finish")
    ran = [row for record in Reel(daemon.reel("job")).of("kernels")
           for row in rows(record, "launches", "starts")]
    assert len(ran) == 6 and all(start > launch - 20_000_000 for launch, start in ran)


def test_a_kernel_lasts_across_a_wrap_of_the_timestamps(launcher):
    assert 0.05 <= by_name(launcher.run("slow=1 finish")["kernels"])["slow"]["total_s"] < 60


def test_an_event_that_processes_share_is_left_alone_and_its_kernel_dropped(launcher):
    found = launcher.run("build-shared execute finish destroy")
    assert counts(found) == {"warm": 1} and found["dropped_events"] == 1


def test_a_tracing_layer_that_is_switched_off_is_explained(launcher, daemon):
    result = daemon.ctl("run", "--trace", "level-zero", "--", "env", "ZE_ENABLE_TRACING_LAYER=0",
                        launcher.program, "trial=1", "finish", env=launcher.env)
    assert "Level Zero is not traced: its tracing layer is off" in result.stderr


def test_a_kernel_keeps_its_name_after_more_names_than_a_pool_lists(launcher):
    found = counts(launcher.run("distinct=66000 warm=1 finish"))
    assert found["warm"] == 1 and "(unnamed)" not in found
