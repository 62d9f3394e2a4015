"""The package's units under a real systemd."""
import json
import time
from pathlib import Path

import pytest

from application import Application
from container import NVIDIA_NODE
from fake_cpu import add_zone
from fake_intel import DENIED, IntelCard
from fake_nvml import NOT_SUPPORTED, FakeNvml
from fake_rocm import MI300, counted_card
from harness import BUILD, ROOT, wait_for

pytestmark = pytest.mark.packaged

SUPPORT = Path(__file__).parents[1]
NVIDIA_SAMPLERS = "'gpureel-sampler-nvidia@*'"
CAP_DAC_READ_SEARCH, CAP_SYS_PTRACE, CAP_PERFMON = 1 << 2, 1 << 19, 1 << 38


def samplers(container, vendor):
    found = container.sh(f"pgrep -f '^[^ ]*/gpureel-sampler {vendor}$'", status=None)
    return set(map(int, found.split()))


def status_of(container, pid):
    lines = container.sh(f"cat /proc/{pid}/status").splitlines()
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def test_a_user_records_a_gpu_that_only_the_sampler_can_open(served):
    assert served.is_active("gpureeld.socket") and not served.is_active("gpureeld")
    served.sh("gpureel start job", user="alice")
    served.wait_for_samples("job")
    assert served.json("report job")["gpus"][0]["metrics"]["power"]["mean"] == pytest.approx(300.5)
    assert served.json("list", user="bob") == []

    for user in ("alice", "gpureel"):
        assert "Permission denied" in served.sh(f"cat {NVIDIA_NODE}", user=user, status=1)
    for user in ("alice", "gpureel-sampler"):
        served.sh("! test -x /var/lib/gpureel && ! test -w /run/gpureel-samplers/nvidia.sock", user)
    daemon = status_of(served, served.daemon_pid())
    assert (int(daemon["CapBnd"], 16), daemon["NoNewPrivs"], daemon["Seccomp"]) == (0, "1", "2")
    assert served.sh(f"ps -o user= {served.daemon_pid()}") == "gpureel"
    (soft, hard), = [line.split()[3:5] for line in served.sh(
        f"grep 'open files' /proc/{served.daemon_pid()}/limits").splitlines()]
    assert soft == hard

    exposure = served.sh("systemd-analyze security --threshold=15 gpureeld.service")
    assert "Overall exposure level" in exposure
    assert served.sh("systemd-analyze verify --man=no --recursive-errors=no "
                     "/usr/lib/systemd/system/gpureel*") == ""

    served.sh("gpureel stop job", user="alice")
    wait_for(lambda: not served.sh("systemctl list-units -q --all 'gpureel-sampler-*@*'"),
             "the samplers to leave")


def test_under_wsl2_the_gpu_is_dev_dxg(container, package, folder):
    """There NVML lies in a folder of its own, and has no minor numbers. The device is a harmless
    one that a closed DevicePolicy= refuses."""
    nvml = FakeNvml(folder, count=2)
    for gpu in range(2):
        nvml.set(gpu, nvmlDeviceGetMinorNumber=NOT_SUPPORTED)
    container.copy(nvml.library_dir, "/usr/lib/wsl/lib")
    container.write("/opt/nvml-settings", nvml.path.read_bytes())
    container.sh("mknod -m 606 /dev/dxg c 10 200; chgrp bob /dev/dxg")
    container.override("gpureel-sampler-nvidia@.service",
                       "Environment=FAKE_NVML_SETTINGS=/opt/nvml-settings")
    container.install(package)

    container.sh("gpureel start job", user="alice")
    container.wait_for_samples("job")
    assert len(container.json("report job")["gpus"]) == 2
    assert "who can open /dev/dxg" in container.sh("gpureel start job --gpus 1", "bob", status=1)

    def open_from(unit):
        return container.sh(f"echo $$ >$(find /sys/fs/cgroup -name {unit} -print -quit)"
                            "/cgroup.procs; : <>/dev/dxg", status=None)
    assert open_from(NVIDIA_SAMPLERS) == ""
    assert "not permitted" in open_from("gpureeld.service")


