"""The Intel sampler, with the real Level Zero loader and its validation layer over our driver."""
import ctypes
import itertools
import os

import pytest
from pytest import approx

import fake_intel as ze
from fake_host import write
from fake_intel import CARD, GIB, LEVELS, PACKAGE, STACK, WHOLE, IntelCard, power
from harness import BUILD, PATIENCE_S, now_ns
from sampler_driver import Sampler
from sim_signals import HEALTH

DRIVER = BUILD / "tests/level_zero/driver/libze_intel_gpu.so.1"
TOO_OLD = ("Intel's Level Zero driver is missing, or too old"
           if hasattr(ctypes.CDLL("libze_loader.so.1"), "zesInit")
           else "the Level Zero loader is too old for the xe driver")
UNPRIVILEGED = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]


def intel(level_zero, zes_init=False, env=(), wrapper=()):
    """With `zes_init` the loader has that call; without, the driver lacks it too."""
    if not zes_init:
        write(level_zero.folder, {"no-zesInit": ""})
    return Sampler("intel", wrapper=[*level_zero.host.wrapper, *wrapper],
                   env=level_zero.env(zes_init) | dict(env))


def close_to(values):
    return approx(values, rel=1e-3)


@pytest.mark.parametrize("loader, kernel, driver_lacks, way", [
    ("installed", "i915", None, "ZES_ENABLE_SYSMAN"),
    ("later", "i915", None, "zesInit"),
    ("later", "xe", "no-legacy", "zesInit"),
    ("later", "i915", "no-zesInit", "ZES_ENABLE_SYSMAN"),
])
def test_every_metric_is_in_catalogue_units(level_zero, loader, kernel, driver_lacks, way):
    card = IntelCard(level_zero, 0, 0x4d, kernel=kernel)
    write(level_zero.folder, {driver_lacks: ""} if driver_lacks else {})
    with intel(level_zero, zes_init=loader == "later") as sampler:
        assert sampler.of("backend")[-1]["library"].endswith(way)
        assert sampler.gpus()[card.id].items() >= {
            "pci": card.pci, "name": "Intel test GPU", "node": "/dev/dri/renderD128"}.items()
        sampler.want()
        assert sampler.observe(card.id, *LEVELS) == close_to(LEVELS)
        assert set(sampler.reasons(card.id)) - HEALTH == ze.NEVER_REPORTED

        # A raw counter holds what the hardware had at some time between the request and its answer.
        _, _, joules, since, watts, *_ = card.lines["power"][1]
        start, end = sampler.sync() / 1e9, now_ns() / 1e9
        assert start <= since + (sampler.latest("energy", card.id) - joules) / watts + 1e-5 <= end
        assert start <= sampler.latest("pcie.rx", card.id) / 3e9 <= end
        assert start <= sampler.latest("pcie.tx", card.id) / 1e9 <= end
        with open(f"/proc/{sampler.process.pid}/maps") as maps:
            assert "libze_validation_layer" in maps.read()


@pytest.mark.parametrize("domains, watts, limit", [
    ([(STACK, 0, 100, 0), (PACKAGE, WHOLE, 230, 300), (STACK, 1, 110, 0)], 230, 300),
    ([(PACKAGE, WHOLE, 230, 300), (CARD, WHOLE, 260, 0), (4, WHOLE, 30, 0)], 260, 300),
    ([(PACKAGE, 0, 100, 150), (STACK, 0, 90, 140), (PACKAGE, 1, 110, 150)], 210, 300),
    ([(0, 0, 100, 150), (0, WHOLE, 230, 310), (0, 1, 110, 150)], 230, 310),
], ids=["package over tiles", "card over package", "tiles alone", "kinds untold"])
def test_nested_power_domains_count_once(level_zero, domains, watts, limit):
    card = IntelCard(level_zero, 0, 3, tiles=2, PowerGetLimitsExt=ze.UNSUPPORTED,
                     power=[power(*domain[:3], limit=domain[3]) for domain in domains])
    with intel(level_zero) as sampler:
        sampler.want("power", "power.limit")
        assert sampler.observe(card.id, "power", "power.limit") == close_to(
            {"power": watts, "power.limit": limit})


@pytest.mark.parametrize("sustained, burst, limit", [(190, 230, 190), (0, 230, 230), (0, 0, None)])
def test_the_limit_is_the_sustained_one_else_the_burst_one(level_zero, sustained, burst, limit):
    card = IntelCard(level_zero, 0, 3, power=[power(CARD, WHOLE, 90, limit=sustained, burst=burst)])
    with intel(level_zero) as sampler:
        sampler.want("power.limit")
        if limit:
            assert sampler.observe(card.id, "power.limit") == {"power.limit": limit}
        else:
            assert "no sustained power limit" in sampler.reasons(card.id)["power.limit"]


