"""The simulator's signals and faults, as docs/metrics.md gives them. Times are CLOCK_BOOTTIME ns.

With the fixture `faults`:

    daemon = make_daemon(env=faults.env).start()
    faults.set("abort 0 thermal", f"process 1 {pid} 1e9 0.5")
"""
import math

GIB = 2 ** 30

# mean, step for each GPU, swing, period in seconds
WAVES = {
    "power": (200, 20, 100, 4),
    "power.limit": (400, 20, 0, 1),
    "busy": (0.5, 0, 0.4, 4),
    "memory.busy": (0.3, 0, 0.2, 4),
    "memory.used": (8 * GIB, GIB, 2 * GIB, 16),
    "memory.total": (32 * GIB, GIB, 0, 1),
    "temperature": (55, 0.5, 10, 16),
    "memory.temperature": (60, 0.5, 5, 16),
    "clock": (1500e6, 10e6, 300e6, 8),
    "memory.clock": (2000e6, 10e6, 0, 1),
    "pcie.rx": (2e6, 1e5, 1e6, 8),
    "pcie.tx": (1e6, 1e5, 5e5, 8),
    "link.rx": (4e6, 1e5, 2e6, 8),
    "link.tx": (3e6, 1e5, 1e6, 8),
}
CONSTANTS = {
    "pcie.width": 16, "pcie.width.max": 16, "pcie.generation": 5, "pcie.generation.max": 5,
    "link.active": 4, "link.errors": 0, "pcie.replays": 0, "errors.corrected": 0,
    "errors.uncorrected": 0, "remap.rows": 0, "remap.pending": 0, "remap.failed": 0,
    "reset.needed": 0,
}
WAVES |= {metric: (value, 0, 0, 1) for metric, value in CONSTANTS.items()}
HEALTH = {*CONSTANTS, "link.rx", "link.tx"}


def gpu_id(gpu):
    return f"sim-{gpu}"


def _angle(period_s, gpu, time):
    period = period_s * 10 ** 9
    return 2 * math.pi * (time % period / period + gpu / 8)


def level(metric, gpu, time):
    """A metric of GPU number `gpu` at an instant; for PCIe, the rate."""
    if metric.startswith("throttle."):
        return int(metric == "throttle.power" and math.sin(_angle(4, gpu, time)) > 0.9)
    middle, step, swing, period_s = WAVES[metric]
    return middle + step * gpu + swing * math.sin(_angle(period_s, gpu, time))


def integral(metric, gpu, start, end):
    """In the metric's unit times seconds."""
    middle, step, swing, period_s = WAVES[metric]
    turned = math.cos(_angle(period_s, gpu, start)) - math.cos(_angle(period_s, gpu, end))
    return (middle + step * gpu) * (end - start) / 1e9 + swing * period_s / (2 * math.pi) * turned


def energy(gpu, windows):
    """Joules over a list of (start, end)."""
    return sum(integral("power", gpu, start, end) for start, end in windows)


def mean(metric, gpu, windows):
    seconds = sum(end - start for start, end in windows) / 1e9
    return sum(integral(metric, gpu, start, end) for start, end in windows) / seconds


class Faults:
    """The file of faults for a daemon that is started with `env`."""

    def __init__(self, folder):
        self.path = folder / "faults"
        self.env = {"GPUREEL_SIM_FAULTS": self.path}

    def set(self, *lines):
        """Replaces all faults at one stroke."""
        draft = self.path.with_suffix(".new")
        draft.write_text("".join(f"{line}\n" for line in lines))
        draft.replace(self.path)
