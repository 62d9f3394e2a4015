"""`gpureel explain` with a command, and on the kept reels of real jobs."""
import json
import subprocess
from pathlib import Path

import pytest

from annotated import hosting
from diagnosed import FAULTY, HEALTHY, check_diagnosis
from fake_nvml import FakeNvml
from harness import GPUREEL, wait_for
from made_reel import gpureel, report

# Recorded by tests/gpu/test_explain.py with TEST_KEEP, on an H100.
KEPT = Path(__file__).parents[1] / "data/jobs"

STARVED = """\
import time
import torch

class Slow(torch.utils.data.Dataset):
    def __len__(self):
        return 24

    def __getitem__(self, index):
        time.sleep(0.1)
        return torch.ones(4)

torch.set_num_threads(1)
model = torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for batch in torch.utils.data.DataLoader(Slow(), num_workers=1):
    model(batch).sum().backward()
    optimizer.step()
print("trained")
raise SystemExit(7)
"""


@pytest.mark.parametrize("job", [*FAULTY, *HEALTHY])
def test_a_real_job(job):
    truth = json.loads((KEPT / f"{job}.json").read_text())
    check_diagnosis(job, report(KEPT / f"{job}.reel"), truth)


@pytest.mark.slow
def test_an_unchanged_pytorch_job_is_told_its_line_and_keeps_its_output_and_status(daemon, folder):
    (folder / "train.py").write_text(STARVED)
    result = daemon.ctl("explain", "--session", "job", "--", "/usr/bin/python3",
                        folder / "train.py", status=7, env=hosting("libstdc++.so.6"))
    found = daemon.report("job")
    first = found["findings"][0]
    assert (result.stdout, found["warnings"]) == ("trained\n", [])
    assert (first["kind"], first["evidence"]["workers"]) == ("input_wait", 1)
    assert first["where"] == {"file": str(folder / "train.py"), "line": 15, "function": "<module>"}
    assert "at train.py:15" in first["text"] and "the time goes in waiting" in first["advice"]
    assert f"{first['text']}\n  {first['advice']}\n" in result.stderr
    assert "Not checked: " in result.stderr
    assert result.stderr.endswith(daemon.ctl("explain", "job").stdout)


def test_a_command_that_is_no_python_and_uses_no_gpu_gets_no_warning(daemon):
    result = daemon.ctl("explain", "--json", "--", "true")
    found = json.loads(result.stderr)
    assert (found["warnings"], found["findings"], found["steady"]) == ([], [], None)


def test_a_live_run_tells_of_a_hot_gpu_and_of_an_unused_one(make_daemon, folder):
    nvml = FakeNvml(folder, count=2)
    nvml.set(0, busy=100, reasons=0x20, sm_mhz=1200)
    nvml.set(1, busy=0, reasons=0x1)
    daemon = make_daemon(simulate=0, env=nvml.env).start()
    daemon.ctl("start", "hot", "--gpus", "all")

    def kinds():
        return {finding["kind"] for finding in daemon.report("hot")["findings"]
                if finding["severity"] != "info"}
    wait_for(lambda: kinds() == {"throttled", "unused_gpu"})
    said = daemon.ctl("explain", "hot").stdout
    assert "Heat slows " in said and "1 of 2 GPUs did no work" in said


def test_trace_none_leaves_the_command_alone(daemon):
    def variables(*options):
        listed = daemon.ctl("explain", *options, "--", "env").stdout
        return {line.partition("=")[0] for line in listed.splitlines()}
    added = {"PYTHONPATH", "CUDA_INJECTION64_PATH", "GPUREEL_TRACE_BUDGET"}
    assert added <= variables()
    assert "GPUREEL_TRACE_BUDGET" not in variables("--trace", "cuda")
    assert not {"PYTHONPATH", "CUDA_INJECTION64_PATH"} & variables("--trace", "none")


@pytest.mark.parametrize("arguments, status, said", [
    (["--gpus", "0", "job.reel"], 2, "'--gpus' is for recording"),
    (["--steady", "--", "true"], 125, "'--steady' is for a recording"),
    (["--"], 125, "too few arguments")])
def test_each_form_refuses_the_other_ones_options(arguments, status, said):
    assert said in gpureel("explain", *arguments, status=status).stderr


def test_help_shows_both_forms():
    text = subprocess.check_output([GPUREEL, "explain", "--help"], text=True)
    assert "explain [OPTIONS] REF..." in text and "explain [OPTIONS] -- COMMAND..." in text
    assert "--steady" in text and "--trace" in text