def test_newer_throttle_flags_count_and_one_that_was_never_set_is_unknown(level_zero):
    card = IntelCard(level_zero, 0, 3, clock=[(ze.GPU_CLOCK, WHOLE, 2400, 0)])
    metrics = ["throttle.power", "throttle.thermal", "throttle.current"]
    with intel(level_zero) as sampler:
        sampler.want()
        for metric, flag in zip(metrics, [ze.ANY_POWER, ze.ANY_HEAT, ze.ANY_VOLTAGE]):
            card.set(clock=[(ze.GPU_CLOCK, WHOLE, 2400, flag)])
            assert sampler.observe(card.id, *metrics) == {name: name == metric for name in metrics}
        assert not sampler.samples("throttle.setting", card.id)

        for flag in ze.SET_RANGE, 0:
            card.set(clock=[(ze.GPU_CLOCK, WHOLE, 2400, flag)])
            assert sampler.observe(card.id, "throttle.setting") == {"throttle.setting": bool(flag)}
        assert "does not report" in sampler.reasons(card.id)["throttle.hardware"]


def test_a_counter_of_whole_joules_gives_power_over_a_longer_time(level_zero):
    card = IntelCard(level_zero, 0, 3, power=[power(PACKAGE, WHOLE, 35, step=1)])
    with intel(level_zero) as sampler:
        sampler.want("power")
        sampler.until(lambda: len(sampler.samples("power", card.id)) >= 2)
        assert all(abs(watts - 35) <= 2.5 for _, watts in sampler.samples("power", card.id))


def test_memory_that_is_all_called_free_is_unknown(level_zero):
    card = IntelCard(level_zero, 0, 3, memory=[(ze.DEVICE_MEMORY, WHOLE, GIB, GIB, 0, 0)])
    with intel(level_zero) as sampler:
        sampler.want()
        assert sampler.observe(card.id, "memory.total") == {"memory.total": GIB}
        assert "CAP_PERFMON" in sampler.reasons(card.id)["memory.used"]
        assert not sampler.samples("memory.used", card.id)


def test_a_process_on_an_integrated_gpu_holds_the_hosts_memory(host, level_zero):
    pid = host.idle_process()
    card = IntelCard(level_zero, 0, 0, slot=2, kernel="xe", process=[(pid, 0)])
    host.set_drm_files(pid, [(card.node, {
        "drm-driver": "xe", "drm-pdev": card.pci, "drm-client-id": 9, "drm-total-gtt": "9 MiB",
        "drm-resident-gtt": "7 MiB", "drm-resident-system": "1 MiB"})])
    with intel(level_zero, zes_init=True) as sampler:
        sampler.want("process.memory")
        assert sampler.observe(card.id, "process.memory", pid=pid) == {"process.memory": 8 << 20}


def test_tiles_make_one_gpu(level_zero):
    card = IntelCard(
        level_zero, 0, 3, tiles=2,
        engine=[(ze.ALL_ENGINES, WHOLE, 0.1, 19.2e6), (ze.COMPUTE_ENGINE, 0, 0.8, 19.2e6),
                (ze.COPY_ENGINE, 0, 0.5, 19.2e6), (ze.COMPUTE_ENGINE, 1, 0.2, 19.2e6)],
        clock=[(ze.GPU_CLOCK, 0, 1600, 0), (ze.GPU_CLOCK, 1, 1200, ze.HEAT)],
        temperature=[(ze.GPU_SENSOR, 0, 71), (ze.GPU_SENSOR, 1, 55)],
        memory=[(ze.DEVICE_MEMORY, 0, 64 * GIB, 60 * GIB, 300e9, 1000e9),
                (ze.DEVICE_MEMORY, 1, 64 * GIB, 63 * GIB, 100e9, 1000e9),
                (ze.SYSTEM_MEMORY, WHOLE, 512 * GIB, GIB, 0, 0)])
    expected = {"busy": 0.5, "clock": 1.4e9, "throttle.thermal": 1, "temperature": 71,
                "memory.total": 128 * GIB, "memory.used": 5 * GIB, "memory.busy": 0.2}
    with intel(level_zero) as sampler:
        assert [gpu["tiles"] for gpu in sampler.gpus().values()] == [2]
        sampler.want()
        assert sampler.observe(card.id, *expected) == close_to(expected)


