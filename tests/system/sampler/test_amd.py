"""The AMD sampler, with the real rocm-smi-lib over made-up files."""
import contextlib
import ctypes
import os
import select
import shutil
import struct
import subprocess
import sys

import pytest
from pytest import approx

import fake_amd
from fake_amd import GIB, LEVELS, AmdCard, table, table_1_3, table_1_5
from fake_host import write
from sampler_driver import Sampler
from sim_signals import HEALTH

LIBRARY = "librocm_smi64.so.1"
OF_LIBRARY = {"power", "power.limit", "busy", "memory.busy", "memory.used", "memory.total",
              "temperature", "memory.temperature"}


def amd(host, **options):
    return Sampler("amd", wrapper=host.wrapper, **options)


def read_by_library(sampler, card):
    return {metric for metric, series in sampler.series(card.id).items()
            if series.get("source", "").startswith("rocm-smi") and "reason" not in series}


def levels_of(sampler, card):
    sampler.want()
    return sampler.observe(card.id, *LEVELS)


@contextlib.contextmanager
def watching_opens(*folders):
    """Gives a function that returns the names of the files opened in the folders so far."""
    libc, opened = ctypes.CDLL(None), set()
    watch = libc.inotify_init()
    for folder in folders:
        assert libc.inotify_add_watch(watch, bytes(folder), 0x20) > 0

    def names():
        while select.select([watch], [], [], 0)[0]:
            events = os.read(watch, 1 << 16)
            while events:
                _, mask, _, size = struct.unpack_from("iIII", events)
                if not mask & 0x40000000:  # not a folder
                    opened.add(events[16:16 + size].rstrip(b"\0").decode())
                events = events[16 + size:]
        return opened
    try:
        yield names
    finally:
        os.close(watch)


def test_every_metric_is_in_catalogue_units_and_the_slow_call_is_never_made(host):
    card = AmdCard(host, 0, 0x83, unique_id=0xf1e2d3c4b5a69788, files={"pcie_bw": "1 2 256"})
    with watching_opens(card.folder) as opened, amd(host) as sampler:
        assert levels_of(sampler, card) == approx(LEVELS)
        assert sampler.latest("energy", card.id) == 1000
        assert read_by_library(sampler, card) == OF_LIBRARY
        assert set(sampler.reasons(card.id)) == {"pcie.rx", "pcie.tx", "throttle.setting",
                                                 "throttle.hardware", *HEALTH}
        assert sampler.gpus()[card.id].items() >= {
            "pci": card.pci, "name": "Instinct MI210", "node": "/dev/dri/renderD128"}.items()
        assert LIBRARY in sampler.of("backend")[-1]["library"]
        assert "gpu_metrics" in opened() and "pcie_bw" not in opened()


def test_cards_keep_their_values_whatever_the_library_numbers_them(host):
    # KFD's order, the card numbers and the PCI addresses all disagree.
    cards = [AmdCard(host, number, bus, hwmon={"power1_average": bus * 10 ** 6})
             for number, bus in ((1, 0x83), (2, 0x03), (0, 0x43))]
    with amd(host) as sampler:
        sampler.want("power")
        for rank, card in enumerate(cards):
            assert sampler.observe(card.id, "power") == {"power": int(card.pci[5:7], 16)}
            assert "power" in read_by_library(sampler, card)
            assert sampler.gpus()[card.id]["rank"] == rank


@pytest.mark.parametrize("trouble, why", [
    ("absent", "was not found"), ("refuses", "did not start"), ("set aside", "it crashed")])
def test_files_serve_without_the_library(host, trouble, why):
    card = AmdCard(host, 0, 3)
    if trouble == "refuses":
        shutil.rmtree(card.kfd)
    if trouble == "absent":
        host.hide_library(LIBRARY)
    aside = [{"gpu": "", "source": "rsmi_init", "reason": "it crashed"}] * (trouble == "set aside")
    with amd(host, set_aside=aside) as sampler:
        assert levels_of(sampler, card) == approx(LEVELS)
        assert sampler.series(card.id)["power"]["source"] == "sysfs power1_average"
        assert not read_by_library(sampler, card)
        assert why in sampler.of("backend")[-1]["library"]


