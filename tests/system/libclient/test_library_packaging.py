"""The library as its users link it: symbols, dependencies, and an installed tree that has moved."""
import re
import shutil
import subprocess

import pytest

from application import sanitizer_flags
from harness import BUILD, ROOT, clean_environment
from recorded import Recorded
from user_project import PROJECT, SOURCE

LIBRARY = BUILD / "lib/libgpureel.so"


def run(*command, cwd=None, **env):
    result = subprocess.run(command, cwd=cwd, env=clean_environment(**env), capture_output=True,
                            text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def prefix(folder):
    """An installed tree, moved. Beside it lies a user's project."""
    run("cmake", "--install", BUILD / "libclient", "--prefix", folder / "installed")
    (folder / "main.c").write_text(SOURCE)
    (folder / "main.cpp").write_text(SOURCE)
    (folder / "CMakeLists.txt").write_text(PROJECT)
    return shutil.move(folder / "installed", folder / "moved")


@pytest.mark.parametrize("libdir", ["lib64", "{prefix}/lib64"])
@pytest.mark.slow
def test_a_packagers_library_folder_lies_under_the_prefix(folder, libdir):
    prefix, out = folder / "prefix", folder / "out"
    run("cmake", "-G", "Ninja", "-S", ROOT, "-B", out, "-DCMAKE_BUILD_TYPE=None",
        f"-DCMAKE_INSTALL_PREFIX={prefix}",
        f"-DCMAKE_INSTALL_LIBDIR={libdir.format(prefix=prefix)}", cwd=folder)
    run("cmake", "--build", out, "--target", "libgpureel")
    run("cmake", "-DCMAKE_INSTALL_LOCAL_ONLY=ON", "-P", out / "libclient/cmake_install.cmake")
    assert (prefix / "lib64/libgpureel.so.1").exists()
    # `run` tells Python where the library is, from the prefix.
    commands = (out / "compile_commands.json").read_text().replace("\\", "")
    assert 'GPUREEL_LIBRARY_PATH="lib64/libgpureel.so.1"' in commands


def test_it_makes_public_what_the_header_declares_and_nothing_else():
    header = (ROOT / "libclient/include/gpureel.h").read_text()
    declared = re.findall(r"^\w+ (gpureel_\w+)\(", header, re.MULTILINE)
    exported = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", LIBRARY).split()
    assert len(declared) == 13
    declared.append("gpureel_gate")
    later = {"gpureel_end_weighted": "GPUREEL_2"}
    exported = [name for name in exported if not name.endswith("GPUREEL_PRIVATE")]
    assert sorted(exported) == sorted([
        "GPUREEL_1", "GPUREEL_2",
        *(f"{name}@@{later.get(name, 'GPUREEL_1')}" for name in declared)])


def test_it_needs_only_libc_and_msgpack():
    dynamic = run("readelf", "--dynamic", LIBRARY, LC_ALL="C")
    needed = set(re.findall(r"\(NEEDED\).*\[lib(\w+)", dynamic)) - {"asan", "ubsan", "tsan"}
    assert {name.replace("msgpackc", "msgpack") for name in needed} == {"c", "msgpack"}
    assert "soname: [libgpureel.so.1]" in dynamic


def test_c_and_cxx_build_with_pkg_config(daemon, folder, prefix):
    flags = run("pkg-config", "--cflags", "--libs", "gpureel",
                PKG_CONFIG_PATH=prefix / "lib/pkgconfig").split()
    builds = [("cc", "-std=c89", "main.c"), ("c++", "-std=c++98", "main.cpp"),
              ("cc", "-O2", "-fno-pie", "-no-pie", "main.c"),
              ("cc", "-DGPUREEL_NO_INLINE", "main.c")]
    for number, build in enumerate(builds, 1):
        run(*build, "-Wall", "-Wextra", "-Wpedantic", "-Werror", *sanitizer_flags(), *flags,
            cwd=folder)
        run(folder / "a.out", GPUREEL_SOCKET=daemon.socket, LD_LIBRARY_PATH=prefix / "lib")
        assert Recorded(daemon, "built", number).marks() == ["linked"]
    assert "gpureel_gate" not in run("nm", folder / "a.out")


def test_c_and_cxx_build_with_cmake(daemon, folder, prefix):
    flags = " ".join(sanitizer_flags())
    run("cmake", "-G", "Ninja", "-B", "out", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=folder,
        CFLAGS=flags, CXXFLAGS=flags)
    run("cmake", "--build", "out", cwd=folder)
    for number, name in enumerate(["c", "c++"], 1):
        assert str(prefix) in run("ldd", folder / "out" / name)
        run(folder / "out" / name, GPUREEL_SOCKET=daemon.socket)
        assert Recorded(daemon, "built", number).marks() == ["linked"]
