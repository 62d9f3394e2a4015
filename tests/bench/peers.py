"""Runs the programs of hot_path/ for the other tracers, each in namespaces of its own, so that it
meets neither the host's LTTng nor its network."""
import json
import os
import re
import shutil
import subprocess
import tempfile

import rows  # noqa: F401, it puts tests/system on the path
from harness import program

UNSHARE = ["unshare", *(["--map-root-user"] if os.geteuid() else [])]

# 32 MiB for each CPU, which is ten times a ring of ours and sixteen times LTTng's default.
LTTNG_SESSION = """
trace=$1
shift
mount -n -t tmpfs none /run
mount -n -t tmpfs none /dev/shm
export LTTNG_HOME=/run
{
    lttng-sessiond --daemonize --no-kernel
    lttng create bench --output "$trace"
    lttng enable-channel --userspace --discard --num-subbuf 8 --subbuf-size 4M large
    lttng enable-event --userspace --channel large 'bench:*'
    lttng start
} >/dev/null
"$@"
lttng destroy >/dev/null 2>&1
"""


def lttng_absence():
    """Why LTTng cannot be measured, or None."""
    if not (program("bench-lttng").exists() and shutil.which("lttng-sessiond")
            and shutil.which("babeltrace2")):
        return "install liblttng-ust-dev, lttng-tools and babeltrace2"
    return namespace_absence()


def tracy_absence():
    if not program("bench-tracy").exists():
        return "name a prefix that has Tracy's client in CMAKE_PREFIX_PATH"
    return namespace_absence()


def namespace_absence():
    refused = subprocess.run([*UNSHARE, "--mount", "true"], capture_output=True).returncode
    return "this user may not make namespaces" if refused else None


def output_of(*command, **options):
    return subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True, check=True,
                          **options).stdout


def lttng_run(*args):
    """What the program printed, and as `kept` the pairs of events that are in the trace."""
    with tempfile.TemporaryDirectory(prefix="gpureel-bench-") as trace:
        made = output_of(*UNSHARE, "--mount", "--net", "--pid", "--fork", "--kill-child",
                         "--mount-proc", "sh", "-ec", LTTNG_SESSION, "sh", trace,
                         program("bench-lttng"), *args)
        counts = output_of("babeltrace2", trace, "--component=sink.utils.counter",
                           "--params=step=+0")
    return json.loads(made) | {"kept": int(re.search(r"(\d+) Event message", counts)[1]) / 2}


def tracy_run(*args):
    """No viewer is connected, so the zones stay in the process's memory."""
    return json.loads(output_of(*UNSHARE, "--net", program("bench-tracy"), *args,
                                env=os.environ | {"TRACY_NO_SYS_TRACE": "1"}))