def test_files_serve_a_card_that_the_library_misses(host):
    found, missed = AmdCard(host, 0, 3), AmdCard(host, 1, 4, partitions=0)
    with amd(host) as sampler:
        assert levels_of(sampler, missed) == approx(LEVELS)
        assert read_by_library(sampler, found) and not read_by_library(sampler, missed)


@pytest.mark.parametrize("first, hwmon", [(0, {"in0_label": None}), (1, {})],
                         ids=["an older card stops it", "no card0 hides the last"])
def test_the_faults_of_debians_library_cost_no_value(host, first, hwmon):
    cards = [AmdCard(host, first, 3, hwmon=hwmon), AmdCard(host, first + 1, 4)]
    with amd(host) as sampler:
        assert [levels_of(sampler, card) for card in cards] == [approx(LEVELS)] * 2


def test_the_library_is_found_in_a_rocm_folder(host):
    card = AmdCard(host, 0, 3)
    write(host.folder / "opt/rocm-6.2.0/lib",
          {"librocm_smi64.so.7": host.library_paths(LIBRARY)[0].read_bytes()})
    host.bind(host.folder / "opt", "/opt")
    host.hide_library(LIBRARY)
    with amd(host) as sampler:
        assert read_by_library(sampler, card) == OF_LIBRARY
        assert sampler.of("backend")[-1]["library"].startswith("/opt/rocm-6.2.0/lib/")


def test_cards_on_which_the_library_aborts_are_read(host):
    mi300 = AmdCard(host, 0, 3, device=0x74a1, files={"gpu_metrics": table_1_5(5_000_000)},
                    hwmon={"power1_average": None, "power1_input": 550_000_000,
                           "temp1_input": None, "temp1_label": None})
    rx9070 = AmdCard(host, 1, 4, device=0x7550, hwmon={"freq1_input": None}, files={
        "pp_dpm_sclk": "S: 500Mhz\n1: 789Mhz *\n2: 2070Mhz", "gpu_metrics": table_1_3(joules=0)})
    with amd(host) as sampler:
        sampler.want()
        assert sampler.observe(mi300.id, "power", "energy", "temperature") == {
            "power": 550, "energy": 5_000_000, "temperature": 60}
        assert "(version 1.5) lacks it" in sampler.reasons(mi300.id)["throttle.power"]
        assert "wrap" not in sampler.series(mi300.id)["energy"]
        assert sampler.observe(rx9070.id, "clock") == {"clock": 789e6}
        assert "leaves it at 0" in sampler.reasons(rx9070.id)["energy"]

        write(rx9070.folder, {"pp_dpm_sclk": "S: 19Mhz *\n0: 500Mhz\n1: 2070Mhz"})
        assert sampler.observe(rx9070.id, "clock") == {"clock": 19e6}


def test_a_failed_read_is_absent_and_a_true_zero_is_zero(host, capfd):
    card = AmdCard(host, 0, 3, hwmon={"freq2_input": None})
    broken = {"busy", "memory.used", "power", "memory.clock", "energy"}
    with amd(host) as sampler:
        levels_of(sampler, card)
        write(card.folder, {"gpu_busy_percent": b"", "mem_info_vram_used": b"",
                            "pp_dpm_mclk": "0: 400Mhz \n1: 1600Mhz ", "mem_busy_percent": 0,
                            "gpu_metrics": table_1_3()[:40]})
        write(card.hwmon, {"power1_average": "soon"})
        sampler.until(lambda: broken <= set(sampler.reasons(card.id)))
        capfd.readouterr()
        assert sampler.observe(card.id, "memory.busy") == {"memory.busy": 0}
        assert "gpu_busy_percent: it holds no value" in sampler.reasons(card.id)["busy"]
        assert all(value > 0 for metric in broken for _, value in sampler.samples(metric, card.id))

        write(card.folder, {"gpu_busy_percent": 5})
        assert sampler.observe(card.id, "busy") == {"busy": 0.05}
        assert capfd.readouterr().err == ""


