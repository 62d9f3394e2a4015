"""Catches a daemon while frames wait in a run's spool."""
import signal
from pathlib import Path

from from_docs import Reel
from harness import wait_for


def spool_of(daemon, name):
    return daemon.reel(name).with_suffix(".reel.spool")


def freeze_while_spooled(daemon, name, meanwhile=lambda: None):
    """Leaves the daemon stopped by SIGSTOP, and gives the records that wait."""
    def frozen():
        stats = Path(f"/proc/{daemon.process.pid}/task").glob("*/stat")
        return all(stat.read_text().rpartition(") ")[2][0] == "T" for stat in stats)

    def catch():
        meanwhile()
        if spool_of(daemon, name).stat().st_size == 0:
            return None
        daemon.process.send_signal(signal.SIGSTOP)
        wait_for(frozen, "the daemon to freeze")
        waiting = Reel(spool_of(daemon, name))
        size = daemon.reel(name).stat().st_size
        if waiting.of("samples") and waiting.records[0]["offset"] == size:
            return waiting
        daemon.process.send_signal(signal.SIGCONT)

    return wait_for(catch, "frames to wait in the spool")
