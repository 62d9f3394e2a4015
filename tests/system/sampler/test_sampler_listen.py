"""`gpureel-sampler --listen`, which serves a daemon where there is no systemd."""
import os
import signal
import subprocess

import pytest

from fake_nvml import FakeNvml
from harness import BUILD, children_of, wait_for

SAMPLER = BUILD / "libexec/gpureel/gpureel-sampler"


def test_a_run_outlasts_a_sampler_and_its_listener(make_daemon, folder):
    nvml = FakeNvml(folder)
    daemon = make_daemon(simulate=0, args=["--sampler-dir", folder])

    def listen():
        return daemon.spawn(SAMPLER, "--listen", folder, "host", "nvidia", env=nvml.env)

    def wait_for_limit(watts):
        nvml.set(0, limit_mw=watts * 1000)
        wait_for(lambda: daemon.report("job")["gpus"][0]["metrics"].get("power.limit", {})
                 .get("max") == watts, "a new reading", every_s=0.2)

    listener = listen()
    wait_for((folder / "nvidia.sock").exists)
    assert (folder / "host.sock").stat().st_mode & 0o777 == 0o660
    daemon.start().ctl("start", "job")
    wait_for_limit(710)
    assert children_of(daemon.process.pid) == []

    samplers = children_of(listener.pid)
    listener.kill()
    listener.wait()
    listener = listen()
    for pid in samplers:
        os.kill(pid, signal.SIGKILL)
    wait_for_limit(720)

    daemon.stop()
    wait_for(lambda: not children_of(listener.pid), "the samplers to end and be reaped")


@pytest.mark.parametrize("name, status, said", [("nvidea", 2, "no back end named nvidea"),
                                                ("host", 1, "cannot listen at")])
def test_refusals(folder, name, status, said):
    (folder / "host.sock").write_text("kept")
    result = subprocess.run([SAMPLER, "--listen", folder, name], capture_output=True, text=True)
    assert result.returncode == status and said in result.stderr
    assert (folder / "host.sock").read_text() == "kept"
