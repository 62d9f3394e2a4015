"""The reader of amdgpu's gpu_metrics, and the fake's tables, against the kernel's structures."""
import itertools
import re
import struct
import subprocess
import sys

import pytest

import headers
import names
from check import read_headers
from comparison import members
from parsing import ROOT

sys.path.append(str(ROOT / "tests/system"))
import fake_amd  # noqa: E402

VERSIONS = list(itertools.product(range(6), range(16)))

# By the names of the kernel's flags and counters. The chip's ageing limit (FIT) is no throttle.
MEANINGS = {"hotspot_flag": "TEMP_HOTSPOT", "thermal": "TEMP_|THM_", "current": "TDC_|EDC_|APCC",
            "power": "[FS]?PPT|SPL|PPM", "hardware": "VRHOT|PROCHOT", None: "FIT"}


def meaning(name):
    return next(key for key, pattern in MEANINGS.items() if re.match(pattern, name.upper()))


@pytest.fixture(scope="module")
def structures():
    """For each version that the kernel has: its size, and its members' offsets and sizes."""
    tags = {version: "struct gpu_metrics_v%d_%d" % version for version in VERSIONS}
    kinds = read_headers(headers.KERNEL, types=tags.values()).types
    return {version: (kinds[tag].get_size(), {name: (offset, kind.get_size())
                                              for name, kind, offset in members(kinds[tag])})
            for version, tag in tags.items() if kinds[tag].get_size() > 0}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """Gives what the product finds in a table, or None if it refuses it."""
    program = tmp_path_factory.mktemp("amd") / "amd_table"
    subprocess.run(["gcc", "-D_GNU_SOURCE", "-I", ROOT, ROOT / "tests/vendors/amd_table.c",
                    ROOT / "daemon/sampler/amd/table.c", "-o", program], check=True)

    def run(table):
        done = subprocess.run([program], input=table, capture_output=True)
        lines = map(str.split, done.stdout.decode().splitlines())
        return None if done.returncode else {name: int(value) for name, value in lines}
    return run


def table(structures, version, fill=b"\xff", **values):
    size, layout = structures[version]
    data = bytearray(struct.pack("<HBB", size, *version).ljust(size, fill))
    for name, value in values.items():
        offset, length = layout[name]
        data[offset:offset + length] = value.to_bytes(length, "little")
    return bytes(data)


def test_every_version_that_is_read_is_checked_or_listed(structures, read):
    known = {version for version in VERSIONS
             if read(struct.pack("<HBB", 4000, *version).ljust(4000, b"\0")) is not None}
    assert known == {*structures, *names.UNPACKAGED_AMD_TABLES}


def test_each_figure_comes_from_its_member_and_from_no_other(structures, read):
    for version, (_, layout) in structures.items():
        values, expected = {}, {}
        if "energy_accumulator" in layout:
            top = 1 << 8 * layout["energy_accumulator"][1] - 2
            values["energy_accumulator"] = expected["energy"] = top + 5
        if "indep_throttle_status" in layout:
            values["indep_throttle_status"] = 0
            expected |= dict.fromkeys(["power", "thermal", "current", "hardware"], 0)
            if "temperature_hotspot" in layout:
                values["temperature_hotspot"] = expected["hotspot"] = 300
        if "xgmi_read_data_acc" in layout:
            values["pcie_replay_count_acc"] = expected["replays"] = 77
            for member, key, first in [("xgmi_read_data_acc", "link_read", 100),
                                       ("xgmi_write_data_acc", "link_written", 200)]:
                values[member] = sum(first + link << 64 * link for link in range(8))
                expected[key] = sum(range(first, first + 8))
        for number, name in enumerate(re.findall(r"throttle_residency_(\w+)", " ".join(layout))):
            values[f"throttle_residency_{name}"] = count = 1 << 20 + number
            expected[meaning(name)] = expected.get(meaning(name), 0) + count
        assert read(table(structures, version, b"\x11", **values)) == expected, version


def test_each_throttle_flag_has_the_kernels_meaning(structures, read):
    flags = re.findall(r"SMU_THROTTLER_(\w+)_BIT\s+(\d+)",
                       (headers.DEBIAN / "linux/throttle_bits.h").read_text())
    assert len(flags) > 30
    for name, bit in flags:
        found = read(table(structures, (1, 3), indep_throttle_status=1 << int(bit)))
        assert {key for key, value in found.items() if value} == {meaning(name)} - {None}, name


def test_the_fakes_tables_are_the_kernels(structures):
    ticks = 3 * fake_amd.ENERGY_TICKS_PER_J
    assert fake_amd.table_1_3(3, throttle=5, hotspot=70) == table(
        structures, (1, 3), energy_accumulator=ticks, indep_throttle_status=5,
        temperature_hotspot=70)
    assert fake_amd.table_1_5(3) == table(structures, (1, 5), energy_accumulator=ticks)
