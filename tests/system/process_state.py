"""What state a process is in."""
from pathlib import Path

from harness import wait_for

GONE = None, "Z"


def process_state(pid):
    """The letter of /proc/PID/stat, or None."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return None


def wait_state(pid, *states):
    wait_for(lambda: process_state(pid) in states, f"process {pid} to be in {states}")
