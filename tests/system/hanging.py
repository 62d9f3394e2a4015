"""Ranks of a job that meet at a barrier of files in each step, until one of them stops coming.

    hanging.py FOLDER STEPS CULPRIT
"""
import os
import sys
import threading
import time
from pathlib import Path

import gpureel

folder, steps, culprit = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
rank, world_size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


def meet(step):
    (folder / f"{step}.{rank}").touch()
    while not all((folder / f"{step}.{other}").exists() for other in range(world_size)):
        time.sleep(0.02)


meet("start")
for step in range(steps + 1):
    with gpureel.range("step"):
        with gpureel.range("prepare"):
            if step == steps and rank == culprit:
                threading.Event().wait()  # planted
        with gpureel.range("exchange"):
            meet(step)
