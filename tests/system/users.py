"""Clients under other real uids. They need no entry in /etc/passwd."""
import os
import shutil
import subprocess

import pytest

from from_docs import Connection
from harness import BUILD, PATIENCE_S

ALICE, BOB, ADMINS = 61001, 61002, 61100

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")


class User:
    def __init__(self, daemon, uid, groups=()):
        self.daemon, self.uid = daemon, uid
        self.credentials = dict(user=uid, group=uid, extra_groups=list(groups))
        for folder in (daemon.folder, daemon.folder.parent):
            folder.chmod(0o755)

    def reachable(self, path):
        """A copy of a file of the build tree, which may lie in a closed home folder."""
        copy = self.daemon.folder / "shared" / path.name
        if not copy.exists():
            copy.parent.mkdir(exist_ok=True)
            shutil.copy(path, copy)
        return copy

    def ctl(self, *args, status=0):
        result = subprocess.run([self.reachable(BUILD / "bin/gpureel"), *map(str, args)],
                                env=self.daemon.env(), cwd="/", stdin=subprocess.DEVNULL,
                                capture_output=True, text=True, timeout=PATIENCE_S,
                                **self.credentials)
        assert status in (None, result.returncode), result.stderr
        return result

    def spawn(self, path, env=None, **options):
        """As Daemon.spawn, for a program of the build tree or of the system."""
        library = self.reachable(next((BUILD / "lib").glob("libgpureel.so.?")))
        command = self.reachable(path) if str(path).startswith(str(BUILD)) else path
        return self.daemon.spawn(command, env={"LD_LIBRARY_PATH": library.parent, **(env or {})},
                                 cwd="/", **self.credentials, **options)

    def connect(self, hello=True):
        """The kernel notes who connects, and keeps that whoever holds the socket later."""
        groups = os.getgroups()
        os.setgroups(self.credentials["extra_groups"])
        os.setegid(self.uid)
        os.seteuid(self.uid)
        try:
            return Connection(self.daemon.socket, hello)
        finally:
            os.seteuid(0)
            os.setegid(0)
            os.setgroups(groups)