def test_residency_counters_become_throttle_flags(host):
    def residencies(power):
        return table((1, 6), 1664, (16, "Q", 1 << 40), (36, "5I", 7, power, 1, 2, 3))

    card = AmdCard(host, 0, 3, device=0x74a1, files={"gpu_metrics": residencies(500)})
    with amd(host) as sampler:
        sampler.want("throttle.power", "throttle.thermal")
        assert sampler.observe(card.id, "throttle.power") == {"throttle.power": 0}
        write(card.folder, {"gpu_metrics": residencies(600)})
        sampler.sync()
        assert sampler.observe(card.id, "throttle.power") == {"throttle.power": 0}
        assert sum(value for _, value in sampler.samples("throttle.power", card.id)) == 1
        assert {value for _, value in sampler.samples("throttle.thermal", card.id)} == {0}


def test_the_hotspots_flag_counts_only_near_its_limit(host):
    hotspot, memory = fake_amd.HOTSPOT_HEAT, fake_amd.MEMORY_HEAT
    cases = [(hotspot, 54, None, 0), (hotspot, 92, None, 1), (hotspot, 98, 110_000, 0),
             (hotspot, 108, 110_000, 1), (0, 108, 110_000, 0), (hotspot | memory, 54, 110_000, 1)]
    cards = [AmdCard(host, number, 3 + number, device=0x7480, hwmon={"temp2_crit": limit},
                     files={"gpu_metrics": table_1_3(throttle=flags, hotspot=degrees)})
             for number, (flags, degrees, limit, _) in enumerate(cases)]
    with amd(host) as sampler:
        sampler.want("throttle.thermal")
        assert [sampler.observe(card.id, "throttle.thermal")["throttle.thermal"]
                for card in cards] == [throttled for *_, throttled in cases]


def test_the_hardwares_flag_is_0_only_where_the_kernel_can_set_it(host):
    mi100, radeon = AmdCard(host, 0, 3, device=0x738c), AmdCard(host, 1, 4, device=0x744c)
    with amd(host) as sampler:
        sampler.want("throttle.hardware")
        assert sampler.observe(mi100.id, "throttle.hardware") == {"throttle.hardware": 0}
        assert "does not report" in sampler.reasons(radeon.id)["throttle.hardware"]
        write(radeon.folder, {"gpu_metrics": table_1_3(throttle=fake_amd.REGULATOR_ALARM)})
        assert sampler.observe(radeon.id, "throttle.hardware") == {"throttle.hardware": 1}


@pytest.mark.parametrize("files, hwmon", [
    ({"gpu_metrics": None}, {"in1_label": "vddnb"}), ({"gpu_metrics": table((3, 0), 264)}, {}),
], ids=["known by its sensors", "known by its table"])
def test_an_apus_memory_includes_gtt(host, files, hwmon):
    apu = AmdCard(host, 0, 3, device=0x1586, hwmon=hwmon, files=files | {
        "mem_info_vram_used": GIB // 4, "mem_info_vram_total": GIB // 2,
        "mem_info_gtt_used": 63 * GIB, "mem_info_gtt_total": 124 * GIB})
    card, pid = AmdCard(host, 1, 4), host.idle_process()
    host.set_drm_files(pid, [(gpu.node, {
        "drm-driver": "amdgpu", "drm-pdev": gpu.pci, "drm-client-id": 1,
        "drm-memory-vram": "1024 KiB", "drm-memory-gtt": "4096 KiB", "drm-memory-cpu": "8 KiB",
    }) for gpu in (apu, card)])
    with amd(host) as sampler:
        sampler.want()
        assert sampler.observe(apu.id, "memory.used", "memory.total") == {
            "memory.used": 63.25 * GIB, "memory.total": 124.5 * GIB}
        assert [sampler.observe(gpu.id, "process.memory", pid=pid)["process.memory"]
                for gpu in (apu, card)] == [5 << 20, 1 << 20]

        write(apu.folder, {"mem_info_gtt_used": None})
        sampler.until(lambda: "gtt_used" in sampler.reasons(apu.id).get("memory.used", ""))


