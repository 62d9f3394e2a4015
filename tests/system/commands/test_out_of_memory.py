"""The control tool when memory runs out."""
import os
import resource
import subprocess

import pytest

from annotated import sanitizer_runtimes
from harness import GPUREEL, PATIENCE_S, clean_environment, wait_for
from launching import UNORDERED
from made_reel import MadeReel, ticks

LINE = "gpureel: out of memory; raise the memory limit, or free some"

# Fails once the file $NO_MEMORY exists.
FAILING_ALLOCATOR = """
#include <stdlib.h>
#include <unistd.h>
void *reallocarray(void *old, size_t count, size_t size) {
    const char *flag = getenv("NO_MEMORY");
    if (access(flag, F_OK) < 0)
        return realloc(old, count * size);
    unlink(flag);
    return NULL;
}
"""


def limited(*args, megabytes):
    """A sanitizer cannot start under a kernel's limit, so there its own limit stands in."""
    option = "allocator_may_return_null=1:max_allocation_size_mb=1"
    env = clean_environment(ASAN_OPTIONS=option, TSAN_OPTIONS=option)

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20,) * 2)

    return subprocess.run([GPUREEL, *args], env=env, capture_output=True, text=True,
                          preexec_fn=None if sanitizer_runtimes() else limit, timeout=PATIENCE_S)


@pytest.fixture(scope="module")
def large_reel(tmp_path_factory):
    reel = MadeReel().signal("power", ticks(0, 100), lambda time: 100)
    for second in range(100):
        reel.ranges((f"name {i}", second + i / 2000, second + (i + 0.5) / 2000)
                    for i in range(2000)).end_frame(second + 1)
    return reel.stop(100).write(tmp_path_factory.mktemp("large") / "large.reel")


@pytest.mark.parametrize("megabytes", [1, 4])
def test_a_report_fails_with_one_line(large_reel, megabytes):
    result = limited("report", "--json", large_reel, megabytes=megabytes)
    said = [line for line in result.stderr.splitlines() if "Sanitizer failed" not in line]
    assert (result.returncode, result.stdout, said) == (1, "", [LINE])


def test_an_export_leaves_the_old_file_and_no_other(large_reel, folder):
    (folder / "out.html").write_text("old")
    result = limited("export", large_reel, "--force", "-o", folder / "out.html", megabytes=4)
    assert result.returncode == 1 and LINE in result.stderr
    assert os.listdir(folder) == ["out.html"] and (folder / "out.html").read_text() == "old"


@pytest.mark.parametrize("status, copies, expected", [(7, False, 7), (0, False, 0), (0, True, 125)])
def test_run_lets_its_command_finish(daemon, folder, status, copies, expected):
    library, flag, copy = folder / "failing.so", folder / "no-memory", folder / "copy.reel"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=FAILING_ALLOCATOR,
                   text=True, check=True)
    run = daemon.spawn(GPUREEL, "run", "--quiet", *(["-o", copy] if copies else []), "--",
                       "sh", "-c", f"echo ready; read line; echo $line; exit {status}",
                       env={"LD_PRELOAD": library, "NO_MEMORY": flag, "ASAN_OPTIONS": UNORDERED},
                       stderr=subprocess.PIPE)
    assert run.stdout.readline() == "ready\n"

    # `run` needs memory to join its run again.
    flag.touch()
    daemon.kill()
    daemon.start()
    wait_for(lambda: not flag.exists(), "the allocation to fail")
    assert run.communicate("unharmed\n", timeout=PATIENCE_S) == ("unharmed\n", LINE + "\n")
    assert run.returncode == expected and not copy.exists()