@pytest.mark.parametrize("change", ["wrap", "reset"])
def test_a_wrap_is_told_from_a_reset(level_zero, change):
    card = IntelCard(level_zero, 0, 3, power=[power(CARD, WHOLE, 0, joules={
        "wrap": 262_140.5, "reset": 22e6 + 0.5}[change])])
    with intel(level_zero) as sampler:
        sampler.want("power", "energy")
        sampler.observe(card.id, "power")
        card.set(power=[power(CARD, WHOLE, 0, joules={"wrap": 6, "reset": 200}[change])])
        sampler.observe(card.id, "power")
        most = max(watts for _, watts in sampler.samples("power", card.id))
        if change == "wrap":
            assert sampler.latest("energy", card.id) == 262_150 and 0 < most < 250
        else:
            assert sampler.latest("energy", card.id) == 200 and most == 0


def test_what_is_unknown_or_denied_is_absent_with_its_reason(level_zero):
    card = IntelCard(level_zero, 0, 0, slot=2, engine=[], pcie=[], TemperatureGetState=ze.DENIED,
                     clock=[(ze.GPU_CLOCK, WHOLE, -1, 0)], power=[power(PACKAGE, WHOLE, 0, 0)],
                     memory=[(ze.SYSTEM_MEMORY, WHOLE, 32 * GIB, GIB, 0, 0)])
    expected = {"busy": "CAP_PERFMON", "pcie.rx": "no PCIe counters", "clock": "does not know",
                "temperature": "no permission", "memory.used": "no memory of its own",
                "power": "stays at 0", "power.limit": "no sustained power limit"}
    with intel(level_zero, wrapper=UNPRIVILEGED) as sampler:
        sampler.want()
        assert sampler.observe(card.id, "throttle.power") == {"throttle.power": 0}
        for metric, reason in expected.items():
            assert reason in sampler.reasons(card.id)[metric]
            assert not sampler.samples(metric, card.id)


@pytest.mark.parametrize("zes_init, ranks", [(False, [0, 1, 2]), (True, [2, 1, 0])])
def test_ranks_are_the_runtimes_and_ids_do_not_follow_them(level_zero, zes_init, ranks):
    cards = [IntelCard(level_zero, number, *address, power=[power(CARD, WHOLE, 10 + number)])
             for number, address in enumerate([(0, 2), (0x9a, 0), (0x29, 0)])]
    with intel(level_zero, zes_init) as sampler:
        sampler.want("power")
        for number, card in enumerate(cards):
            assert sampler.gpus()[card.id]["rank"] == ranks[number]
            assert sampler.observe(card.id, "power") == close_to({"power": 10 + number})


def test_a_privileged_sampler_inherits_no_mask_or_driver_path(level_zero):
    card = IntelCard(level_zero, 0, 3)
    env = {"ZE_AFFINITY_MASK": "1", "ZE_FLAT_DEVICE_HIERARCHY": "FLAT", "ZET_ENABLE_METRICS": "1",
           "NEOReadDebugKeys": "1", "ZE_ENABLE_ALT_DRIVERS": "/nowhere/libze_other.so"}
    with intel(level_zero, env=env, wrapper=["unshare", "--map-root-user"]) as sampler:
        assert list(sampler.gpus()) == [card.id]
    seen = level_zero.environment()
    assert {name: seen[name] for name in env if name in seen} == {
        "ZE_FLAT_DEVICE_HIERARCHY": "COMPOSITE"}


def test_a_users_own_sampler_takes_their_driver_but_not_their_mask(level_zero):
    card = IntelCard(level_zero, 0, 3)
    env = {"ZE_AFFINITY_MASK": "1", "ZE_ENABLE_ALT_DRIVERS": DRIVER, "LD_LIBRARY_PATH": ""}
    with intel(level_zero, env=env, wrapper=UNPRIVILEGED) as sampler:
        assert list(sampler.gpus()) == [card.id]
    assert "ZE_AFFINITY_MASK" not in level_zero.environment()


@pytest.mark.parametrize("trouble, remedy", [
    ("no loader", "libze_loader.so.1 was not found; install"),
    ("no driver", "0000:02:00.0, 0000:03:00.0: Intel's Level Zero driver is missing"),
    ("too old", f"0000:03:00.0: {TOO_OLD}"),
    ("no permission", "0000:03:00.0: no permission to open its render node"),
])
def test_a_gpu_that_cannot_be_sampled_is_explained(host, level_zero, trouble, remedy):
    IntelCard(level_zero, 0, 3, kernel="xe" if trouble == "too old" else "i915")
    IntelCard(level_zero, 1, 2)
    write(level_zero.folder, {"no-legacy": ""})
    if trouble == "no loader":
        host.hide_library("libze_loader.so.1")
    if trouble == "no permission":
        os.chmod(host.dev / "dri/renderD128", 0)
    env = {"LD_LIBRARY_PATH": ""} if trouble == "no driver" else {}
    with intel(level_zero, env=env, wrapper=UNPRIVILEGED) as sampler:
        assert not sampler.gpus() and remedy in sampler.of("backend")[-1]["reason"]


