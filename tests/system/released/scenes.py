"""What the real programs do while a release's reels and conversation are recorded."""
import json
import os
import subprocess

from application import Application
from from_docs import Connection, Reel
from harness import GPUREEL, ROOT, now_ns, program, wait_for
from launching import ENVIRONMENTS
from python_scripts import LIBRARY, PACKAGE
from recorded import await_samples

NEWS = {"run", "gpu", "metric", "process", "name", "state", "sample", "open", "range", "kernel",
        "copy", "call", "value", "count", "mark", "event", "gap", "dropped"}

LAUNCHES = "push=batch trial=3 copy fail worker=load autograd= finish pop warm=2 finish"

PYTHON_JOB = """
import fake_gpus, gpureel
stream = fake_gpus.install("cuda").current_stream()
fake_gpus.started.add(0)
gpureel.resume()
for weight in 1, 2, 3:
    with gpureel.range("request", weight=weight), gpureel.range("kernel", gpu=True):
        stream.work(0.1)
        stream.finish()
"""
SAMPLED_JOB = "import time\ndef nap(): time.sleep(0.3)\nnap()"

PROFILE = {"name": "A card", "driver": "1.0", "metric": "power", "source": "power",
           "period_ns": 20_000_000, "window_ns": 20_000_000, "lag_ns": 10_000_000, "smoothing": 0.2}


def launch(daemon, session, *options, then=""):
    """Names the program without its folder, which a reel would keep."""
    path = f"{program('launcher-cuda').parent}:{os.environ['PATH']}"
    daemon.ctl("run", "--session", session, "--trace", "cuda,calls", *options, "--",
               "launcher-cuda", *LAUNCHES.split(), *then.split(),
               env=ENVIRONMENTS["cuda"] | {"PATH": path})


def pythonic(daemon):
    """Records python@1, which has weights and spans, and the stacks of a second program. Those
    name no file of this machine."""
    env = {"PYTHONPATH": f"{PACKAGE}:{ROOT}/tests/system/libclient", "GPUREEL_LIBRARY": LIBRARY}
    daemon.ctl("start", "python", "--start-paused", "--gpus", "0", "--metrics", "power,busy")
    for options, source in ([], PYTHON_JOB), (["--trace", "python"], SAMPLED_JOB):
        daemon.ctl("run", "--session", "python", "--join", *options, "--", "/usr/bin/python3",
                   "-Bc", source, env=env)
    daemon.ctl("stop", "python")


def rolling(daemon, faults, copy):
    """Records a run that has dropped its start, and has an incident, a warning, a refusal and a
    CPU with a gap. It is exported to `copy` while it is live."""
    daemon.reel("rolled").parent.mkdir(parents=True, exist_ok=True)
    (daemon.reel("rolled").parent / "sensors").write_text("damaged")
    faults.set("cpu 0")
    daemon.ctl("start", "rolled", "--keep", "2s", "--gpus", "0")
    app = Application(daemon, stderr=subprocess.DEVNULL)
    assert app.ask("open", "rolled", 0, "9", None, 0).result < 0
    app.join("rolled").push("epoch")
    wait_for(lambda: Reel.of_live_run(daemon, "rolled").records[0].get("dropped_ns"), "it to roll")

    faults.set("cpu 0", "sentinel 0 temperature", f"event 0 {now_ns()} 79")
    wait_for(lambda: Reel.of_live_run(daemon, "rolled").of("device_gap"), "the CPU's gap")
    wait_for(lambda: "rolled-incident@1" in daemon.states(), "the incident")
    daemon.ctl("export", "rolled", "-o", copy)
    app.finish()
    daemon.ctl("stop", "rolled")
    faults.set()


def calibrate(daemon):
    """Gives the file in which the daemon keeps the profile."""
    with Connection(daemon.socket) as client:
        client.ok(type="calibrate", profile=PROFILE)
    return daemon.reel("any").parent / "sensors"


