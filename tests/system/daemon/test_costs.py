"""The costs that can be counted. Those that must be timed are in tests/bench."""
import os
import platform
import socket

import pytest

from application import Application, with_clock_source
from fake_nvml import FakeNvml
from from_docs import Connection, Reel
from harness import PATIENCE_S, now_ns, wait_for


def test_a_gpu_is_read_once_for_all_sessions(make_daemon, folder):
    nvml = FakeNvml(folder, count=1)
    daemon = make_daemon(simulate=0, env=nvml.env).start()
    names = [f"job-{number}" for number in range(20)]
    with Connection(daemon.socket) as control:
        for name in names:
            control.ok(type="open", origin="start", name=name)

    def reads():
        return nvml.calls(0)["nvmlDeviceGetUtilizationRates"]

    began, before = now_ns(), reads()
    wait_for(lambda: reads() >= before + 8, "eight reads")
    count, ended = reads() - before, now_ns()
    assert count <= (ended - began) / 10 ** 8 + 2
    for name in (names[0], names[-1]):
        daemon.ctl("stop", name)
        assert sum(time > began for time, _ in Reel(daemon.reel(name)).samples("busy")) >= 6


def test_a_push_or_a_pop_takes_at_most_four_bytes(daemon):
    ranges = 100_000
    app = Application(daemon).join("job", metrics="power.limit")
    app.ranges("step", ranges)
    app.finish()
    assert daemon.wait_stopped("job@1")["ranges"][0]["count"] == ranges
    assert daemon.reel("job").stat().st_size <= 4 * 2 * ranges


@pytest.mark.parametrize("source", ["tsc", "tsc-early", "kvm-clock"])
def test_the_cycle_counter_is_used_only_where_the_kernel_trusts_it(make_daemon, source):
    absent = make_daemon()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.settimeout(PATIENCE_S)
        listener.bind(str(absent.socket))
        listener.listen()
        Application(absent, under=with_clock_source(source)).send("open", "job", 0, None, None, 0)
        with Connection.accept(listener) as client:
            assert client.receive()["type"] == "hello"
            pool = client.receive()["pool"]
            os.close(client.descriptors.pop())

    cycles = source == "tsc" and platform.machine() == "x86_64"
    assert pool.get("cycles", False) == cycles
    assert cycles or pool["tick"] == pool["time"]
