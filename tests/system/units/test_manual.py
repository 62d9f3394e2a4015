"""Every example in the manual runs as written, or is listed here with the reason why it cannot.

A page's examples run in order, in one folder, against one simulated daemon. A C or Python example
stays there as app.c or app.py, for the commands that follow it."""
import contextlib
import functools
import json
import re
import shlex
import shutil
import sqlite3
import subprocess
import sys

import pytest

import manual
from container import build_locked
from harness import BUILD, GPUREEL, PATIENCE_S, ROOT
from made_reel import MadeReel, ticks

pytestmark = pytest.mark.packaged

# Patterns for one shell command, or for the start of another kind of block.
NOT_RUN = {
    r"git clone URL|pip install ": "needs the network; test_python_packaging.py does without",
    r"\./dev (?!bench)": "builds the tree that is under test, or installs it",
    r".*(\./dev bench|tests/bench/|tests/bin/bench-)": "a benchmark takes minutes and idle cores",
    r".*\bsudo |\[Service\]": "needs root and systemd, as in test_package.py and test_systemd.py",
    r".*slurm-4711": "needs a cluster, as in test_slurm.py",
    r".*\b(mpirun|srun|torchrun) ": "needs a launcher, as in test_launchers.py and test_slurm.py",
    r"kubectl |podman |apiVersion: ": "needs a cluster or the image; test_image.py has stand-ins",
    r"gpureel doctor --verify": "needs a card and its vendor's tool, as in test_verify.py",
    r"gpureel serve": "takes a fixed port and never ends; test_serve.py runs it on a free one",
    r"gpureel calibrate|import sys, time, torch": "needs a GPU; test_calibrate.py simulates one",
    r"import re\nimport wandb": "needs wandb, which Debian lacks",
    r".*\| jq ": "needs jq",
    r".* (before|after)\.reel": "needs a GPU, or the walk-through's recordings, as in its own test",
}

# What an example takes for granted, besides the files and stopped runs of the stage.
PREAMBLES = {f"{verb} --help": "gpureel start train" for verb in ("pause", "resume", "mark", "set")}
PREAMBLES |= {"stop --help": "gpureel start night",
              **dict.fromkeys(["report --help", "docs/rolling.md"],
                              "gpureel start host --whole-host --keep 1h"),
              "rm --help": "gpureel start night; gpureel stop night"}

TRAIN = f"""#!/usr/bin/env python3
import ctypes, os
import gpureel
with gpureel.recording(), gpureel.range("step"):
    gpureel.count("tokens", 1)
    if "CUDA_INJECTION64_PATH" in os.environ:
        cuda = ctypes.CDLL("{BUILD}/tests/cuda_tracing/libcupti.so")
        cuda.cuInit(0), cuda.cudaLaunchKernel(b"trial"), cuda.cuCtxSynchronize()
"""


def is_run(text):
    return not any(re.match(pattern, text) for pattern in NOT_RUN)


def commands(block):
    return block.replace("\\\n", "").splitlines()


@functools.cache
def training(name, run, host="here"):
    """The reel of a job that is long enough for any window in the manual."""
    seconds = 2 * 3600
    reel = MadeReel(name, run, host=host)
    reel.signal("power", ticks(0, seconds, 10), lambda _: 300, interval_ns=10**10)
    reel.ranges([("step", start, start + 9) for start in range(0, seconds, 10)])
    reel.numbers("counts", [("tokens", start + 1, 64) for start in range(0, seconds, 10)])
    return reel.stop(seconds)


