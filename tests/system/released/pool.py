"""The layout of the shared pool, and the daemon's part in it."""
import os
import re
import subprocess

from harness import program

# The members of the pool that the daemon writes.
TOLD = ("state", "locked", "started_paused")
ANSWERS = (*TOLD, "quiet_since", "requests_applied", "requests_released")


def layout():
    return subprocess.check_output([program("layout")], text=True).splitlines()


def daemons_members(lines):
    """The offset and size of all that the daemon writes in a pool of that layout."""
    text = "\n".join(lines)
    members = {name: (int(at), int(size))
               for name, at, size in re.findall(r"struct (\S+) at (\d+) size (\d+)", text)}
    ring_size = int(re.search(r"sizeof\(struct pool_ring\) = (\d+)", text)[1])
    (rings, rings_size), (released, size) = members["pool.rings"], members["pool_ring.released"]
    return {name: members[f"pool.{name}"] for name in ANSWERS} | {
        f"rings[{ring}].released": (rings + ring * ring_size + released, size)
        for ring in range(rings_size // ring_size)}


def pool_read(pool, members):
    return {name: int.from_bytes(os.pread(pool, size, at), "little")
            for name, (at, size) in members.items()}
