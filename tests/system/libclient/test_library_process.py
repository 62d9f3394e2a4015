"""Whatever the application does to its own process, the library does it no harm."""
import errno
import os
import re
import resource
import signal
import time

import pytest

from application import Application, sanitizer_flags
from harness import BUILD, PATIENCE_S, program, wait_for
from recorded import Recorded, runs, within

STREAMS_FIRST_FD = 200


def keeper_of(app):
    """The status file of the library's thread, once that is asleep."""
    return wait_for(lambda: next((task / "status" for task in app.threads()
                                  if "(gpureel) S" in (task / "stat").read_text()), None))


def test_a_child_joins_the_run_without_its_parents_ranges(daemon):
    app = Application(daemon).join("job")
    pushed, begun = app.push("parent"), app.begin("parent's")
    with app.forked():
        child = app.pid().result
        app.pop()
        app.end(begun.result)
        app.ranges("child", 2)
        app.wait_recording()  # until then the library's thread allocates
        with app.forked():
            app.ranges("grandchild", 1)
        app.close()
    assert app.recording().result == 1
    popped = app.pop()
    app.finish()

    reel = Recorded(daemon, "job")
    assert reel.counts() == {"parent": 1, "parent's": 1, "child": 2, "grandchild": 1}
    ranges = {name: rest for name, *rest in reel.ranges()}
    assert within(ranges["parent"][0], pushed) and within(ranges["parent"][1], popped)
    assert ranges["child"][2:] == [child, 1]


def test_an_idle_child_does_not_keep_the_run_alive(daemon):
    app = Application(daemon).join("job")
    child = app.fork_idle().result
    try:
        app.finish("quit")
        wait_for(lambda: runs(daemon) == {"job@1": "stopped"})
    finally:
        os.kill(child, signal.SIGKILL)


def test_no_descriptor_crosses_an_exec(daemon):
    app = Application(daemon).join("job")
    app.ranges("before", 1)
    assert any("memfd:" in target for target in app.descriptors().values())
    app.send("exec", "echo 0 0 0 0; read line")
    app.receive()
    assert sorted(app.descriptors()) == [0, 1, 2]
    assert Recorded(daemon, "job").counts() == {"before": 1}


def test_forks_from_a_thread_while_others_hold_locks(daemon):
    app = Application(daemon).join("reopened")
    app.start_workers("mixed", 2)
    if not sanitizer_flags():  # these allocate, and a fork can leave ASan's allocator locked
        app.start_workers("reopening", 2)
    app.forks(50)
    app.stop_workers()
    app.finish()
    assert Recorded(daemon, "reopened").counts()["child"] == 50


@pytest.mark.threaded
def test_close_and_exit_race_with_every_call(daemon):
    app = Application(daemon)
    app.start_workers("mixed", 4)
    for _ in range(10):
        app.join("job").close()
    app.start_workers("reopening", 3)
    wait_for(lambda: "reopened@5" in runs(daemon))
    app.stop_workers()
    app.ranges("lets go of its pool", 1)
    assert "memfd:" not in open(f"/proc/{app.process.pid}/maps").read()

    app.join("last").start_workers("mixed", 4)
    wait_for(lambda: daemon.report("last")["values"])
    app.finish()
    assert Recorded(daemon, "last").counts()["handed over"] > 0


@pytest.mark.parametrize("connected", [True, False])
def test_the_process_ends_when_main_leaves_by_pthread_exit(make_daemon, connected):
    daemon = make_daemon().start() if connected else make_daemon()
    app = Application(daemon)
    app.open("job")
    app.push("left open")
    keeper_of(app)
    app.finish("pthread_exit")
    if connected:
        assert Recorded(daemon, "job").counts() == {"left open": 1}


@pytest.mark.threaded
def test_a_session_outlives_the_thread_that_opened_it(make_daemon):
    daemon = make_daemon()
    app = Application(daemon)
    app.open_on_thread("job")
    daemon.start()
    wait_for(lambda: runs(daemon) == {"job@1": "recording"})
    app.finish()


def test_no_call_is_a_cancellation_point(daemon):
    app = Application(daemon)
    assert app.cancelled_thread("job").result == 1
    app.close()
    reel = Recorded(daemon, "job")
    assert (reel.marks(), reel.counts()) == (["survived"], {"cancelled": 1})


