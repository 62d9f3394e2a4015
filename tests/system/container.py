"""A container with a real systemd, into which the Debian package can be installed."""
import contextlib
import fcntl
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from fake_nvml import FakeNvml
from harness import BUILD, PATIENCE_S, ROOT, wait_for

AS_ROOT = [] if os.geteuid() == 0 else ["sudo", "--non-interactive"]
USERS = {"alice": 2001, "bob": 2002}
NVIDIA_NODE = "/dev/nvidiactl"


@contextlib.contextmanager
def build_locked():
    """For `cmake --install`, which writes its manifest into the build tree."""
    with open(BUILD / "CMakeCache.txt") as cache:
        fcntl.flock(cache, fcntl.LOCK_EX)
        yield


class Container:
    def __init__(self, folder):
        if AS_ROOT and (not shutil.which("sudo") or subprocess.call([*AS_ROOT, "true"]) != 0):
            pytest.skip("booting systemd needs root, or sudo without a password")
        if "GPUREEL_SANITIZE:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text():
            pytest.skip("sanitizers do not work in the units' sandbox")
        self.folder = folder
        self._spawned = []
        self._boot = subprocess.Popen([*AS_ROOT, Path(__file__).with_name("boot_systemd.sh")],
                                      stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self._init = int(self._boot.stdout.readline())

    def prepare(self):
        wait_for(lambda: self.is_active("basic.target"), "systemd to boot")
        for name, uid in USERS.items():
            self.sh(f"echo 'u {name} {uid} - /home/{name}' | systemd-sysusers -;"
                    f"install -d -o {name} /home/{name}")
        if Path("/var/lib/dpkg/info/gpureel.list").exists():
            self.sh("dpkg --purge gpureel")
        return self

    def close(self):
        print(self.sh("journalctl --no-hostname -o short-monotonic -n 300", status=None))
        self._boot.communicate()
        for process in self._spawned:
            process.communicate()

    def _command(self, script, user):
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups"] if user else []
        return [*AS_ROOT, "nsenter", f"--target={self._init}", "--mount", "--pid", "--net", "--uts",
                "--ipc", "--root", "--wd", *become, "env", "-i", "PATH=/usr/sbin:/usr/bin",
                f"HOME={f'/home/{user}' if user else '/root'}", "bash", "-ec", script]

    def run(self, script, user=None, data=b""):
        return subprocess.run(self._command(script, user), input=data, capture_output=True,
                              timeout=2 * PATIENCE_S)

    def sh(self, script, user=None, status=0, data=b""):
        """Runs a script, checks its status unless `status` is None, and gives all it printed."""
        result = self.run(script, user, data)
        output = (result.stdout + result.stderr).decode(errors="replace").strip()
        assert status in (None, result.returncode), (script, result.returncode, output)
        return output

    def spawn(self, path, **_):
        """Runs a copy of a program as alice, so that the container can host an Application."""
        self.write(f"/usr/local/bin/{path.name}", path.read_bytes(), mode=755)
        self._spawned.append(subprocess.Popen(self._command(f"/usr/local/bin/{path.name}", "alice"),
                                              stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        return self._spawned[-1]

    def write(self, path, content, mode=644):
        self.sh(f"mkdir -p $(dirname {path}); cat >{path}; chmod {mode} {path}",
                data=content.encode() if isinstance(content, str) else content)

    def copy(self, folder, target):
        self.sh(f"mkdir -p {target}; tar -xC {target} --no-same-owner; chmod -R a+rX {target}",
                data=subprocess.check_output(["tar", "-cC", folder, "."]))

    def json(self, arguments, user="alice"):
        result = self.run(f"gpureel --json {arguments}", user)
        assert result.returncode == 0, result
        return json.loads(result.stdout)

    def show(self, unit, key):
        return self.sh(f"systemctl show --value --property {key} {unit}")

    def daemon_pid(self):
        return int(self.show("gpureeld", "MainPID"))

    def is_active(self, unit):
        return self.run(f"systemctl is-active {unit}").returncode == 0

    def override(self, unit, *settings):
        """It counts from the next reload, such as the package's installation."""
        self.write(f"/etc/systemd/system/{unit}.d/test.conf", "\n".join(["[Service]", *settings]))

    def install(self, package):
        self.write("/root/gpureel.deb", package.read_bytes())
        return self.sh("dpkg --install /root/gpureel.deb")

    def add_nvidia_gpu(self):
        """The fake NVML finds its GPU in a file that is guarded as the driver's node can be."""
        nvml = FakeNvml(self.folder, count=1)
        self.copy(nvml.library_dir, "/opt/nvml")
        self.write(NVIDIA_NODE, nvml.path.read_bytes(), mode=660)
        self.sh(f"chgrp video {NVIDIA_NODE}")
        self.write("/dev/nvidia0", "", mode=666)
        self.override("gpureel-sampler-nvidia@.service",
                      f"Environment=LD_LIBRARY_PATH=/opt/nvml FAKE_NVML_SETTINGS={NVIDIA_NODE}")

    def wait_for_samples(self, name):
        """Waits until alice's session has more power samples than now."""
        def count():
            gpus = self.json(f"report {name}")["gpus"]
            return sum(gpu["metrics"].get("power", {}).get("count", 0) for gpu in gpus)
        before = count()
        wait_for(lambda: count() > before + 5, "more samples")


@pytest.fixture
def container(folder):
    """A booted one, with the users alice and bob."""
    with contextlib.closing(Container(folder)) as made:
        yield made.prepare()


@pytest.fixture(scope="session")
def package(tmp_path_factory):
    with build_locked():
        return Path(subprocess.check_output(
            [ROOT / "units/debian/build.sh", BUILD, tmp_path_factory.mktemp("package")],
            text=True).strip())


@pytest.fixture
def served(container, package):
    """A container with the package and one NVIDIA GPU."""
    container.add_nvidia_gpu()
    container.install(package)
    return container
