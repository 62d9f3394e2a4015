"""Steers the fake libnvidia-ml in tests/fakes/nvml.

    nvml = FakeNvml(folder, count=2)
    daemon = make_daemon(simulate=0, env=nvml.env).start()
    nvml.set(1, temperature=70, nvmlDeviceGetSamples="abort")

A GPU's settings are those of `h200`; one that is None is unsupported. Besides:
    compute, graphics, mps    [pid, bytes, pid, bytes, ...]
    load                      [pid, percent, ...]
    mig, mig0 to mig6         1 if MIG is on, and the MIG devices' UUIDs
    mig_name, mig_total       the name and the memory of every MIG device
    mig_used, mig_busy        a list with each MIG device's memory in use, and its load in percent
    mig_of                    for each process in `compute`, 1 + the number of its MIG device
    duty                      [ms, period in ms]: load and PCIe traffic fill so much of each period
    pages_corrected, pages_uncorrected, pages_pending    retired pages, as before Ampere
    link5_errors, link5_recoveries    a count for each link, as from Blackwell on
    module_mw                 the power of the module that the GPU is part of, as on a GH200
    ring_period_us            may go on with pairs of a Unix time and the period from then on
    ring_age_us               how long ago the power buffer was last filled
    gpm, gpm_period_ms        GPM's metrics but PCIe, in percent, and how often GPM is updated
    cuda                      of SYSTEM: the CUDA driver's version
    lock                      of SYSTEM: 1 if a process makes one call at a time
    open_ms                   how long a process's first call takes; of SYSTEM, nvmlInit
    node_waits                1 if opening /dev/nvidiaN blocks, as it does when that is a FIFO
    wake_ms                   how long nvmlInit takes to open the GPU, as without persistence mode
    attach                    a fate, as for a function, in nvmlInit after all files are open
    chip                      CUPTI's name for it
    overflow                  1 if CUPTI's hardware buffer overflows
    a function's name, `all`  the status with which that fails, or "abort" or "hang"; a
                              function may also "wait" until its setting is removed
"""
import collections
import fcntl
import itertools

from harness import BUILD

SYSTEM = -1
NOT_SUPPORTED, NO_PERMISSION, DRIVER_NOT_LOADED, GPU_IS_LOST, VERSION_MISMATCH = 3, 4, 9, 15, 18


def uuid(gpu):
    return f"GPU-{0xa1b2c300 + 0x11010000 * gpu:08x}-0000-4000-8000-{gpu:012x}"


def h200(gpu):
    """Each power source has its own value, which tells which one was read."""
    return dict(uuid=uuid(gpu), name="NVIDIA H200", bus=0x1a + 0x10 * gpu, minor=gpu, capability=90,
                ring_mw=300_500 + 1000 * gpu, ring_period_us=20_000, instant_mw=310_000,
                average_mw=320_000, energy_mw=300_500 + 1000 * gpu, limit_mw=700_000, busy=87,
                memory_busy=41, used=5 << 30, reserved=1 << 29, total=140 << 30, temperature=61,
                memory_temperature=68, sm_mhz=1980, memory_mhz=3201, reasons=0x4,
                rx_kib=50_000_000, tx_kib=2000, replays=7, chip="GH100",
                ecc_corrected=5, ecc_uncorrected=0, rows_corrected=1, rows_uncorrected=2,
                rows_pending=0, rows_failure=0, recovery_action=0, pcie_width=16, pcie_width_max=16,
                pcie_generation=5, pcie_generation_max=5, links=[1] * 18, link_rx_kib=[1000] * 18,
                link_tx_kib=[500] * 18, link_replays=[0] * 18, link_recoveries=[0] * 18)


class FakeNvml:
    """`generation` is new, old (before MIG), bare (only finds GPUs) or broken (has no symbols).
    With `cupti`, the CUDA driver and CUPTI are there too."""

    def __init__(self, folder, count=2, generation="new", cupti=False):
        self.path, self.log = folder / "nvml-settings", folder / "nvml-calls"
        self.library_dir = BUILD / "tests/fakes/nvml" / generation
        self.env = {"LD_LIBRARY_PATH": self.library_dir, "FAKE_NVML_SETTINGS": self.path,
                    "FAKE_NVML_CALLS": self.log}
        if cupti:
            self.env["LD_LIBRARY_PATH"] = f"{self.library_dir}:{self.library_dir.parent}/cupti"
        self.settings = {SYSTEM: {}} | {gpu: h200(gpu) for gpu in range(count)}
        for gpu in range(count):
            self.path.with_suffix(f".{gpu}").touch()
        self.serials = itertools.count(1)
        self.set(SYSTEM, count=count, driver="580.1", cuda=13000)

    def set(self, gpu, **settings):
        """Changes settings of a GPU, or of SYSTEM, at one stroke."""
        self.settings[gpu] |= settings
        draft = self.path.with_suffix(".new")
        draft.write_text("".join(
            f"{index} {key} {' '.join(map(str, value)) if isinstance(value, list) else value}\n"
            for index, values in self.settings.items()
            for key, value in values.items() if value is not None))
        draft.replace(self.path)

    def raise_xid(self, gpu, code):
        self.set(SYSTEM, xid=[next(self.serials), gpu, code])

    def open_gpus(self):
        """The GPUs that a process holds open, so that they could not be reset."""
        def is_open(gpu):
            with self.path.with_suffix(f".{gpu}").open() as node:
                try:
                    fcntl.flock(node, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    return True
            return False
        return [gpu for gpu in self.settings if gpu != SYSTEM and is_open(gpu)]

    def calls(self, gpu):
        """How often each function has been called."""
        lines = (line.partition(" ") for line in self.log.read_text().splitlines())
        return collections.Counter(name for index, _, name in lines if index == str(gpu))
