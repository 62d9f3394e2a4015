"""Each vendor's metrics of health, through its library or its driver's files."""
import os
import socket
import struct

import pytest
from pytest import approx

import fake_intel as ze
from fake_amd import AmdCard, table
from fake_host import write
from fake_intel import IntelCard
from fake_nvml import FakeNvml, uuid
from harness import BUILD, PATIENCE_S
from sampler_driver import Sampler
from sim_signals import HEALTH

LINKS = {"link.rx", "link.tx", "link.active", "link.errors"}


def health_of(sampler, gpu):
    """The present value of each metric of health that the GPU has, but for its traffic."""
    sampler.want(*HEALTH)
    sampler.sync()
    return sampler.observe(gpu, *HEALTH - set(sampler.reasons(gpu)) - {"link.rx", "link.tx"})


def traffic_of(sampler, gpu):
    """The fakes' counters have risen evenly since the host started."""
    sampler.observe(gpu, "link.rx", "link.tx")
    return [value / time * 1e9 for time, value in
            (sampler.samples(metric, gpu)[-1] for metric in ("link.rx", "link.tx"))]


def link_files(lanes, speed, most_lanes, most_speed):
    return {"current_link_width": lanes, "current_link_speed": f"{speed:.1f} GT/s PCIe",
            "max_link_width": most_lanes, "max_link_speed": f"{most_speed:.1f} GT/s PCIe"}


def test_nvidia(folder):
    nvml = FakeNvml(folder, count=1)
    nvml.set(0, ecc_uncorrected=2, rows_pending=1, recovery_action=2, pcie_width=8,
             pcie_generation=4, links=[1] * 16 + [0, 1], link_replays=[3] * 18,
             link_recoveries=[0, 1])
    with Sampler("nvidia", nvml.env) as sampler:
        assert health_of(sampler, uuid(0)) == {
            "errors.corrected": 5, "errors.uncorrected": 2, "remap.rows": 3, "remap.pending": 1,
            "remap.failed": 0, "reset.needed": 1, "pcie.width": 8, "pcie.width.max": 16,
            "pcie.generation": 4, "pcie.generation.max": 5, "pcie.replays": 7, "link.active": 17,
            "link.errors": 55}
        assert traffic_of(sampler, uuid(0)) == approx([18_000 * 1024, 9_000 * 1024], rel=0.01)


def test_nvidia_cards_of_other_generations(folder):
    nvml = FakeNvml(folder, count=3)
    no_rows = dict.fromkeys(["rows_corrected", "rows_uncorrected", "rows_pending", "rows_failure"])
    nvml.set(0, **no_rows, pages_corrected=4, pages_uncorrected=1, pages_pending=1)
    nvml.set(1, link_replays=None, link_recoveries=None, link5_errors=[2, 2], link5_recoveries=[1])
    nvml.set(2, **no_rows, ecc_corrected=None, ecc_uncorrected=None, links=None, link_rx_kib=[0],
             link_tx_kib=[0])
    with Sampler("nvidia", nvml.env) as sampler:
        volta, blackwell, geforce = (health_of(sampler, uuid(gpu)) for gpu in range(3))
        assert (volta["remap.rows"], volta["remap.pending"]) == (5, 1)
        assert "remap.failed" not in volta and blackwell["link.errors"] == 5
        assert {metric for metric in geforce if not metric.startswith("pcie.")} == {"reset.needed"}
        assert {sampler.reasons(uuid(2))[metric] for metric in LINKS} == {"this GPU has no NVLink"}


@pytest.mark.parametrize("name", ["{}_err_count", "aca_{}"])
def test_amd(host, name):
    counts = {"umc": "ue: 1\nce: 20\nde: 4", "gfx": "ue: 2\nce: 0", "xgmi_wafl": "ue: 1\nce: 5"}
    pages = "".join(f"{page:#010x} : 0x00001000 : {state}\n" for page, state in enumerate("RRP"))
    card = AmdCard(host, 0, 3, files={
        **{f"ras/{name.format(block)}": text for block, text in counts.items()},
        "ras/gpu_vram_bad_pages": pages.encode(), "pcie_replay_count": 9,
        **link_files(8, 16, 16, 32)})
    with Sampler("amd", wrapper=host.wrapper) as sampler:
        assert health_of(sampler, card.id) == {
            "errors.corrected": 20, "errors.uncorrected": 3, "link.errors": 6, "remap.rows": 3,
            "remap.pending": 1, "remap.failed": 0, "pcie.replays": 9, "pcie.width": 8,
            "pcie.width.max": 16, "pcie.generation": 4, "pcie.generation.max": 5}

        write(card.folder, {f"ras/{name.format('umc')}": "Query currently inaccessible",
                            "ras/gpu_vram_bad_pages": b""})
        during_reset = health_of(sampler, card.id)
        assert "errors.uncorrected" not in during_reset and during_reset["remap.rows"] == 0


def listed_table(*attributes):
    """Version 1.9. Each attribute is its id, its type's number and letter, and its values."""
    body = b"".join(struct.pack(f"<Q{len(values)}{letter}", kind << 20 | number << 10 | len(values),
                                *values) for number, kind, letter, values in attributes)
    return struct.pack("<HBBI", 8 + len(body), 1, 9, len(attributes)) + body


