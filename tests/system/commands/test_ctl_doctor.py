"""`gpureel doctor` over a made-up PCI bus, with the real daemon and back ends above it."""
import os
import platform
import re

import pytest

import fake_nvml
from fake_host import write
from fake_nvml import SYSTEM, FakeNvml
from harness import BUILD, ROOT

NVIDIA, AMD, INTEL = 0x10de, 0x1002, 0x8086
FIRST, SECOND = "0000:1a:00.0", "0000:2a:00.0"


def examine(daemon, **env):
    """Each GPU's findings by address, having checked that the text says the same."""
    found, text = daemon.json("doctor", env=env), daemon.ctl("doctor", env=env).stdout
    for gpu in found["gpus"]:
        said = [gpu["pci"], gpu["problem"], gpu["remedy"], *gpu["absent"], *gpu["absent"].values()]
        assert all(part in text for part in said if part), text
    return {gpu["pci"]: gpu for gpu in found["gpus"]}


def words(gpu):
    return f"{gpu['status']}: {gpu['problem']}; {gpu['remedy']}"


@pytest.fixture
def nvml(host, folder):
    for address in (FIRST, SECOND):
        host.add_pci(address, NVIDIA, 0x2335, "nvidia", pci_class=0x030200)
    return FakeNvml(folder)


def test_the_kernels_side_is_explained_without_a_daemon(make_daemon, host):
    host.hide_library("libze_loader.so.1")
    host.add_pci("0000:01:00.0", NVIDIA, 0x2335)
    host.add_pci("0000:01:00.1", NVIDIA, 0x22ba, "snd_hda_intel", pci_class=0x040300)
    host.add_pci("0000:02:00.0", NVIDIA, 0x2335, "nouveau")
    host.add_pci("0000:03:00.0", AMD, 0x74a1, "vfio-pci", pci_class=0x120000)
    host.add_pci("0000:04:00.0", INTEL, 0xe20b, "xe")
    host.add_pci("0000:05:00.0", INTEL, 0x7d1d, "intel_vpu", pci_class=0x120000)
    host.add_pci("0000:06:00.0", 0x1a03, 0x2000, "ast")
    for number in (7, 8, 9):
        host.add_drm(host.add_pci(f"0000:0{number}:00.0", AMD, 0x740f, "amdgpu"), number)
    (host.dev / "dri/renderD135").unlink()
    (host.dev / "dri/renderD136").chmod(0)
    write(host.sys, {"module/amdgpu/version": "6.8.5"})

    powerless = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    nobody = make_daemon(wrapper=host.wrapper + powerless)
    gpus = examine(nobody, LD_LIBRARY_PATH="")
    expected = {
        1: "unsampled: no kernel driver.*modprobe nvidia", 2: "unsampled: .*nouveau.*needs nvidia",
        3: "unsampled: vfio-pci .*virtual machine", 4: "unsampled: libze_loader.so.1 .*libze1",
        5: "unsampled: .*NPU", 7: "unsampled: /dev/dri/renderD135 does not exist.*container",
        8: "unsampled: no permission to open /dev/dri/renderD136.*group", 9: "unknown: .*no daemon",
    }
    assert list(gpus) == [f"0000:0{bus}:00.0" for bus in expected]
    for gpu, pattern in zip(gpus.values(), expected.values()):
        assert re.match(pattern, words(gpu)), gpu
    assert (gpu["pci_id"], gpu["kernel_driver"], gpu["driver"]) == ("1002:740f", "amdgpu", "6.8.5")
    assert f"no daemon listens at {nobody.socket}" in nobody.ctl("doctor").stdout


def test_an_installed_library_is_found_without_a_daemon(make_daemon, host, nvml):
    host.add_pci("0000:04:00.0", INTEL, 0xe20b, "i915")
    write(host.dev, {"nvidiactl": ""})
    gpus = examine(make_daemon(wrapper=host.wrapper), LD_LIBRARY_PATH=f"/none:{nvml.library_dir}")
    assert [gpu["status"] for gpu in gpus.values()] == ["unknown"] * 3