def test_unloading_the_library_under_a_thread_that_used_it(daemon):
    process = daemon.spawn(program("unloader"), BUILD / "lib/libgpureel.so")
    assert process.wait(PATIENCE_S) == 0
    assert Recorded(daemon, "unloaded").counts() == {"left open": 1}


def test_fork_handlers_older_than_the_librarys_may_call_it(daemon):
    process = daemon.spawn(program("early_fork_handlers"), BUILD / "lib/libgpureel.so")
    assert process.wait(PATIENCE_S) == 0
    assert Recorded(daemon, "forked").marks() == ["child", "parent"]


def test_the_connected_thread_takes_no_signal_and_never_wakes(daemon):
    app = Application(daemon).join("job")
    status = keeper_of(app)
    assert app.take_signal().result == signal.SIGUSR1

    def is_still():
        before = re.findall(r"ctxt_switches:\s*(\d+)", status.read_text())
        app.ranges("step", 10)
        time.sleep(1)
        return before == re.findall(r"ctxt_switches:\s*(\d+)", status.read_text())
    wait_for(is_still, "a second without a wake-up")


@pytest.mark.parametrize("ending", ["close", "daemon restarts", "pthread_exit"])
def test_descriptors_that_were_closed_and_reused_are_left_alone(daemon, ending):
    daemon.ctl("start", "job")
    app = Application(daemon).join("job")
    keeper_of(app)
    app.close_descriptors(3, STREAMS_FIRST_FD - 1)
    app.open_decoys()
    app.toggles(2)
    app.ranges("step", 70_000)
    with app.forked():
        assert app.check_decoys().result == 0
    if ending == "daemon restarts":
        daemon.stop()
        app.wait_recording(False)
        daemon.start()
        app.wait_recording().ranges("step", 1)
    if ending != "pthread_exit":
        app.close()
    assert app.check_decoys().result == 0
    app.finish("pthread_exit")
    daemon.ctl("stop", "job")
    assert daemon.report("job")["ranges"][0]["count"] == 70_000 + (ending == "daemon restarts")


def test_closed_standard_streams_stay_closed(daemon):
    app = Application(daemon)
    app.close_descriptors(0, 2)
    app.join("job")
    assert min(app.descriptors()) > 2
    app.finish()


@pytest.mark.parametrize("limit, error", [(resource.RLIMIT_FSIZE, errno.EFBIG),
                                          (resource.RLIMIT_AS, errno.ENOMEM),
                                          (resource.RLIMIT_NOFILE, errno.EMFILE)])
def test_a_resource_limit_is_an_error_and_no_signal(daemon, limit, error):
    app = Application(daemon)
    app.open("a/b", expect=-errno.EINVAL)
    tight = {resource.RLIMIT_FSIZE: 1 << 20, resource.RLIMIT_NOFILE: 3,
             resource.RLIMIT_AS: (app.status_kb("VmSize") << 10) + (32 << 20)}
    app.limit(limit, tight[limit])
    app.open("job", expect=-error)
    app.ranges("lost", 1)
    app.limit(limit, resource.getrlimit(limit)[0])
    app.join("job").ranges("kept", 1)
    app.finish()
    assert Recorded(daemon, "job").counts() == {"kept": 1}


def test_locked_memory_does_not_pin_the_pool(daemon):
    app = Application(daemon)
    if app.lock_memory().result != 0:
        pytest.skip("locking memory is forbidden here, as in systemd-nspawn")
    app.join("job").ranges("step", 1)
    assert app.status_kb("RssShmem") < 1024


def test_it_records_where_no_thread_can_be_started(daemon):
    app = Application(daemon)
    app.forbid_threads()
    app.open("job")
    app.ranges("step", 1)
    assert len(app.threads()) == 1
    app.close()
    assert Recorded(daemon, "job").counts() == {"step": 1}


def test_without_sys_the_clock_stands_in_for_the_cycle_counter(daemon):
    app = Application(daemon)
    app.hide_files()
    pushed, popped = app.join("job").push("step"), app.pop()
    app.finish("quit")
    (_, start, end, *_), = Recorded(daemon, "job").ranges()
    assert pushed.before <= start <= pushed.after and popped.before <= end <= popped.after


def test_warm_calls_make_no_system_call(daemon):
    app = Application(daemon).join("job")
    app.send("events_without_system_calls", 1000)
    assert app.process.wait(PATIENCE_S) == 0
    assert Recorded(daemon, "job").counts() == {"warm": 2000}
