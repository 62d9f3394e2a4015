"""The OpenCL layer, on PoCL, as programs see it."""
import re
import subprocess
import sys

import pytest

from annotated import hosting
from from_docs import Reel
from launching import ENVIRONMENTS, Launcher, counts

EVERYTHING = ",".join([*ENVIRONMENTS, "nvtx", "itt", "roctx", "calls"])

PYOPENCL = """
import numpy, pyopencl as cl, sys
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
numbers = numpy.arange(8, dtype=numpy.int32)
buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=numbers)
source = "kernel void square(global int *n) { n[get_global_id(0)] *= n[get_global_id(0)]; }"
event = cl.Program(context, source).build(cache_dir=False).square(queue, (8,), (1,), buffer)
cl.enqueue_copy(queue, numbers, buffer)
print(numbers, queue.properties)
try:
    print(event.profile.end)
except cl.RuntimeError as error:
    print(error)
sys.exit(3)
"""

SHAPED_COPIES = """
import numpy, pyopencl as cl
context = cl.create_some_context(interactive=False)
queue, host = cl.CommandQueue(context), numpy.zeros(1024, dtype=numpy.uint8)
one, other = (cl.Buffer(context, cl.mem_flags.READ_WRITE, 1024) for _ in range(2))
form = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNSIGNED_INT8)
image = cl.Image(context, cl.mem_flags.READ_WRITE, form, shape=(8, 8))
cl.enqueue_fill_buffer(queue, one, numpy.int32(7), 8, 40)
cl.enqueue_copy(queue, other, one, byte_count=50, src_offset=1)
cl.enqueue_copy(queue, host, one, buffer_origin=(1, 0), host_origin=(0, 0), region=(5, 3))
cl.enqueue_copy(queue, image, host, origin=(1, 1), region=(2, 3))
cl.enqueue_copy(queue, image, one, offset=0, origin=(0, 0), region=(4, 4))
cl.enqueue_copy(queue, one, image, offset=0, origin=(0, 0), region=(4, 2))
queue.finish()
"""


def test_fills_rectangles_and_images_have_their_bytes(daemon):
    daemon.ctl("run", "--session", "job", "--trace", "opencl", "--", sys.executable, "-c",
               SHAPED_COPIES, env=Launcher(daemon, "opencl").env | hosting("libstdc++.so.6"))
    assert sorted(copy[:2] for copy in Reel(daemon.reel("job")).transfers()) == [
        ("copy on device", 32), ("copy on device", 50), ("copy on device", 64),
        ("copy to device", 24), ("copy to host", 15), ("fill", 40)]


def test_profiling_is_hidden_from_a_program_that_did_not_ask_for_it(daemon):
    launcher = Launcher(daemon, "opencl")
    alone = subprocess.run([launcher.program, "queues"], env=daemon.env(**launcher.env),
                           capture_output=True, text=True, check=True).stdout
    assert alone.count("profiling -7") == 4 and alone.count("profiling 0") == 2
    found = launcher.run("queues")
    assert launcher.result.stdout == alone
    assert counts(found) == {"trial": 6} and counts(found, "copies") == {"copy to host": 6}


@pytest.mark.parametrize("command, status, measured, kernels", [
    (["clinfo"], 0, r"(?m)^.*(memory size|memory allocation|image size|1D images).*$", {}),
    (["clpeak", "--kernel-latency"], 0, r"[\d.]+ us", {"global_bandwidth_v1_local_offset": 20002}),
    ([sys.executable, "-c", PYOPENCL], 3, "^$", {"square": 1}),
], ids=["clinfo", "clpeak", "pyopencl"])
def test_other_peoples_programs_are_unchanged(daemon, command, status, measured, kernels):
    env = ENVIRONMENTS["opencl"] | {"PYOPENCL_NO_CACHE": "1"}
    alone = subprocess.run(command, env=daemon.env(**env), capture_output=True, text=True)
    # A preloaded AddressSanitizer must find the C++ runtime at the start, or a throw aborts.
    traced = daemon.ctl("run", "--session", "job", "--trace", EVERYTHING, "--", *command,
                        env=env | hosting("libstdc++.so.6"), status=status)
    assert alone.returncode == status and alone.stdout
    assert re.sub(measured, "", traced.stdout) == re.sub(measured, "", alone.stdout)
    found = daemon.report("job")
    assert counts(found) == kernels and found["calls"]
