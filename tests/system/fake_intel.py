"""Made-up GPUs for the Level Zero driver in tests/fakes/level_zero, beneath the real loader."""
import time

from fake_host import write
from harness import BUILD, INTEL_RUNTIMES

GIB = 1 << 30
WHOLE = -1  # in place of a tile's number
CARD, PACKAGE, STACK = 1, 2, 3
ALL_ENGINES, COMPUTE_ENGINE, COPY_ENGINE = 0, 4, 8
GPU_CLOCK, MEMORY_CLOCK = 0, 1
HOTTEST_SENSOR, GPU_SENSOR, MEMORY_SENSOR = 0, 1, 2
SYSTEM_MEMORY, DEVICE_MEMORY = 0, 1
BURST_POWER, CURRENT, HEAT, SET_RANGE = 1 << 1, 1 << 2, 1 << 3, 1 << 5
ANY_VOLTAGE, ANY_HEAT, ANY_POWER = 1 << 7, 1 << 8, 1 << 9
CORRECTABLE, UNCORRECTABLE = 0, 1
PORT_HEALTHY, PORT_DEGRADED, PORT_FAILED, PORT_DISABLED = 1, 2, 3, 4
WEDGED, REPAIR = 1, 2
ABORT, HANG, LOST, DENIED, UNSUPPORTED = -1, -2, 0x70000001, 0x70010000, 0x78000003


def power(kind, tile, watts, joules=5000, limit=0, wrap=0, step=0, burst=0):
    """A domain whose counter stands at `joules` now."""
    now = time.clock_gettime(time.CLOCK_BOOTTIME)
    return kind, tile, joules, now, watts, limit, wrap, step, burst


def usual_parts():
    """Each part is its kind, its tile and the numbers that parts.c names."""
    return {
        "power": [power(PACKAGE, WHOLE, 120, limit=150),
                  power(CARD, WHOLE, 160, limit=190, burst=230)],
        "engine": [(ALL_ENGINES, WHOLE, 0.35, 1e6), (COMPUTE_ENGINE, WHOLE, 0.6, 1e6),
                   (COPY_ENGINE, WHOLE, 0.1, 1e6)],
        "clock": [(MEMORY_CLOCK, WHOLE, 2000, 0), (GPU_CLOCK, WHOLE, 2400, BURST_POWER | CURRENT)],
        "temperature": [(HOTTEST_SENSOR, WHOLE, 80), (GPU_SENSOR, WHOLE, 67.5),
                        (MEMORY_SENSOR, WHOLE, 72)],
        "memory": [(DEVICE_MEMORY, WHOLE, 16 * GIB, 13 * GIB, 100e9, 400e9)],
        "pcie": [(3e9, 1e9)],
    }


# What those stand for.
LEVELS = {
    "power": 160, "power.limit": 190, "busy": 0.6, "memory.busy": 0.25, "memory.used": 3 * GIB,
    "memory.total": 16 * GIB, "temperature": 67.5, "memory.temperature": 72, "clock": 2.4e9,
    "memory.clock": 2e9, "throttle.power": 1, "throttle.thermal": 0, "throttle.current": 1,
}
NEVER_REPORTED = {"throttle.hardware", "throttle.setting"}


class LevelZero:
    """The driver on a FakeHost. It lists its `cards` in that order."""

    def __init__(self, host):
        self.host = host
        self.folder = host.folder / "level-zero"
        self.cards = []
        self.list_cards()

    def list_cards(self):
        write(self.folder, {"devices": " ".join(card.pci for card in self.cards)})

    def env(self, zes_init=False):
        fakes = BUILD / "tests/level_zero"
        later = f"{INTEL_RUNTIMES}/lib" if INTEL_RUNTIMES else fakes / "later_loader"
        folders = [fakes / "driver", *([later] if zes_init else [])]
        return {"FAKE_LEVEL_ZERO": self.folder,
                "LD_LIBRARY_PATH": ":".join(map(str, folders)),
                "ZE_ENABLE_VALIDATION_LAYER": 1, "ZE_ENABLE_PARAMETER_VALIDATION": 1}

    def environment(self):
        """The variables with which the driver was last started."""
        lines = (self.folder / "environment").read_text().splitlines()
        return dict(line.split("=", 1) for line in lines if "=" in line)

    def check(self):
        violations = self.folder / "violations"
        assert not violations.exists(), violations.read_text()


class IntelCard:
    """Card `number`. `lines` replace the usual parts, or fail a call: PowerGetLimits=HANG."""

    def __init__(self, driver, number, bus, slot=0, tiles=0, kernel="i915", **lines):
        self.driver = driver
        self.pci = f"0000:{bus:02x}:{slot:02x}.0"
        self.id = "-".join(f"{0xa0 + number:02x}" * size for size in (4, 2, 2, 2, 6))
        self.node = f"renderD{128 + number}"
        self.generation, self.identity = 0, (bus, slot, 0xa0 + number, tiles)
        self.lines = usual_parts()
        self.set(**lines)
        driver.cards.append(self)
        driver.list_cards()
        self.folder = driver.host.add_pci(self.pci, 0x8086, 0x56a0, kernel)
        driver.host.add_drm(self.folder, number)

    def set(self, **lines):
        self.lines |= {word: rows if isinstance(rows, list) else [(rows,)]
                       for word, rows in lines.items()}
        self.lines["device"] = [(self.generation, *self.identity)]
        rows = [[word, *map(repr, row)] for word, rows in self.lines.items() for row in rows]
        write(self.driver.folder, {self.pci: "\n".join(map(" ".join, rows))})

    def reset(self, **lines):
        """From now on the handles that a running driver has given out are dead."""
        self.generation += 1
        self.set(**lines)