class Stage:
    """A user's checkout, with gpureel installed and the things that the manual's examples name."""

    def __init__(self, daemon, folder, prefix):
        self.daemon, self.folder, self.prefix = daemon, folder, prefix
        folder.mkdir()
        (folder / "build").symlink_to(BUILD)
        (folder / "libclient").symlink_to(ROOT / "libclient")
        for name in ("train.py", "bench"):
            (folder / name).write_text(TRAIN)
            (folder / name).chmod(0o755)

        reels = {daemon.reel(name, run): training(name, run)
                 for name in ("train", "old", "new") for run in (1, 2)}
        reels |= {folder / f"{name}.reel": training(name, 1) for name in ("base", "train")}
        reels |= {folder / f"job-{job}/{host}.reel": training(f"job-{job}", 1, host)
                  for job in (4711, 4712) for host in ("a", "b")}
        for path, reel in reels.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            reel.write(path)

    def shell(self, script):
        env = self.daemon.env(
            HOME=self.folder, PATH=f"{self.prefix}/bin:/usr/bin:/bin", PYTHONDONTWRITEBYTECODE=1,
            PYTHONPATH=ROOT / "libclient/python", LD_LIBRARY_PATH=self.prefix / "lib",
            PKG_CONFIG_PATH=self.prefix / "lib/pkgconfig", CMAKE_PREFIX_PATH=self.prefix)
        with build_locked() if "cmake --install" in script else contextlib.nullcontext():
            result = subprocess.run(["bash", "-exo", "pipefail", "-c", script], cwd=self.folder,
                                    env=env, stdin=subprocess.DEVNULL, capture_output=True,
                                    text=True, timeout=PATIENCE_S)
        said = result.stderr + result.stdout
        assert result.returncode == 0 and not re.search("Warning:|ERROR:", said), said[:4000]

    def run_sh(self, text):
        script = "\n".join(filter(is_run, commands(text)))
        self.shell(script.replace("/usr/lib/gpureel/", f"{self.prefix}/lib/gpureel/"))

    def run_c(self, text):
        (self.folder / "app.c").write_text(text)
        self.shell("cc -Wall -Wextra -Werror app.c $(pkg-config --cflags --libs gpureel); ./a.out")

    def run_cmake(self, text):
        (self.folder / "CMakeLists.txt").write_text(text)
        self.shell("cmake -G Ninja -B out; cmake --build out; out/app")

    def run_python(self, text):
        (self.folder / "app.py").write_text(text)
        self.shell(f"{sys.executable} -Werror app.py train.reel")

    def run_sql(self, text):
        self.shell("gpureel export train --force -o asked.sqlite")
        with contextlib.closing(sqlite3.connect(self.folder / "asked.sqlite")) as database:
            database.executescript(text)

    def run_promql(self, text):
        rules = {"groups": [{"name": "manual", "rules": [{"record": "example", "expr": text}]}]}
        (self.folder / "rules.yml").write_text(json.dumps(rules))
        self.shell("promtool check rules rules.yml")

    def run_ini(self, text):
        (self.folder / "gpureeld.conf").write_text(text)
        self.shell("gpureeld --check-config --config gpureeld.conf")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    path = tmp_path_factory.mktemp("prefix")
    with build_locked():
        subprocess.check_call(["cmake", "--install", BUILD, "--prefix", path],
                              stdout=subprocess.DEVNULL)
    yield path
    shutil.rmtree(path)


@pytest.mark.parametrize("page", manual.sources())
def test_the_examples_run(daemon, folder, prefix, page):
    stage = Stage(daemon, folder / "checkout", prefix)
    stage.shell(PREAMBLES.get(page, ""))
    for language, text in manual.examples(page):
        if language == "sh" or (language != "text" and is_run(text)):
            run = getattr(stage, f"run_{language}", None)
            assert run, f"give this block a language that can be run here, or 'text':\n{text}"
            run(text)


def test_every_reason_not_to_run_is_still_needed():
    texts = [part for page in manual.sources() for language, text in manual.examples(page)
             for part in (commands(text) if language == "sh" else [text])]
    assert [pattern for pattern in NOT_RUN if not any(re.match(pattern, t) for t in texts)] == []


@pytest.mark.parametrize("page", ["README.md", "docs/explain.md"])
def test_the_quoted_diagnosis_is_what_explain_prints(page):
    [quoted] = [text for _, text in manual.examples(page) if text.startswith("Steady for ")]
    reel = ROOT / "tests/system/data/jobs/slow_loader.reel"
    assert quoted in manual.output(GPUREEL, "explain", reel)


def test_the_walk_through_quotes_what_its_commands_print(folder):
    shutil.copytree(ROOT / "tests/system/data/walkthrough", folder, dirs_exist_ok=True)
    result = None
    for language, text in manual.examples("docs/walkthrough.md"):
        if language == "text":
            pattern = re.escape(text).replace(re.escape("…\n"), r"(.*\n)+")
            assert re.fullmatch(pattern, result.stdout), result.stdout
        elif " -- " not in text:
            result = subprocess.run([GPUREEL, *shlex.split(text)[1:]], cwd=folder, text=True,
                                    stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
            assert result.returncode == (3 if "--fail-if" in text else 0), result.stdout


def test_the_commands_in_prose_have_real_verbs_and_options():
    helps = {verb: manual.help_text(verb) for verb in manual.verbs()}
    mentioned = [(page.name, verb, option) for page in manual.PAGES
                 for verb, rest in re.findall(r"`gpureel\s([a-z]+)([^`]*)`", manual.prose(page))
                 for option in ["--help", *re.findall(r"--[a-z][-a-z]*", rest.split(" -- ")[0])]]
    assert ("doctor.md", "doctor", "--json") in mentioned
    assert [(page, verb, option) for page, verb, option in mentioned
            if f"{option} " not in helps.get(verb, "")] == []


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    links = [(page, *target.partition("#")[::2]) for page in manual.PAGES
             for target in re.findall(r"\]\((?!https?:)(.*?)\)", manual.prose(page))]
    broken = []
    for page, name, anchor in links:
        path = page.parent / name if name else page
        if not path.exists() or (anchor and anchor not in manual.anchors(path)):
            broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []
    readme, *others = manual.PAGES
    assert {ROOT / name for page, name, _ in links if page == readme} >= set(others)