@pytest.mark.parametrize("vram, gtt_used, kfd_used", [(0, 70 * GIB, None), (None, 70 * GIB, 0),
                                                      (None, None, 70 * GIB)])
def test_an_mi300a_has_its_own_share_of_the_hosts_memory(host, vram, gtt_used, kfd_used):
    card = AmdCard(host, 0, 3, device=0x74a0, partitions=3, files={
        "mem_info_vram_used": vram, "mem_info_vram_total": vram,
        "mem_info_gtt_used": gtt_used, "mem_info_gtt_total": 384 * GIB})
    card.set_kfd_memory(32 * GIB, kfd_used)
    with amd(host) as sampler:
        sampler.want("memory.used", "memory.total")
        assert sampler.observe(card.id, "memory.used", "memory.total") == {
            "memory.used": 70 * GIB, "memory.total": 96 * GIB}


@pytest.mark.parametrize("silent", [None, 0, 1])
def test_two_dies_count_their_package_once(host, silent):
    def die(number, serial):
        quiet = number == silent
        files = {"serial_number": serial, "gpu_metrics": table_1_3(joules=0 if quiet else 1000)}
        return AmdCard(host, number, 0xc1 + number, device=0x740c, unique_id=1 + number,
                       files=files, hwmon={"power1_average": 0, "power1_cap": 0} if quiet else {})

    dies = [die(0, 6922001), die(1, 6922001), die(2, 6922002)]
    mute = dies.pop(0 if silent == 0 else 1)
    with amd(host) as sampler:
        sampler.want()
        for card in dies:
            assert sampler.observe(card.id, "power", "energy") == {"power": 250, "energy": 1000}
        assert sampler.observe(mute.id, "busy") == {"busy": 0.87}
        for metric in ("power", "energy", "power.limit"):
            assert "other GPU of this package" in sampler.reasons(mute.id)[metric]
            assert not sampler.samples(metric, mute.id)


def test_partitions_are_one_gpu(host):
    split, whole = AmdCard(host, 0, 3, device=0x74a1, partitions=4), AmdCard(host, 1, 4)
    with amd(host) as sampler:
        assert {id: (gpu["rank"], gpu.get("tiles")) for id, gpu in sampler.gpus().items()} == {
            split.id: (0, 4), whole.id: (4, None)}


def test_a_suspended_card_is_left_asleep(host):
    card, other = AmdCard(host, 0, 3), AmdCard(host, 1, 4)
    write(card.folder, {"power/runtime_status": "suspended"})
    with watching_opens(card.folder, card.hwmon) as opened, amd(host) as sampler:
        assert levels_of(sampler, other) == approx(LEVELS)
        assert all("suspended" in sampler.reasons(card.id)[metric] for metric in LEVELS)
        assert opened() == {"vendor", "device", "product_name"}

        write(card.folder, {"power/runtime_status": "active"})
        assert levels_of(sampler, card) == approx(LEVELS)


def test_a_card_that_falls_asleep_is_no_longer_read_by_the_library(host):
    card = AmdCard(host, 0, 3)
    with amd(host) as sampler:
        levels_of(sampler, card)
        write(card.folder, {"power/runtime_status": "suspended"})
        sampler.until(lambda: set(LEVELS) <= set(sampler.reasons(card.id)))
        with watching_opens(card.folder, card.hwmon) as opened:
            sampler.sync()
            assert opened() <= {"vendor", "device", "product_name"}