def test_no_line_of_capabilities_is_empty_to_systemd_239():
    """It does not know CAP_PERFMON, and an empty line resets those before it."""
    for path in (ROOT / "units/samplers").iterdir():
        for key in ("CapabilityBoundingSet=", "AmbientCapabilities="):
            assert path.read_text().count(key) <= 1, path


def test_the_host_s_sampler_reads_another_user_s_processes(served):
    served.sh("gpureel run --session job -- sh -c 'while ! gpureel report job --json | "
              "grep -qE \"read_bytes.: ?[1-9]\"; do sleep 0.2; done'", user="alice")
    report = served.json("report job")
    assert report["components"][0]["metrics"]["host.memory"]["mean"] > 0
    assert any(process["read_bytes"] for process in report["host_processes"])


def test_a_user_gets_the_cpu_s_energy_from_files_that_only_root_may_read(container, package, host):
    add_zone(host, "intel-rapl:0", "package-0")
    container.copy(host.folder, "/opt/host")
    container.sh("mkdir -p /opt/host/sys/fs/cgroup; cd /opt/host/sys/class/powercap/intel-rapl:0;"
                 "chown root energy_uj; chmod 400 energy_uj")
    container.override("gpureel-sampler-host@.service", "BindReadOnlyPaths=/opt/host/sys:/sys")
    container.install(package)
    assert "CPU energy: sampled" in container.sh("gpureel doctor", user="alice")


def test_counters_come_from_a_sampler_of_their_own(container, package):
    container.add_nvidia_gpu()
    container.copy(BUILD / "tests/fakes/nvml/cupti", "/opt/cupti")
    container.override("gpureel-sampler-nvidia-counters@.service", "Environment="
                       f"LD_LIBRARY_PATH=/opt/nvml:/opt/cupti FAKE_NVML_SETTINGS={NVIDIA_NODE}")
    container.install(package)
    assert "counters_group" in container.sh("gpureel start job --counters", user="alice", status=1)

    container.sh("gpureel start job --user alice --counters")
    container.wait_for_samples("job")
    (gpu,) = container.json("report job")["gpus"]
    assert gpu["metrics"]["matrix.active"]["mean"] == pytest.approx(0.7)
    (counting,), (plain,) = samplers(container, "nvidia-counters"), samplers(container, "nvidia")
    assert int(status_of(container, counting)["CapEff"], 16) == CAP_PERFMON
    assert int(status_of(container, plain)["CapEff"], 16) == 0


