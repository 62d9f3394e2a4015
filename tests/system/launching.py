"""Runs the launcher, which launches kernels through one vendor's runtime as its words say."""
import os
import subprocess

from harness import BUILD, GPUREEL, INTEL_RUNTIMES, program

# For a program in which a preloaded library comes before AddressSanitizer's runtime.
UNORDERED = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"

# The cache spares all but the first compilation. PoCL aborts if two processes fill one at once.
POCL_CACHE = BUILD / "tests/pocl-cache" / os.environ.get("PYTEST_XDIST_WORKER", "only")

# What each runtime needs. PoCL and Level Zero's loader are real, and leak.
ENVIRONMENTS = {
    "opencl": {"POCL_CACHE_DIR": POCL_CACHE, "LSAN_OPTIONS": "detect_leaks=0"},
    "cuda": {"LD_LIBRARY_PATH": BUILD / "tests/cuda_tracing"},
    "hip": {},
    "level-zero": {"ASAN_OPTIONS": UNORDERED, "LSAN_OPTIONS": "detect_leaks=0",
                   "ZE_ENABLE_ALT_DRIVERS":
                   BUILD / "tests/level_zero/compute/liblevel_zero_compute.so"},
}


# Their loader is newer than Debian's.
if INTEL_RUNTIMES:
    ENVIRONMENTS["level-zero"]["LD_LIBRARY_PATH"] = f"{INTEL_RUNTIMES}/lib"


def counts(report, kind="kernels"):
    return {entry["name"]: entry["count"] for entry in report[kind]}


class Launcher:
    def __init__(self, daemon, runtime):
        self.daemon, self.runtime = daemon, runtime
        self.program = program(f"launcher-{runtime.replace('-', '_')}")
        self.env = ENVIRONMENTS[runtime]

    def arguments(self, words, options):
        return ["run", "--session", "job", "--trace", self.runtime, *options, "--", self.program,
                *words.split()]

    def run(self, words, *options, **env):
        """Gives the report, and keeps what the run printed in `result`."""
        self.result = self.daemon.ctl(*self.arguments(words, options), env=self.env | env)
        return self.daemon.report("job")

    def start(self, words, *options):
        """Returns when the launcher has come to its first word "wait"."""
        self.process = self.daemon.spawn(GPUREEL, *self.arguments(words, options), env=self.env,
                                         stderr=subprocess.DEVNULL)
        assert self.process.stdout.readline() == "waiting\n"

    def go_on(self):
        """Returns at the next "wait", or at the end."""
        print(file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() or self.process.wait() == 0
