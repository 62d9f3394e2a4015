"""Installing, upgrading and removing, in a container."""
import subprocess

import pytest

from application import Application
from container import USERS, build_locked
from harness import BUILD
from user_project import PROJECT, SOURCE

pytestmark = pytest.mark.packaged

CONFIG = "/etc/gpureel/gpureeld.conf"
REEL = f"/var/lib/gpureel/{USERS['alice']}/train@1.reel"


def later_release(package, folder):
    subprocess.check_call(["dpkg-deb", "--raw-extract", package, folder / "later"])
    subprocess.check_call(["sed", "-i", "/^Version:/s/$/+1/", folder / "later/DEBIAN/control"])
    subprocess.check_call(["dpkg-deb", "--root-owner-group", "-Znone", "--build", folder / "later"])
    return folder / "later.deb"


def test_the_package_is_complete(package):
    files = subprocess.check_output(["dpkg-deb", "--contents", package], text=True)
    for path in ("man1/gpureel.1.gz", "man3/gpureel.3.gz", "man5/gpureeld.conf.5.gz",
                 "man8/gpureeld.8.gz", "completions/gpureel", "include/gpureel.h", "gpureel.pc",
                 "doc/gpureel/protocol.md", "dist-packages/gpureel/py.typed"):
        assert f"/{path}\n" in files
    for line in files.splitlines():
        assert line.split()[1] == "root/root" and (line[0] == "l" or "w" not in line[4:10]), line

    depends = subprocess.check_output(["dpkg-deb", "--field", package, "Depends"], text=True)
    for library in ("libc6", "libinih", "libjansson", "libmsgpack", "libsystemd", "libzstd"):
        assert library in depends


def test_a_session_outlasts_an_upgrade_and_its_reel_a_purge(served, package, folder):
    application = Application(served).join("train")
    application.push("across")
    pid = served.daemon_pid()
    served.sh(f"echo 'max_age = 30d' >>{CONFIG}")

    served.install(later_release(package, folder))
    assert served.daemon_pid() not in (0, pid)
    served.sh(f"grep -q '^max_age = 30d' {CONFIG}")
    served.wait_for_samples("train")
    application.wait_recording().pop()
    report = served.json("report train")
    assert [(run["run"], run["state"]) for run in report["runs"]] == [(1, "recording")]

    served.sh("systemctl enable gpureel-serve; dpkg --remove gpureel")
    assert served.sh("pgrep -a '^gpureel'; find /run/gpureel* -type s", status=None) == ""
    served.sh(f"test -s {REEL} -a -e {CONFIG}")
    application.finish()

    served.sh("dpkg --purge gpureel")
    served.sh(f"test -s {REEL} -a ! -e {CONFIG}")
    assert served.sh("find /etc/systemd -name 'gpureel*' ! -name '*.d'") == ""

    served.install(package)
    served.sh("test -L /etc/systemd/system/sockets.target.wants/gpureeld.socket")
    assert [row["name"] for row in served.json("report train")["ranges"]] == ["across"]


def test_programs_in_c_and_python_need_no_set_up(served):
    served.write("/opt/user/main.c", SOURCE)
    served.write("/opt/user/main.cpp", SOURCE)
    served.write("/opt/user/CMakeLists.txt", PROJECT)
    served.sh("""cd
        cc /opt/user/main.c $(pkg-config --cflags --libs gpureel) && ./a.out
        cmake -G Ninja -S /opt/user -B out; cmake --build out; out/c++""", user="alice")
    assert [mark["text"] for mark in served.json("report built@all")["marks"]] == ["linked"] * 2

    script = "with gpureel.session('job'): gpureel.mark('hi')\nprint(gpureel.report('job'))"
    assert "'text': 'hi'" in served.sh(f'python3 -c "import gpureel\n{script}"')
    served.sh("dpkg --remove gpureel")
    assert "No module named" in served.sh("python3 -c 'import gpureel'", status=1)


def test_the_units_work_under_another_prefix(container, folder):
    prefix = "/home/bob/100% mine"
    with build_locked():
        subprocess.check_call(["env", f"DESTDIR={folder}/staged", "cmake", "--install", BUILD,
                               "--prefix", prefix, "--strip"])
    container.copy(folder / "staged/home", "/home")
    container.add_nvidia_gpu()
    container.sh(f"""
        systemd-sysusers '{prefix}/lib/sysusers.d/gpureel.conf'
        cp '{prefix}'/lib/systemd/system/* /etc/systemd/system
        systemctl enable --now gpureeld.socket""")
    assert "NVIDIA H200" in container.sh(f"'{prefix}/bin/gpureel' gpus", user="alice")
    assert container.is_active("gpureeld")
