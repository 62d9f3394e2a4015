"""The Level Zero adapter, in the real loader's tracing layer, over a driver of ours."""
import signal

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
    launcher.run("build-timed execute finish slow=1 finish execute warm=1 finish")
    ran = [row for record in Reel(daemon.reel("job")).of("kernels")
           for row in rows(record, "launches", "starts")]
    assert len(ran) == 6 and all(start > launch - 20_000_000 for launch, start in ran)


def test_a_kernel_lasts_across_a_wrap_of_the_timestamps(launcher):
    assert 0.05 <= by_name(launcher.run("slow=1 finish")["kernels"])["slow"]["total_s"] < 60


@pytest.mark.parametrize("build", ["build-shared", "build build-reset"])
def test_a_kernel_is_timed_though_its_event_is_shared_or_wiped(launcher, build):
    found = launcher.run(f"{build} execute finish execute finish destroy")
    assert counts(found) == {"warm": 2, "trial": 2} and found["dropped_events"] == 0


def test_a_list_that_is_executed_again_before_it_has_finished_counts_as_lost(launcher):
    found = launcher.run("build execute execute finish")
    assert counts(found) == {"warm": 1, "trial": 1} and found["dropped_events"] == 2


def test_a_counter_based_event_may_be_used_again_at_once_and_is_still_signalled(launcher):
    found = launcher.run("counter slow=1 trial=50 barrier warm=1 await")
    assert counts(found) == {"slow": 1, "trial": 50, "warm": 1} and found["dropped_events"] == 0
    assert by_name(found["kernels"])["slow"]["total_s"] >= 0.05


def test_a_program_that_times_a_kernel_itself_still_gets_its_times(launcher):
    found = launcher.run("counter-timed trial=1 await slow=1 await check-slow")
    assert counts(found) == {"trial": 1, "slow": 1} and found["dropped_events"] == 0


@pytest.mark.parametrize("overwrite, kept", [
    ("trial=1", {"trial": 1}), ("barrier", {}), ("warm=1", {}), ("itt-pause trial=1", {})])
def test_times_that_the_program_overwrites_count_as_lost(launcher, overwrite, kept):
    found = launcher.run(f"counter-timed slow=1 {overwrite} await", "--exclude-kernels", "warm")
    assert counts(found) == kept and found["dropped_events"] == 1


def test_a_graph_counts_at_each_replay_with_the_lists_that_joined_it(launcher):
    found = launcher.run("counter capture trial=2 copy collect=1 capture-fork capture-end finish "
                         "push=step replay finish replay pop finish graph-destroy trial=1 finish",
                         "--start-paused", "--trace", "calls")
    assert counts(found) == {"trial": 5, "slow": 2, "warm": 1} and found["dropped_events"] == 0
    assert counts(found, "copies") == {"copy to device": 2} and found["ranges"][0]["gpu_s"] >= 0.1
    assert not {"zeEventQueryStatus", "zeEventHostReset"} & set(counts(found, "calls"))


def test_a_signal_handler_may_exit_from_within_a_hook(launcher, daemon):
    """The handler is `exit` itself, so the status is the signal's number."""
    daemon.ctl(*launcher.arguments("trial=1 finish exit-in-launch", ()), env=launcher.env,
               status=signal.SIGSEGV)
    assert counts(daemon.report("job")) == {"trial": 1}


def test_a_child_that_is_forked_while_another_thread_is_in_a_hook_goes_on(launcher):
    found = launcher.run("build trial=1 fork-in-launch finish")
    assert counts(found) == {"trial": 1, "interrupted": 1} and found["dropped_events"] == 0


def test_a_tracing_layer_that_is_switched_off_is_explained(launcher, daemon):
    result = daemon.ctl("run", "--trace", "level-zero", "--", "env", "ZE_ENABLE_TRACING_LAYER=0",
                        launcher.program, "trial=1", "finish", env=launcher.env)
    assert "Level Zero is not traced: its tracing layer is off" in result.stderr


def test_a_kernel_keeps_its_name_after_more_names_than_a_pool_lists(launcher):
    found = counts(launcher.run("distinct=66000 warm=1 finish"))
    assert found["warm"] == 1 and "(unnamed)" not in found
