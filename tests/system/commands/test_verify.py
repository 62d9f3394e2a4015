"""`gpureel doctor --verify`, with Debian's rocm-smi, and with stand-ins for the other tools that
print what those do."""
import json
import os
import shutil

import pytest
from pytest import approx

from fake_amd import AmdCard
from fake_host import write
from fake_intel import IntelCard
from fake_nvml import FakeNvml, uuid

NVIDIA_SMI = """\
pci.bus_id, power.draw [W], enforced.power.limit [W], utilization.gpu [%], memory.used [MiB], \
memory.total [MiB], temperature.gpu, temperature.memory, clocks.current.sm [MHz], \
clocks.current.memory [MHz]
00000000:2A:00.0, 301.50 W, 700.00 W, 87 %, 5120 MiB, 143360 MiB, 75, 68, 1980 MHz, 3201 MHz
00000000:1A:00.0, 300.50 W, 700.00 W, 87 %, 5120 MiB, 143360 MiB, 61, N/A, 1980 MHz, [N/A]
"""
AMD_SMI = {
    "list*": "WARNING: User is missing the following required groups: video\n"
             "gpu,gpu_bdf,gpu_uuid,kfd_id\r\n0,0000:03:00.0,c0ff74a1,1001\r\n\r\n",
    "metric*": "gpu,gfx_activity,vcn_activity,socket_power,gfx_0_clk,mem_0_clk,edge,hotspot,mem,"
               "total_vram,used_vram\r\n"
               "0,87,\"[0, 'N/A', 0]\",250,1690,1600,N/A,60,52,65536,8192\r\n\r\n",
}
XPU_SMI_1 = {
    "discovery*": 'Device ID,PCI BDF Address\n0,"0000:4d:00.0"\n',
    "dump*-n?1": "Timestamp, DeviceId, GPU Power (W), GPU Frequency (MHz), GPU Core Temperature "
                 "(Celsius Degree), GPU Memory Temperature (Celsius Degree), GPU Memory Used "
                 "(MiB)\n06:14:46.000,    0, 160.00, 2400, 67.50, 72.00, 3072.00\n",
}
XPU_SMI_2 = {
    "discovery*": "Device ID, PCI BDF Address\n0, 0000:4d:00.0\n",
    "dump*--number?1": "Timestamp, DeviceId, power.draw (W), clocks.current.graphics (MHz), "
                       "temperature.gpu (C), temperature.memory (C), memory.used (MiB)\n"
                       "06:14:46.000, 0, 160.00, 2400, 67.50, 72.00, 3072.00\n",
}


@pytest.fixture
def tools(folder):
    """The only folder on the command's PATH."""
    (folder / "tools").mkdir()
    for name in ("nsenter", "python3", "cat", "grep"):
        (folder / "tools" / name).symlink_to(shutil.which(name, path=os.defpath))
    return folder / "tools"


def add_tool(tools, name, outputs):
    """`outputs` has a text for each pattern of arguments. It fails with any others."""
    cases = "".join(f"{pattern}) cat <<'END';;\n{text}END\n"
                    for pattern, text in outputs.items())
    write(tools, {name: f'#!/bin/sh\ncase "$*" in\n{cases}*) echo /home/ann; exit 1;;\nesac'})
    (tools / name).chmod(0o755)


def verify(daemon, tools, status):
    result = daemon.ctl("doctor", "--verify", "--json", status=status, env={"PATH": tools})
    return json.loads(result.stdout)["gpus"]


def with_verdict(gpu, verdict):
    return {figure["metric"] for figure in gpu["figures"] if figure["verdict"] == verdict}


def test_the_real_rocm_smi_agrees_on_each_card(make_daemon, host, tools):
    AmdCard(host, 0, 0x0b, unique_id=0xfeedbeef)
    AmdCard(host, 1, 0x03, hwmon={"power1_average": 90_000_000}, files={"gpu_busy_percent": 3})
    write(host.sys, {"module/amdgpu/initstate": "live"})
    (tools / "rocm-smi").symlink_to(os.environ.get("TEST_AMD_RUNTIMES", "/usr") + "/bin/rocm-smi")
    gpus = verify(make_daemon(simulate=0, wrapper=host.wrapper).start(), tools, 0)
    assert [gpu["figures"][0]["tool"] for gpu in gpus] == approx([90, 250])
    for gpu in gpus:
        assert gpu["tool"] == "rocm-smi" and with_verdict(gpu, "agrees") == {
            "power", "power.limit", "busy", "memory.used", "memory.total", "temperature",
            "memory.temperature"}


def test_a_difference_is_named_and_nothing_private_is(make_daemon, folder, tools):
    add_tool(tools, "nvidia-smi", {"*": NVIDIA_SMI})
    nvml = FakeNvml(folder)
    nvml.set(1, energy_mw=450_000, limit_mw=None)
    daemon = make_daemon(simulate=0, env=nvml.env).start()
    text = daemon.ctl("doctor", "--verify", status=3, env={"PATH": tools}).stdout
    first, second = text.split("\nGPU ")[1:]
    assert first.count("agrees") == 9 and first.count("unchecked") == 2
    differing = {row.split()[0]: row.split() for row in second.splitlines() if "  differs" in row}
    assert set(differing) == {"energy", "power.limit", "temperature"}
    assert differing["temperature"][1:7:2] == ["61", "61", "75"]
    assert not [word for word in (uuid(0), uuid(1), str(folder), "uid") if word in text]


@pytest.mark.parametrize("xpu_smi", [XPU_SMI_1, XPU_SMI_2])
def test_amd_smi_and_xpu_smi_agree(make_daemon, host, level_zero, tools, xpu_smi):
    AmdCard(host, 0, 0x03, hwmon={"temp1_input": None, "temp1_label": None})
    IntelCard(level_zero, 1, 0x4d)
    add_tool(tools, "amd-smi", AMD_SMI), add_tool(tools, "xpu-smi", xpu_smi)
    daemon = make_daemon(simulate=0, env=level_zero.env(), wrapper=host.wrapper).start()
    amd, intel = verify(daemon, tools, 0)
    shared = {"power", "memory.used", "temperature", "memory.temperature", "clock"}
    assert with_verdict(amd, "agrees") == shared | {"busy", "memory.total", "memory.clock"}
    assert with_verdict(intel, "agrees") == shared | {"energy"}


def test_a_tool_that_is_missing_or_fails_leaves_its_gpus_unchecked(make_daemon, host, level_zero,
                                                                   tools):
    AmdCard(host, 0, 0x03), IntelCard(level_zero, 1, 0x4d)
    add_tool(tools, "xpu-smi", {})
    daemon = make_daemon(simulate=0, env=level_zero.env(), wrapper=host.wrapper).start()
    amd, intel = verify(daemon, tools, 4)
    assert "there is no amd-smi or rocm-smi on PATH" in amd["problem"]
    assert intel["problem"] == "xpu-smi failed; to see why, run: xpu-smi discovery --dump 1,11"


def test_simulated_gpus_are_refused(daemon):
    assert "simulated" in daemon.ctl("doctor", "--verify", status=1).stderr
