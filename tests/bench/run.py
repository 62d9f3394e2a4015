"""`./dev bench [ROW...]`: runs the scripts that have those rows, or all but the long ones."""
import shutil
import subprocess
import sys
from pathlib import Path

from rows import MISSED

ROWS = {
    "events.py": ["push", "no-session", "python", "rate", "event-size"],
    "service.py": ["sessions", "idle", "mark"],
    "host.py": ["host"],
    "scrape.py": ["scrape"],
    "ending.py": ["ending"],
    "python_trace.py": ["python-trace"],
    "gpu.py": ["gpu-default", "gpu-fast", "gpu-size", "gpu-slowdown", "gpu-spans",
               "gpu-counters"],
    "tracing.py": ["cuda-tracing", "attached"],
}

# Each is a whole script of its name.
LONG = ["report", "scale", "churn", "rolling"]


def script_run(script, rows=()):
    """PyTorch, which the GPU's rows need, is seldom in the system's Python."""
    needs_torch = script in ("gpu.py", "tracing.py", "python_trace.py")
    python = needs_torch and shutil.which("python3") or sys.executable
    return subprocess.call([python, Path(__file__).with_name(script), *rows])


def main():
    usual = [row for rows in ROWS.values() for row in rows]
    wanted = sys.argv[1:] or usual
    if unknown := [row for row in wanted if row not in usual + LONG]:
        print(f"No row {unknown[0]}. There are {', '.join(usual)}, and the long ones: "
              f"{', '.join(LONG)}", file=sys.stderr)
        return 2

    statuses = {script: script_run(script, chosen) for script, rows in ROWS.items()
                if (chosen := [row for row in rows if row in wanted])}
    for row in LONG:
        if row in wanted:
            print(f"{row}:", flush=True)
            statuses[f"{row}.py"] = script_run(f"{row}.py")

    if failed := [script for script, status in statuses.items() if status not in (0, MISSED)]:
        print(f"Failed: {', '.join(failed)}", file=sys.stderr)
        return 1
    if MISSED in statuses.values():
        print("A target was missed", file=sys.stderr)
        return MISSED
    return 0


if __name__ == "__main__":
    sys.exit(main())