def test_amd_and_intel_libraries_work_in_their_sandboxes(container, package, host, level_zero):
    cards = [counted_card(host, 0, MI300),
             IntelCard(level_zero, 1, 0x4d, DeviceEnumEngineGroups=DENIED)]
    container.copy(host.folder, "/opt/host")
    container.copy(BUILD / "tests/level_zero/driver", "/opt/driver")
    container.copy(BUILD / "tests/amd_counting", "/opt/rocm")
    container.sh("mv /opt/rocm/1 /opt/rocm/lib; echo amd >/dev/kfd; touch /dev/kfd-lock-1001;"
                 "chgrp video /dev/kfd*; chmod 660 /dev/kfd*")
    container.sh("mkdir -p /opt/host/sys/fs/cgroup; cp -r /opt/host/dev/dri /dev;"
                 "chgrp video /dev/dri/*; chmod 660 /dev/dri/*; usermod -aG video alice")
    settings = ["BindReadOnlyPaths=/opt/host/sys:/sys",
                "Environment=LD_LIBRARY_PATH=/opt/driver FAKE_LEVEL_ZERO=/opt/host/level-zero"]
    for vendor in ("amd", "intel"):
        container.override(f"gpureel-sampler-{vendor}@.service", *settings)
    container.override("gpureel-sampler-amd-counters@.service", settings[0],
                       "Environment=LD_PRELOAD=/opt/rocm/libfake_kfd.so")
    container.install(package)

    container.sh("gpureel start job", user="alice")
    container.wait_for_samples("job")
    power = {gpu["pci"]: gpu["metrics"]["power"]["mean"]
             for gpu in container.json("report job")["gpus"]}
    assert power == pytest.approx({cards[0].pci: 250, cards[1].pci: 160}, rel=0.1)
    wait_for(lambda: all("busy" in gpu["metrics"] for gpu in container.json("report job")["gpus"]),
             "Intel's busy, which its driver gives only to root")

    (amd,), (intel,) = samplers(container, "amd"), samplers(container, "intel")
    reading = CAP_DAC_READ_SEARCH | CAP_SYS_PTRACE
    assert int(status_of(container, amd)["CapEff"], 16) == reading
    assert int(status_of(container, intel)["CapEff"], 16) == reading | CAP_PERFMON
    container.sh(f"touch /dev/shm/theirs; ! test -e /proc/{amd}/root/dev/shm/theirs")

    container.sh(f"gpureel start counted --user alice --gpus {cards[0].id} --counters")
    container.wait_for_samples("counted")
    (gpu,) = container.json("report counted")["gpus"]
    assert gpu["metrics"]["matrix.active"]["mean"] == pytest.approx(0.3)
    (counting,) = samplers(container, "amd-counters")
    assert int(status_of(container, counting)["CapEff"], 16) == CAP_PERFMON


def test_the_watchdog_sleeps_with_an_idle_daemon_and_replaces_a_frozen_one(container, package):
    period_s = 3
    container.add_nvidia_gpu()
    container.override("gpureeld.service", f"WatchdogSec={period_s}", "LimitCORE=0")
    container.install(package)
    container.json("list")
    pid = container.daemon_pid()

    def sleeps_through_the_period():
        before = status_of(container, pid)["voluntary_ctxt_switches"]
        time.sleep(period_s + 1)
        return status_of(container, pid)["voluntary_ctxt_switches"] == before
    wait_for(lambda: container.show("gpureeld", "WatchdogUSec") == "100y", "the watchdog to go off")
    wait_for(sleeps_through_the_period)
    assert container.daemon_pid() == pid

    container.sh("gpureel start job", user="alice")
    container.sh(f"kill -STOP {pid}")
    wait_for(lambda: container.daemon_pid() not in (0, pid), "a new daemon")
    container.wait_for_samples("job")
    assert "Watchdog timeout" in container.sh("journalctl -u gpureeld")
    assert "the daemon was not running" in json.dumps(container.json("report job")["gaps"])


def test_sessions_go_on_across_restarts_and_reloads(served):
    application = Application(served).join("train")
    served.sh("gpureel start later --start-paused", user="alice")
    inodes = served.sh("stat -c %i /run/gpureel /run/gpureel/control.sock")

    # Together these are past systemd's default limit of five starts.
    actions = ["restart", "stop", *["kill --signal=KILL"] * 4]
    for action in actions:
        pid = served.daemon_pid()
        application.push("step")
        served.sh(f"systemctl {action} gpureeld.service")
        application.pop()
        wait_for(lambda: served.daemon_pid() not in (0, pid), "a new daemon")
        application.wait_recording()
    served.wait_for_samples("train")
    assert served.sh("stat -c %i /run/gpureel /run/gpureel/control.sock") == inodes
    assert {(run["name"], run["run"], run["state"]) for run in served.json("list")} == {
        ("train", 1, "recording"), ("later", 1, "paused")}

    served.write("/etc/gpureel/gpureeld.conf", "[access]\nadmin_group = nobody-has-this\n")
    served.sh("systemctl reload gpureeld", status=1)
    served.sh("gpureel --user alice mark train refused", user="bob", status=1)
    served.write("/etc/gpureel/gpureeld.conf", "[access]\nadmin_group = bob\n")
    served.sh("systemctl reload gpureeld")
    wait_for(lambda: served.run("gpureel --user alice mark train ok", "bob").returncode == 0)

    application.finish()
    assert [row["count"] for row in served.json("report train")["ranges"]] == [len(actions)]


