"""The Python package as its users install it, with no network."""
import re
import shutil
import subprocess
import sys

import pytest

from harness import BUILD, ROOT, clean_environment
from python_scripts import PACKAGE, script_run
from recorded import Recorded

pytestmark = pytest.mark.packaged

USER = """
import gpureel

@gpureel.range("step", sync=lambda: None)
def step(batch: int) -> str:
    return str(batch)

with gpureel.session("job", interval_s=0.1), gpureel.recording():
    step("wrong")
"""


def run(*command, cwd=None, status=0):
    result = subprocess.run(command, cwd=cwd, env=clean_environment(), capture_output=True,
                            text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


def pip(python, verb, *args):
    run(python, "-m", "pip", "--isolated", verb, "--no-index", "--no-build-isolation",
        "--no-cache-dir", *args)


@pytest.fixture
def python(folder):
    """Of a new environment, which sees the system's pip and setuptools."""
    run(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", folder / "venv")
    return folder / "venv/bin/python"


@pytest.fixture
def checkout(folder):
    shutil.copytree(PACKAGE, folder / "checkout/libclient/python", symlinks=True,
                    ignore=shutil.ignore_patterns("build", "*.egg-info"))
    shutil.copy(ROOT / "LICENSE", folder / "checkout")
    return folder / "checkout"


def check_installed(daemon, python):
    """The library is found through the tool in PATH."""
    version = re.search(r"project\(gpureel VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    script_run(daemon, f"""
        from importlib import metadata
        assert gpureel.__file__.startswith(sys.prefix)
        assert metadata.version("gpureel") == "{version}" and not metadata.requires("gpureel")
        with gpureel.session("job"):
            gpureel.mark("installed")
    """, python=python, PYTHONPATH="", GPUREEL_LIBRARY="", PATH=BUILD / "bin")
    assert Recorded(daemon, "job").marks() == ["installed"]


def test_from_a_wheel_with_its_types(daemon, folder, python, checkout):
    pip(python, "wheel", "--wheel-dir", folder, checkout / "libclient/python")
    pip(python, "install", *folder.glob("gpureel-*-py3-none-any.whl"))
    check_installed(daemon, python)

    found = run(python, "-m", "mypy", "--strict", "--no-error-summary", "-c", USER, cwd=folder,
                status=1)
    assert re.fullmatch(r'<string>:9: error: Argument 1 to "step" has incompatible .*\n', found)


def test_from_a_git_url(daemon, python, checkout):
    run("git", "init", "-q", cwd=checkout)
    run("git", "add", ".", cwd=checkout)
    run("git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c",
        "commit.gpgsign=false", "commit", "-qm", "All", cwd=checkout)
    pip(python, "install", f"git+file://{checkout}#subdirectory=libclient/python")
    check_installed(daemon, python)