def annotate(app, between=lambda: None):
    """Every call of the library. It leaves two ranges open."""
    app.push("epoch")
    app.begin("prefetch")
    for step in range(3):
        overlap = app.begin("sync").result
        app.push("step")
        app.push('größe "<&>"')
        between()
        app.pop()
        app.end(overlap)
        app.value("loss", 2.5 - step / 4)
        app.count("tokens", 1024)
        app.pop()
    app.value("loss", "nan")
    app.pause()
    app.ranges("unseen", 2)
    app.mark("a mark that fills more than one slot")
    app.resume()


def eventful(daemon, faults):
    """Records eventful@1, in which everything happens. Gives what `follow` told of it, and what
    the verbs printed meanwhile."""
    app = Application(daemon)
    printed = {"start": daemon.json("start", "eventful", "--label", "team=vision", "--interval",
                                    "200ms", "--counter-interval", "100ms", "--until-pid",
                                    app.process.pid)}
    told = daemon.folder / "follow"
    with told.open("w") as output:
        follower = daemon.spawn(GPUREEL, "follow", "--json", "eventful", stdout=output)

    def news():
        return [json.loads(line) for line in told.read_text().split("\n")[:-1]]

    wait_for(news, "follow to begin")
    app.join("eventful")
    usage = [f"process 0 {app.process.pid} 1e9 0.5", "process 1 1 2e9 0.25"]
    faults.set(*usage, f"event 0 {now_ns()} 79")
    annotate(app, lambda: await_samples(daemon, "eventful", "busy"))
    launch(daemon, "eventful", "--join", then="hold trial=1")  # that kernel is dropped
    printed["top"] = wait_for(lambda: (top := daemon.json("top"))["processes"] and top)
    printed["list"] = daemon.json("list")
    wait_for(lambda: Reel.of_live_run(daemon, "eventful").of("shared"), "a shared GPU")

    faults.set(*usage, "vanish 1")
    for verb, *arguments in (["pause"], ["mark", "from outside"], ["resume"],
                             ["set", "--label", "stage=late"]):
        printed[verb] = daemon.json(verb, "eventful", *arguments)
    wait_for(lambda: {line["type"] for line in news()} >= NEWS, "every kind of news")
    printed["stop"] = daemon.json("stop", "eventful")
    app.finish()
    assert follower.wait() == 0
    faults.set()
    return printed | {f"follow {line['type']}": line for line in news()}


def talkative(daemon):
    """Makes every request, and meets most errors. Leaves the runs in TALKED."""
    for verb in (["gpus"], ["metrics", "--sets"], ["top"], ["list"]):
        daemon.json(*verb)
    daemon.ctl("start", "held", "--gpus", "0", "--metrics", "power,busy", "--interval", "50ms",
               "--label", "team=vision")
    app = Application(daemon).join("held", gpus="1")
    annotate(app)
    app.close()
    app.open("own", paused=True, metrics="power", interval_ns=10**9)
    app.mark("while paused")
    app.finish()

    for request in (["pause"], ["mark", "from outside"], ["resume"], ["set", "--label", "team="]):
        daemon.ctl(request[0], "held", *request[1:])
    with Connection(daemon.socket) as client:  # the sizes that `follow` asks for would not recur
        client.ok(type="watch", name="held", size=1)
        client.ask(type="no-such-request")
    for refused in (["start", "held"], ["start", "other", "--gpus", "9"], ["pause", "absent"]):
        assert daemon.ctl(*refused, status=None).returncode != 0
    daemon.ctl("stop", "held")
    daemon.ctl("resume", "held", status=1)

    launch(daemon, "traced")
    daemon.ctl("start", "counted", "--locked", "--start-paused", "--counter-set", "memory")
    daemon.ctl("stop", "counted")
    daemon.ctl("rm", "counted")
    daemon.ctl("list")


TALKED = ("held@1", "own@1", "traced@1")