def test_the_librarys_mutex_is_not_shared_with_applications(host):
    card = AmdCard(host, 0, 3)
    with amd(host) as sampler:
        assert read_by_library(sampler, card) and not list((host.dev / "shm").iterdir())

    holder = f"""
import ctypes as c, glob, mmap, sys
c.CDLL("{LIBRARY}").rsmi_init(c.c_uint64(0))
with open(*glob.glob("/dev/shm/rocm_smi_*"), "r+b") as file:
    mutex = c.c_char.from_buffer(mmap.mmap(file.fileno(), 0))
print(c.CDLL(None).pthread_mutex_lock(c.byref(mutex)), flush=True)
sys.stdin.read()
"""
    with subprocess.Popen([*host.wrapper, sys.executable, "-c", holder], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as application:
        assert application.stdout.readline() == b"0\n"
        with amd(host) as sampler:
            assert levels_of(sampler, card) == approx(LEVELS)
            assert read_by_library(sampler, card) == OF_LIBRARY


@pytest.mark.threaded
def test_a_card_that_appears_or_returns_under_another_number_is_picked_up(host):
    first = AmdCard(host, 0, 3, unique_id=7)
    resetting = AmdCard(host, 2, 5, files={"unique_id": "8"})
    with amd(host) as sampler:
        sampler.want("power")
        sampler.sync()
        first.unplug()
        write(resetting.folder, {"unique_id": b""})
        sampler.until(lambda: "removed" in sampler.reasons(first.id).get("power", ""))

        # The library's paths for the first card now lead to the new one.
        new = AmdCard(host, 0, 4, hwmon={"power1_average": 40_000_000})
        back = AmdCard(host, 1, 3, unique_id=7, hwmon={"power1_average": 30_000_000})
        sampler.until(lambda: new.id in sampler.gpus() and sampler.series(new.id))
        sampler.want("power")
        sampler.until(lambda: sampler.latest("power", back.id) == 30)
        assert sampler.observe(new.id, "power") == {"power": 40}
        assert 40 not in {value for _, value in sampler.samples("power", first.id)}
        assert set(sampler.gpus()) == {first.id, new.id, "GPU-0000000000000008"}


@pytest.mark.threaded
def test_processes_come_from_kfd_and_fdinfo(host):
    card, unused = AmdCard(host, 0, 3), AmdCard(host, 1, 4)
    rocm, player = host.idle_process(), host.idle_process()

    def client(gpu, number, **keys):
        return gpu.node, {"drm-driver": "amdgpu", "drm-pdev": gpu.pci, "drm-client-id": number,
                          **{key.replace("_", "-"): value for key, value in keys.items()}}

    card.set_compute_process(rocm, 2 * GIB)
    unused.set_compute_process(rocm, 0, queue=False)
    host.set_drm_files(rocm, [client(card, 1, drm_memory_vram="2097152 KiB"),
                              client(unused, 2, drm_memory_vram="12 KiB")])
    with amd(host) as sampler:
        sampler.want("process.memory", "process.busy")
        assert sampler.observe(card.id, "process.memory", pid=rocm) == {"process.memory": 2 * GIB}
        assert "does not time ROCm" in sampler.reasons(card.id)["process.busy"]

        video = client(card, 3, drm_memory_vram="1024 KiB", drm_engine_dec="5000 ns")
        host.set_drm_files(player, [video, video])
        assert sampler.observe(card.id, "process.memory", "process.busy", pid=player) == {
            "process.memory": 1 << 20, "process.busy": 0}
        assert not sampler.samples("process.busy", card.id, rocm)
        assert not sampler.series(unused.id, rocm)


def test_our_sampler_is_no_user_of_the_gpu_but_a_program_of_its_name_is(host):
    card = AmdCard(host, 0, 3)
    namesake = shutil.copy(shutil.which("cat"), host.folder / "gpureel-sampler")
    with Sampler("sim", simulate=1) as ours, subprocess.Popen([namesake],
                                                              stdin=subprocess.PIPE) as other:
        card.set_compute_process(ours.process.pid, GIB)
        card.set_compute_process(other.pid, 2 * GIB)
        with amd(host) as sampler:
            sampler.want("process.memory")
            assert sampler.observe(card.id, "process.memory", pid=other.pid) == {
                "process.memory": 2 * GIB}
            assert not sampler.series(card.id, ours.process.pid)


def test_a_host_without_cards_says_why(host):
    host.add_drm(host.add_pci("0000:03:00.0", 0x1002, 0x6779, "radeon"), 0)
    with amd(host) as sampler:
        assert not sampler.gpus() and "modprobe amdgpu" in sampler.of("backend")[-1]["reason"]
