"""Steers the wall clock and the disk of programs that are started with `env`."""
import contextlib
import os

from harness import BUILD


class FakeMachine:
    def __init__(self, folder):
        self.folder = folder / "machine"
        self.folder.mkdir()
        self.env = {
            "FAKE_MACHINE": self.folder,
            "LD_PRELOAD": BUILD / "tests/fakes/machine/libfake_machine.so",
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        }

    def set_clock(self, seconds_ahead):
        (self.folder / "draft").symlink_to(str(seconds_ahead))
        (self.folder / "draft").replace(self.folder / "clock")

    @contextlib.contextmanager
    def stalled_disk(self, how="stall"):
        """With "hang", only large writes wait, and after their data is in the file."""
        (self.folder / how).touch()
        try:
            yield
        finally:
            (self.folder / how).unlink()

    @contextlib.contextmanager
    def blocked_paths(self, start):
        """Looking at a path that starts so waits. Gives a test of whether something has."""
        (self.folder / "block").symlink_to(start)
        try:
            yield (self.folder / "blocked").exists
        finally:
            (self.folder / "block").unlink()

    def synced(self):
        """The size that each file had when it was last synced."""
        lines = (self.folder / "synced").read_text().splitlines()
        return {path: int(size) for size, path in (line.split(" ", 1) for line in lines)}