@pytest.mark.threaded
def test_processes_come_from_sysman_and_fdinfo(host, level_zero):
    pid, the_sampler = host.idle_process(), 0
    card = IntelCard(level_zero, 0, 3, kernel="xe", process=[(pid, GIB), (the_sampler, 4096)])

    def set_cycles(busy, total):
        host.set_drm_files(pid, [(card.node, {
            "drm-driver": "xe", "drm-pdev": card.pci, "drm-client-id": 9,
            "drm-total-vram0": "3 MiB", "drm-engine-capacity-ccs": 4,
            "drm-cycles-ccs": busy, "drm-total-cycles-ccs": total})])

    set_cycles(1000, 50_000)
    with intel(level_zero, zes_init=True) as sampler:
        sampler.want("process.memory", "process.busy")
        assert sampler.observe(card.id, "process.memory", pid=pid) == {"process.memory": GIB}
        set_cycles(4000, 51_000)
        sampler.until(lambda: 0.75 in dict(sampler.samples("process.busy", card.id, pid)).values())
        assert not sampler.series(card.id, sampler.process.pid)

        card.set(DeviceProcessesGetState=ze.UNSUPPORTED)
        assert sampler.observe(card.id, "process.memory", pid=pid) == {"process.memory": 3 << 20}


@pytest.mark.parametrize("tiles, busy", [(0, 0.75), (2, 0.375)])
def test_busy_is_summed_over_processes_if_the_driver_demands_root(host, level_zero, tiles, busy):
    card = IntelCard(level_zero, 0, 3, kernel="xe", tiles=tiles, DeviceEnumEngineGroups=ze.DENIED)
    pids = host.idle_process(), host.idle_process()

    def set_cycles(client, compute, copy, total):
        host.set_drm_files(pids[client], [(card.node, {
            "drm-driver": "xe", "drm-pdev": card.pci, "drm-client-id": client,
            "drm-engine-capacity-ccs": 4, "drm-cycles-ccs": compute, "drm-total-cycles-ccs": total,
            "drm-cycles-bcs": copy, "drm-total-cycles-bcs": total})])

    def advance(step):
        """Whenever they are read, the two have used a half and a quarter of a compute engine."""
        set_cycles(0, 10**6 + 500 * step, 100 * step, 10**9 + 1000 * step)
        set_cycles(1, 250 * step, 300 * step, 10**9 + 1000 * step)

    steps = itertools.count(1)
    advance(0)
    with intel(level_zero, zes_init=True) as sampler:
        sampler.want("busy")
        assert sampler.observe(card.id, "busy") == {"busy": 0}

        def highest():
            return max(value for _, value in sampler.samples("busy", card.id))

        # The counters move once for each batch of samples, so only one sample of a batch shows it.
        sampler.until(lambda: advance(next(steps)) or highest() >= busy)
        assert highest() == busy


def test_a_call_that_always_claims_a_loss_costs_only_its_metric(level_zero):
    card = IntelCard(level_zero, 0, 3, MemoryGetBandwidth=ze.LOST)
    with intel(level_zero) as sampler:
        sampler.want()
        assert sampler.observe(card.id, "power") == close_to({"power": 160})
        assert set(sampler.reasons(card.id)) - HEALTH == {"memory.busy", *ze.NEVER_REPORTED}
        assert "reason" not in sampler.gpus()[card.id]


def test_a_gpu_that_answers_at_last_ends_the_sampler_for_a_fresh_one(level_zero):
    silent = IntelCard(level_zero, 0, 3, DeviceGetProperties=ze.LOST)
    other = IntelCard(level_zero, 1, 4)
    with intel(level_zero) as sampler:
        assert "does not answer" in sampler.of("backend")[-1]["reason"]
        assert list(sampler.gpus()) == [other.id] and "rank" not in sampler.gpus()[other.id]
        silent.set(DeviceGetProperties=0)
        assert sampler.process.wait(PATIENCE_S) == 0


def test_a_suspended_gpu_is_left_asleep(level_zero):
    card = IntelCard(level_zero, 0, 3)
    with intel(level_zero) as sampler:
        write(card.folder, {"power/runtime_status": "suspended"})
        card.set(PowerGetEnergyCounter=ze.ABORT, DeviceProcessesGetState=ze.ABORT)
        sampler.want()
        sampler.until(lambda: set(sampler.reasons(card.id)) == set(sampler.series(card.id)))
        assert {metric for metric, reason in sampler.reasons(card.id).items()
                if "suspended" not in reason} <= HEALTH - {"reset.needed"}