def test_a_hung_gpu_gets_a_sampler_beside_the_shared_one(container, package, folder):
    container.add_nvidia_gpu()
    nvml = FakeNvml(folder, count=2)
    nvml.set(0, all="hang")
    container.write(NVIDIA_NODE, nvml.path.read_bytes(), mode=660)
    container.sh(f"chgrp video {NVIDIA_NODE}")
    container.install(package)
    container.sh("gpureel start job")

    wait_for(lambda: [bool(gpu["reason"]) for gpu in container.json("gpus")] == [True, False])
    assert len(samplers(container, "nvidia")) == 2
    container.sh("gpureel stop job")
    gaps = json.loads(container.sh("gpureel report --json job"))["gaps"]
    assert {gap["gpu"] for gap in gaps} == {"nvidia-0"}
    wait_for(lambda: not samplers(container, "nvidia"), "both to leave")


def test_frozen_and_crashing_samplers_are_replaced_and_leave_nothing(container, package):
    container.add_nvidia_gpu()
    container.write("/etc/systemd/system/gpureel-sampler-nvidia.socket.d/test.conf",
                    "[Socket]\nMaxConnections=2")
    container.install(package)
    container.sh("gpureel start job", user="alice")

    # Two frozen ones would fill the socket.
    for signal in ("STOP", "STOP", *["KILL"] * 6):
        container.wait_for_samples("job")
        (pid,) = samplers(container, "nvidia")
        container.sh(f"kill -{signal} {pid}")
        wait_for(lambda: samplers(container, "nvidia") - {pid}, "a new sampler")
        assert pid not in samplers(container, "nvidia")
    container.wait_for_samples("job")
    assert len(container.sh(f"systemctl list-units -q --all {NVIDIA_SAMPLERS}").splitlines()) == 1
    assert "the sampler stopped answering" in json.dumps(container.json("report job")["gaps"])


def test_the_service_gives_a_gpu_only_to_units_that_may_open_it(served):
    # A device file that can be opened without a driver, and that DevicePolicy=strict forbids.
    served.sh("mount --bind /dev/full /dev/nvidia0; systemctl restart gpureeld.socket gpureeld")
    for module in ("from_docs.py", "harness.py"):
        served.write(f"/opt/tests/system/{module}", (SUPPORT / module).read_text())
    served.write("/opt/tests/system/unproving.py", """
import json
from from_docs import Connection
with Connection("/run/gpureel/control.sock") as client:
    print(json.dumps(client.ok(type="open", origin="start", name="raw", unique=True)["session"]))
""")

    def gpus(command, *options):
        started = served.sh(f"systemd-run -q --pipe --wait --uid=alice {' '.join(options)} "
                            f"sh -c '{command} 2>/dev/null'")
        return len(json.loads(started).get("gpus", []))

    strict = "-p DevicePolicy=strict -p DeviceAllow=/dev/null -p DeviceAllow=/dev/urandom"
    assert gpus("gpureel --json start free") == 1
    assert gpus("gpureel --json start confined", strict) == 0

    unproving = "/usr/bin/python3 /opt/tests/system/unproving.py"
    served.sh("systemctl set-property --runtime closed.slice DevicePolicy=closed")
    assert gpus(unproving) == gpus(unproving, "--slice=user-2001.slice") == 1
    for confining in (strict, "-p Delegate=yes", "--slice=closed.slice", "-p PrivateDevices=yes"):
        assert gpus(unproving, confining) == 0, confining
