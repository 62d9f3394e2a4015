"""The metrics of health against nvidia-smi, on a GPU that has no fault."""
import re
import subprocess

QUERIES = {
    "errors.corrected": ["ecc.errors.corrected.volatile.total"],
    "errors.uncorrected": ["ecc.errors.uncorrected.volatile.total"],
    "remap.rows": ["remapped_rows.correctable", "remapped_rows.uncorrectable"],
    "remap.pending": ["remapped_rows.pending"],
    "remap.failed": ["remapped_rows.failure"],
    "pcie.width": ["pcie.link.width.current"],
    "pcie.width.max": ["pcie.link.width.max"],
    "pcie.generation.max": ["pcie.link.gen.max"],
}


def smi(gpu, *arguments):
    return subprocess.run(["nvidia-smi", *arguments, "-i", gpu], capture_output=True,
                          text=True).stdout


def smi_values(gpu):
    """A GPU without ECC or remapping has no value for those."""
    names = [name for names in QUERIES.values() for name in names]
    line = smi(gpu, f"--query-gpu={','.join(names)}", "--format=csv,noheader,nounits")
    texts = dict(zip(names, line.replace("Yes", "1").replace("No", "0").strip().split(", ")))
    assert len(texts) == len(names), line
    return {metric: sum(int(texts[name]) for name in names) for metric, names in QUERIES.items()
            if all(texts[name].isdigit() for name in names)}


def test_the_readings_are_nvidia_smis_and_a_sound_gpu_has_no_fault(daemon, gpu):
    expected = smi_values(gpu)
    (shown,) = (each for each in daemon.json("top")["gpus"] if each["id"] == gpu)
    assert {metric: shown["health"].get(metric) for metric in expected} == expected
    active_links = re.findall(r"Link \d+: [\d.]+ GB/s", smi(gpu, "nvlink", "--status"))
    assert shown["health"].get("link.active", 0) == len(active_links)
    assert shown["trouble"] is None

    daemon.ctl("run", "--session", "sound", "--gpus", gpu, "--", "true")
    report = daemon.report("sound")
    assert not report["gaps"]
    assert "fault" not in [each["kind"] for each in report["findings"] + report["unchecked"]]
