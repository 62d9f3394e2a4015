"""A host with made-up /sys and /dev, in a mount namespace of its own. It needs no root."""
import os
import shlex
import subprocess
from pathlib import Path

REAL_DEVICES = ("null", "zero", "full", "random", "urandom")


def write(folder, files):
    """Writes numbers, lines or bytes by relative name, each file at one stroke. None removes."""
    for name, content in files.items():
        path = folder / name
        if content is None:
            path.unlink(missing_ok=True)
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}")
        draft.write_bytes(content if isinstance(content, bytes) else f"{content}\n".encode())
        draft.replace(path)


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(os.path.relpath(target, path.parent))


class FakeHost:
    """Programs started behind `wrapper` see `sys` and `dev`, and later changes to them."""

    def __init__(self, folder):
        self.folder = folder
        self._idlers = []
        self.sys, self.dev = folder / "sys", folder / "dev"
        for made in (self.sys / "class/drm", self.sys / "bus/pci/devices", self.dev / "shm"):
            made.mkdir(parents=True)
        (self.dev / "fd").symlink_to("/proc/self/fd")
        write(self.dev, dict.fromkeys(REAL_DEVICES, b""))

        unshare, nsenter = [], []
        if os.geteuid() != 0:
            unshare = ["--map-current-user", "--keep-caps"]
            nsenter = ["--user", "--preserve-credentials"]
        # This shell keeps the namespace alive, and the right to mount in it.
        self._shell = subprocess.Popen(["unshare", "--mount", *unshare, "sh"], text=True,
                                       stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.wrapper = ["nsenter", f"--target={self._shell.pid}", "--mount", *nsenter]
        for name in REAL_DEVICES:
            self.bind(f"/dev/{name}", self.dev / name)
        self.bind(self.dev, "/dev")
        self.bind(self.sys, "/sys")

    def close(self):
        for process in (*self._idlers, self._shell):
            process.communicate()

    def idle_process(self):
        """The pid of a new process, which lasts as long as the host."""
        self._idlers.append(subprocess.Popen(["cat"], stdin=subprocess.PIPE))
        return self._idlers[-1].pid

    def mount(self, *args):
        print(shlex.join(["mount", "-n", *map(str, args)]), "; echo $?", file=self._shell.stdin,
              flush=True)
        assert self._shell.stdout.readline() == "0\n", f"cannot mount {args} in a namespace"

    def bind(self, source, target):
        self.mount("--rbind", source, target)

    @staticmethod
    def library_paths(soname):
        cache = subprocess.check_output(["/sbin/ldconfig", "-p"], text=True).splitlines()
        return [Path(line.split()[-1]) for line in cache if line.split()[0] == soname]

    def hide_library(self, soname):
        """Makes an installed library look as if it were not. Call it before starting programs."""
        folders = {path.parent.resolve() for path in self.library_paths(soname)}
        for number, folder in enumerate(folders):
            cover = self.folder / f"without-{soname}-{number}"
            cover.mkdir()
            for path in folder.glob(soname.split(".so")[0] + ".so*"):
                (cover / path.name).symlink_to("nowhere")
            self.mount("-t", "overlay", "-o", f"lowerdir={cover}:{folder}", "overlay", folder)

    def add_pci(self, address, vendor, device, driver=None, pci_class=0x030000, bridge=None):
        """A device on the PCI bus, bound to `driver` if there is one, and behind the `bridge` with
        that folder. Returns its folder."""
        folder = (bridge or self.sys / "devices/pci0000:00") / address
        write(folder, {"vendor": f"{vendor:#06x}", "device": f"{device:#06x}",
                       "class": f"{pci_class:#08x}", "power/runtime_status": "active"})
        link(self.sys / "bus/pci/devices" / address, folder)
        if driver:
            (self.sys / "bus/pci/drivers" / driver).mkdir(parents=True, exist_ok=True)
            link(folder / "driver", self.sys / "bus/pci/drivers" / driver)
        return folder

    def add_drm(self, device, number):
        """Gives a PCI device the nodes card`number` and renderD`128 + number`."""
        for name in (f"card{number}", f"renderD{128 + number}"):
            link(device / "drm" / name / "device", device)
            write(self.dev / "dri", {name: b""})
            link(self.sys / "class/drm" / name, device / "drm" / name)

    def unplug(self, device):
        """Takes a PCI device and its nodes away."""
        for node in device.glob("drm/*"):
            (self.sys / "class/drm" / node.name).unlink()
            (self.dev / "dri" / node.name).unlink()
        (self.sys / "bus/pci/devices" / device.name).unlink()
        device.rename(self.folder / f"unplugged-{device.stat().st_ino}")

    def set_drm_files(self, pid, files):
        """Shows a process with these open files, each a node's name and the keys of its fdinfo."""
        folder = self.folder / f"process-{pid}"
        first = not folder.exists()
        for fd, (node, keys) in enumerate(files, 3):
            write(folder / "fdinfo", {str(fd): "\n".join(f"{k}:\t{v}" for k, v in keys.items())})
            if first:
                (folder / "fd").mkdir(exist_ok=True)
                (folder / f"fd/{fd}").symlink_to(f"/dev/dri/{node}")
        if first:
            self.bind(folder / "fdinfo", f"/proc/{pid}/fdinfo")
            self.bind(folder / "fd", f"/proc/{pid}/fd")