READ, WRITTEN, STATES = [2 ** 64 - 1, *[10] * 7], [2 ** 64 - 1, *[20] * 7], [0xffff, 0, *[1] * 6]


@pytest.mark.parametrize("metrics, active", [
    (table((1, 6), 1664, (104, "Q", 9), (128, "16Q", *READ, *WRITTEN)), None),
    (table((1, 8), 3872, (112, "Q", 9), (136, "16Q8H", *READ, *WRITTEN, *STATES)), 6),
    (listed_table((25, 6, "Q", [9]), (29, 6, "Q", READ), (30, 6, "Q", WRITTEN),
                  (31, 2, "H", STATES)), 6),
], ids=["1.6", "1.8", "1.9"])
def test_amd_links_come_from_the_table(host, metrics, active):
    card = AmdCard(host, 0, 3, files={"gpu_metrics": metrics})
    with Sampler("amd", wrapper=host.wrapper) as sampler:
        found = health_of(sampler, card.id)
        assert (found["pcie.replays"], found.get("link.active")) == (9, active)
        assert sampler.observe(card.id, "link.rx", "link.tx") == {"link.rx": 70 * 1024,
                                                                  "link.tx": 140 * 1024}


def test_a_card_with_a_switch_inside_has_the_link_of_its_slot(host):
    bridge = None
    for address, vendor, files in [("0000:00:01.1", 0x1022, link_files(4, 8, 8, 8)),
                                   ("0000:01:00.0", 0x1002, link_files(4, 8, 16, 16)),
                                   ("0000:02:00.0", 0x1002, link_files(16, 16, 16, 16))]:
        bridge = host.add_pci(address, vendor, 0x1478, pci_class=0x060400, bridge=bridge)
        write(bridge, files)
    card = AmdCard(host, 0, 3, files=link_files(16, 16, 16, 16), bridge=bridge)
    with Sampler("amd", wrapper=host.wrapper) as sampler:
        assert health_of(sampler, card.id) == {"pcie.width": 4, "pcie.width.max": 8,
                                               "pcie.generation": 3, "pcie.generation.max": 3}


def test_amd_tells_of_resets_and_invalid_accesses(host, folder):
    card = AmdCard(host, 0, 3, partitions=2)
    write(host.dev, {"kfd": b""})
    env = {"FAKE_KFD_EVENTS": folder,
           "LD_PRELOAD": BUILD / "tests/fakes/kfd_events/libfake_kfd_events.so",
           "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}
    kernel = [socket.create_server(f"{folder}/{node}", family=socket.AF_UNIX)
              for node in card.kfd_ids]
    with Sampler("amd", env, wrapper=host.wrapper) as sampler:
        for listener, more in zip(kernel, ({}, {1: "4d2:secret"})):
            listener.settimeout(PATIENCE_S)
            with listener, listener.accept()[0] as node:
                (mask,) = struct.unpack("Q", node.recv(8))
                events = {2: "8:1", 3: "1 RAS error", 4: "1 RAS error"} | more
                node.sendall("".join(f"{event:x} {text}\n" for event, text in events.items()
                                     if mask & 1 << event - 1).encode())
        sampler.want("busy")
        sampler.until(lambda: any(event["name"] == "vm_fault" for event in sampler.of("event")))
        assert [(event["gpu"], event["name"]) for event in sampler.of("event")] == [
            (card.id, "reset"), (card.id, "vm_fault")]
        assert "secret" not in str(sampler.records)


@pytest.mark.parametrize("later_loader", [False, True])
def test_intel(level_zero, later_loader):
    """Of the categories of errors, the first three are no faults of the hardware's."""
    card = IntelCard(level_zero, 0, 3, tiles=2, state=ze.WEDGED | ze.REPAIR, ras=[
        (ze.CORRECTABLE, 0, 0, 0, 0, 1, 20, 3), (ze.CORRECTABLE, 1, 0, 0, 0, 0, 6, 0),
        (ze.UNCORRECTABLE, 0, 9, 9, 9, 0, 0, 0), (ze.UNCORRECTABLE, 1, 9, 9, 9, 0, 2, 0),
    ], port=[(ze.PORT_HEALTHY, 0, 3e9, 1e9, 0, 0, 9), (ze.PORT_DEGRADED, 1, 1e9, 1e9, 0, 2, 9),
             (ze.PORT_FAILED, 1, 0, 0, 1, 0, 9), (ze.PORT_DISABLED, 1, 0, 0, 0, 0, 9)])
    write(card.folder, link_files(16, 2.5, 16, 32))
    with Sampler("intel", level_zero.env(later_loader), wrapper=level_zero.host.wrapper) as sampler:
        assert health_of(sampler, card.id) == {
            "errors.corrected": 30, "errors.uncorrected": 2, "reset.needed": 1, "link.active": 2,
            "pcie.width": 16, "pcie.width.max": 16, "pcie.generation": 1, "pcie.generation.max": 5,
        } | ({"link.errors": 3} if later_loader else {})
        assert traffic_of(sampler, card.id) == approx([4e9, 2e9], rel=0.01)
        card.set(state=ze.REPAIR)
        assert health_of(sampler, card.id)["reset.needed"] == 0
