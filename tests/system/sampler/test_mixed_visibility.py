"""Which AMD and Intel GPUs the vendors' variables leave visible."""
import itertools
import shutil

import pytest

from fake_amd import AmdCard
from fake_host import write
from fake_intel import IntelCard
from fake_nvml import FakeNvml
from from_docs import Connection

ROCR, HIP, CUDA = "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"
MASK, HIERARCHY = "ZE_AFFINITY_MASK", "ZE_FLAT_DEVICE_HIERARCHY"


@pytest.fixture
def ask(make_daemon, host, level_zero):
    """Gives the letters of the cards that a process would see, and the daemon's notes."""
    daemon = make_daemon(simulate=0, env=level_zero.env(), wrapper=host.wrapper)
    names = (f"s{number}" for number in itertools.count())

    def visible(cards, environment, only=""):
        if not daemon.process:
            daemon.start()
        with Connection(daemon.socket) as peer:
            reply = peer.ask(type="open", origin="run", name=next(names), environment=environment,
                             devices=[f"/dev/dri/{cards[letter].node}" for letter in only],
                             options={"gpus": "visible", "metrics": "temperature"})
        chosen = reply["session"].get("gpus", [])
        return ("".join(letter for letter, card in cards.items() if card.id in chosen),
                reply.get("notes", []))
    visible.daemon = daemon
    return visible


def test_rocm_counts_in_kfds_order_and_hip_counts_what_is_left(ask, host):
    cards = {"a": AmdCard(host, 1, 0xc3, unique_id=0xaa11 << 48),
             "b": AmdCard(host, 2, 0x03, unique_id=0xaa22 << 48, partitions=2),
             "x": AmdCard(host, 3, 0x01, partitions=0),
             "c": AmdCard(host, 0, 0x43)}
    for environment, expected in [
        ({}, "abxc"),
        ({ROCR: "0"}, "a"),
        ({ROCR: "2"}, "b"),
        ({ROCR: "3,0"}, "ac"),
        ({ROCR: "3,4,0"}, "c"),
        ({ROCR: "3,3,0"}, "c"),
        ({ROCR: "GPU-AA22,3"}, "bc"),
        ({ROCR: "GPU-aa"}, ""),
        ({ROCR: ""}, ""),
        ({ROCR: " 0x3 ,00"}, "ac"),
        ({ROCR: "0-3"}, ""),
        ({HIP: "3,3,0"}, "ac"),
        ({HIP: "3, 0"}, "c"),
        ({HIP: "03"}, ""),
        ({HIP: "GPU-aa"}, "a"),
        ({HIP: "-1"}, ""),
        ({ROCR: "3,1,0", HIP: "0,2"}, "ac"),
        ({ROCR: "1,2,3", HIP: "2"}, "c"),
        ({ROCR: "3", HIP: "3"}, ""),
        ({CUDA: "1"}, "b"),
        ({CUDA: "1", HIP: "0"}, "a"),
        ({CUDA: "1", HIP: ""}, "b"),
        ({MASK: "1"}, "abxc"),
    ]:
        assert ask(cards, environment)[0] == expected, environment
    assert ask(cards, {ROCR: "1"}, only="ac") == ("c", [])

    ask.daemon.ctl("run", "--session", "job", "--", "true", env={ROCR: "3,0", HIP: "1"})
    assert [gpu["id"] for gpu in ask.daemon.report("job")["gpus"]] == [cards["a"].id]


def test_naming_nvidia_gpus_adds_no_other_vendors(make_daemon, host, folder, level_zero):
    def vendors(**variables):
        said = daemon.ctl("run", "--session", "job", "--", "true", env=variables).stderr
        return sorted(gpu["vendor"] for gpu in daemon.report("job")["gpus"]), HIP in said

    AmdCard(host, 0, 0xc6)
    IntelCard(level_zero, 1, 0, slot=2)
    nvml = FakeNvml(folder)
    write(host.dev, {"nvidia0": "", "nvidia1": ""})
    env = level_zero.env() | nvml.env
    env["LD_LIBRARY_PATH"] = f"{nvml.library_dir}:{level_zero.env()['LD_LIBRARY_PATH']}"
    daemon = make_daemon(simulate=0, env=env, wrapper=host.wrapper).start()
    assert vendors(CUDA_VISIBLE_DEVICES="0") == (["nvidia"], True)
    assert vendors(CUDA_VISIBLE_DEVICES="1") == (["nvidia"], False)
    assert vendors(CUDA_VISIBLE_DEVICES="0", HIP_VISIBLE_DEVICES="0", ZE_AFFINITY_MASK="0") == (
        ["amd", "intel", "nvidia"], False)
    assert vendors() == (["amd", "intel", "nvidia", "nvidia"], False)


def test_an_unknown_order_selects_all_with_a_note(ask, host):
    cards = {"a": AmdCard(host, 0, 3, unique_id=0xa << 60), "b": AmdCard(host, 1, 4)}
    shutil.rmtree(cards["a"].kfd)
    letters, notes = ask(cards, {ROCR: "1", HIP: "0"})
    assert letters == "ab" and ROCR in notes[0]
    assert ask(cards, {ROCR: "GPU-a", HIP: "0"}) == ("a", [])


def test_an_affinity_mask_counts_tiles_or_cards(ask, level_zero):
    cards = {"a": IntelCard(level_zero, 0, 0x29, tiles=2),
             "b": IntelCard(level_zero, 1, 0x3a, tiles=2),
             "i": IntelCard(level_zero, 2, 0, slot=2)}
    for environment, expected in [
        ({MASK: ""}, "abi"),
        ({MASK: "1"}, "a"),
        ({MASK: "2,3"}, "b"),
        ({MASK: "9,x,4"}, "i"),
        ({MASK: "1.1"}, "b"),
        ({MASK: "1", HIERARCHY: "COMPOSITE"}, "b"),
        ({MASK: "0.1,1.2,2.0", HIERARCHY: "COMPOSITE"}, "ai"),
        ({MASK: "0.1,2", HIERARCHY: "FLAT"}, "b"),
        ({MASK: "3", HIERARCHY: "COMBINED"}, "b"),
        ({MASK: "0", "ZE_ENABLE_PCI_ID_DEVICE_ORDER": "1"}, "i"),
        ({ROCR: "1", CUDA: "1"}, "abi"),
    ]:
        assert ask(cards, environment)[0] == expected, environment
    assert ask(cards, {MASK: "0"}, only="bi") == ("b", [])
