"""A job that hangs is explained while it lives."""
import contextlib
import os
import shutil
import signal
import sys
from pathlib import Path

from harness import GPUREEL, wait_for
from test_explain import JOBS, TORCHRUN


def test_the_rank_that_blocks_on_the_host_is_named_with_its_line(daemon):
    def hangs():
        return daemon.states() and [each for each in daemon.report("hung")["findings"]
                                    if each["kind"] == "hang"]

    script = JOBS / "hung_rank.py"
    job = daemon.spawn(GPUREEL, "explain", "--session", "hung", "--", sys.executable, *TORCHRUN,
                       script)
    try:
        (live,) = wait_for(hangs, "the hang", every_s=1)
    finally:
        job.send_signal(signal.SIGTERM)
        job.wait()
        with contextlib.suppress(KeyError):
            shutil.copy(daemon.reel("hung"), Path(os.environ["TEST_KEEP"], "hung.reel"))
    print(daemon.ctl("explain", "hung").stdout)
    for found in live, *hangs():
        assert (found["rank"], found["evidence"]["gpu_state"]) == (1, "spinning")
        assert script.read_text().splitlines()[found["where"]["line"] - 1].endswith("# planted")
    assert hangs()
