"""amdgpu's and KFD's files for made-up cards, with the traits of real ones."""
import shutil
import struct

from fake_host import write

GIB = 1 << 30
ENERGY_TICKS_PER_J = 1 << 16
SECOND_POWER_LIMIT, MEMORY_HEAT, HOTSPOT_HEAT, REGULATOR_ALARM = 1 << 1, 1 << 34, 1 << 36, 1 << 44


def table(version, size, *fields):
    """A gpu_metrics file: all ones, as the kernel starts it, but for (offset, format, values…)."""
    data = bytearray(b"\xff" * size)
    struct.pack_into("<HBB", data, 0, size, *version)
    for offset, layout, *values in fields:
        struct.pack_into("<" + layout, data, offset, *values)
    return bytes(data)


def table_1_3(joules=1000, throttle=0, hotspot=60):
    """Of an MI200 or a Radeon."""
    return table((1, 3), 120, (6, "H", hotspot), (24, "Q", round(joules * ENERGY_TICKS_PER_J)),
                 (112, "Q", throttle))


def table_1_5(joules):
    """Of an MI300, on which Debian's library aborts."""
    return table((1, 5), 360, (88, "Q", joules * ENERGY_TICKS_PER_J))


def labelled(kind, sensors):
    return {f"{kind}{number}_{end}": value for number, (label, reading) in sensors.items()
            for end, value in (("label", label), ("input", reading))}


FILES = {
    "product_name": "Instinct MI210", "vbios_version": "113-TEST",
    "gpu_busy_percent": 87, "mem_busy_percent": 41,
    "mem_info_vram_used": 8 * GIB, "mem_info_vram_total": 64 * GIB,
    "mem_info_gtt_used": GIB, "mem_info_gtt_total": 256 * GIB,
    "pp_dpm_sclk": "0: 500Mhz \n1: 1700Mhz *", "pp_dpm_mclk": "0: 400Mhz \n1: 1600Mhz *",
    "gpu_metrics": table_1_3(throttle=SECOND_POWER_LIMIT | MEMORY_HEAT),
}
HWMON = {
    "name": "amdgpu", "in0_label": "vddgfx",
    "power1_average": 250_000_000, "power1_cap": 300_000_000,
    **labelled("temp", {1: ("edge", 45_000), 2: ("junction", 60_000), 3: ("mem", 52_000)}),
    **labelled("freq", {1: ("sclk", 1_690_000_000), 2: ("mclk", 1_600_000_000)}),
}
# What those stand for.
LEVELS = {
    "power": 250, "power.limit": 300, "busy": 0.87, "memory.busy": 0.41,
    "memory.used": 8 * GIB, "memory.total": 64 * GIB, "temperature": 45, "memory.temperature": 52,
    "clock": 1.69e9, "memory.clock": 1.6e9, "throttle.power": 1, "throttle.thermal": 1,
    "throttle.current": 0,
}


class AmdCard:
    """Card `number` of a FakeHost. `files` and `hwmon` add to the usual ones; None leaves one out.
    KFD lists cards in the order in which they are made, with a node for each partition."""

    def __init__(self, host, number, bus, device=0x740f, unique_id=None, files=(), hwmon=(),
                 partitions=1, bridge=None):
        self.host = host
        self.pci = f"0000:{bus:02x}:00.0"
        self.id = f"GPU-{unique_id:016x}" if unique_id else self.pci
        self.node = f"renderD{128 + number}"
        self.kfd = host.sys / "class/kfd/kfd"
        self.folder = host.add_pci(self.pci, 0x1002, device, "amdgpu", bridge=bridge)
        self.hwmon = self.folder / f"hwmon/hwmon{number}"
        write(self.folder, FILES | {"unique_id": unique_id and f"{unique_id:016x}"} | dict(files))
        write(self.hwmon, HWMON | dict(hwmon))
        self.kfd_nodes, self.kfd_ids = [], []
        for partition in range(partitions):
            self._add_kfd_node(bus << 8 | partition, 128 + number + 32 * partition, unique_id or 0)
        host.add_drm(self.folder, number)

    def _add_kfd_node(self, location, minor, unique_id):
        def lines(**values):
            return "\n".join(f"{key} {value}" for key, value in values.items())

        nodes = self.kfd / "topology/nodes"
        (nodes / "0/io_links").mkdir(parents=True, exist_ok=True)
        write(nodes / "0", {"gpu_id": 0, "name": "", "properties": lines(
            simd_count=0, location_id=0, domain=0, drm_render_minor=0)})
        number = 1 + max(int(node.name) for node in nodes.iterdir())
        self.kfd_nodes.append(nodes / str(number))
        self.kfd_ids.append(1000 + number)
        write(self.kfd_nodes[-1], {
            "name": "test",
            "properties": lines(simd_count=416, array_count=8, simd_arrays_per_engine=1,
                                cu_per_simd_array=13, location_id=location, domain=0,
                                drm_render_minor=minor, hive_id=0, unique_id=unique_id),
            "io_links/0/properties": lines(type=2, node_from=number, node_to=0, weight=20,
                                           min_bandwidth=0, max_bandwidth=32000, flags=1),
            "gpu_id": self.kfd_ids[-1]})

    def set_kfd_memory(self, size, used=None):
        """Of each partition. Only AMD's own module tells what is used."""
        for node in self.kfd_nodes:
            write(node / "mem_banks/0", {"used_memory": used,
                                         "properties": f"heap_type 1\nsize_in_bytes {size}"})

    def set_compute_process(self, pid, memory, queue=True):
        """A ROCm process. KFD gives each a file for every GPU, whether it uses it or not."""
        write(self.kfd / f"proc/{pid}", {"pasid": 32770, f"vram_{self.kfd_ids[0]}": memory})
        if queue:
            write(self.kfd / f"proc/{pid}", {f"queues/{self.kfd_ids[0]}/gpuid": self.kfd_ids[0]})

    def unplug(self):
        self.host.unplug(self.folder)
        for node in self.kfd_nodes:
            shutil.rmtree(node)