def test_what_the_daemon_samples_is_joined_with_the_bus(make_daemon, host, nvml):
    nvml.set(1, memory_temperature=None, nvmlDeviceGetUtilizationRates=fake_nvml.NO_PERMISSION)
    host.add_pci("0000:3a:00.0", NVIDIA, 0x2901, "nvidia")
    gpus = examine(make_daemon(simulate=0, env=nvml.env, wrapper=host.wrapper).start())
    assert [(gpu["index"], gpu["status"]) for gpu in gpus.values()] == [
        (0, "sampled"), (1, "partial"), (None, "unsampled")]
    assert (gpus[FIRST]["name"], gpus[FIRST]["driver"]) == ("NVIDIA H200", "580.1")
    assert set(gpus[SECOND]["absent"]) == {"memory.temperature", "busy", "memory.busy"}
    assert "denies this user" in gpus[SECOND]["absent"]["busy"]
    assert re.search("580.1 does not list it.*too old", words(gpus["0000:3a:00.0"]))


@pytest.mark.parametrize("fault, pattern", [
    (fake_nvml.NO_PERMISSION, "denies this user access; run gpureeld as"),
    (fake_nvml.VERSION_MISMATCH, "NVML cannot start: .*reboot"),
    ("old library", "has no nvmlInit_v2; reinstall"),
    ("no library", "libnvidia-ml.so.1.*install the NVIDIA driver"),
])
def test_a_back_ends_reason_explains_its_gpus(make_daemon, host, folder, nvml, fault, pattern):
    env = nvml.env
    if fault == "no library":
        host.hide_library("libnvidia-ml.so.1")
        env = {"LD_LIBRARY_PATH": ""}
    elif fault == "old library":
        env = FakeNvml(folder, generation="broken").env
    else:
        nvml.set(SYSTEM, all=fault)
    gpus = examine(make_daemon(simulate=0, env=env, wrapper=host.wrapper).start())
    assert list(gpus) == [FIRST, SECOND]
    assert re.match(f"unsampled: .*{pattern}", words(gpus[FIRST])), gpus[FIRST]


def test_a_simulated_gpu_never_stands_in_for_a_real_one(make_daemon, host):
    daemon = make_daemon(simulate=1, wrapper=host.wrapper).start()
    host.add_pci(daemon.json("gpus")[0]["pci"], AMD, 0x740f, "amdgpu")
    real, simulated = daemon.json("doctor")["gpus"]
    assert re.match("unsampled: .*simulated.*--simulate", words(real))
    assert (simulated["vendor"], simulated["status"]) == ("sim", "sampled")

    text = daemon.ctl("doctor").stdout
    assert platform.release() in text and str(daemon.socket) in text
    assert text.count(daemon.json("--version")["version"]) >= 2


def test_variables_are_checked_and_unknown_ones_keep_their_secrets(make_daemon):
    env = {"GPUREEL_SESION": "secret", "gpureel_socket": "secret", "GPUREEL_SIMULATE": "\x1bmany",
           "GPUREEL_SESSION": "a@all", "CUDA_VISIBLE_DEVICES": ""}
    nobody = make_daemon()
    found = nobody.json("doctor", env=env)["variables"]
    problems = {item["name"]: item["problem"] for item in found}
    assert "did you mean GPUREEL_SESSION?" in problems["GPUREEL_SESION"]
    assert "case matters; write GPUREEL_SOCKET" in problems["gpureel_socket"]
    assert "number" in problems["GPUREEL_SIMULATE"] and "NAME@RUN" in problems["GPUREEL_SESSION"]
    assert problems["GPUREEL_SOCKET"] is None and problems["CUDA_VISIBLE_DEVICES"] is None
    text = nobody.ctl("doctor", env=env).stdout
    assert "GPUREEL_SESION" in text and "secret" not in text and "\x1b" not in text


def test_every_variable_that_the_product_reads_is_known(make_daemon):
    sources = [path for part in ("proto", "daemon", "libclient", "ctl")
               for path in (ROOT / part).rglob("*") if path.suffix in (".c", ".h", ".py")]
    names = {name for path in sources for name in re.findall(r'"(GPUREEL_\w+)"', path.read_text())}
    env = dict.fromkeys(names, "1") | {"GPUREEL_LIBRARY": BUILD / "lib/libgpureel.so.1"}
    found = make_daemon().json("doctor", env=env)["variables"]
    assert len(names) >= 4
    assert {item["name"]: item["problem"] for item in found} == dict.fromkeys(names)
