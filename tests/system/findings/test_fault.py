"""The finding `fault`: on made-up reels, and live on simulated GPUs."""
import pytest
from pytest import approx

from harness import now_ns, wait_for
from made_reel import START_UNIX, MadeReel, at, gpureel, report, ticks

TOTALS = {"errors.corrected", "errors.uncorrected", "pcie.replays", "link.errors"}


def job(busy=lambda _: 0.9, read_until=120, **header):
    reel = MadeReel(**header)
    reel.signal("busy", ticks(0, read_until, 0.5), busy, interval_ns=5 * 10**8)
    return reel.stop(120)


def health(reel, metric, values, times=ticks(0, 120, 5)):
    return reel.signal(metric, times, values, unit="", decimals=0, interval_ns=5 * 10**9,
                       kind="accumulator" if metric in TOTALS else "level")


def xid(reel, time, code):
    return reel.add("event", time=at(time), gpu="gpu-0", name="xid", code=code, text="as recorded")


def lose(reel, start, reason="the GPU has fallen off the bus; reset it or reboot"):
    return reel.add("gap", start=at(start), end=at(120), gpu="gpu-0", reason=reason)


def step(time, before, after):
    return lambda now: after if now >= time else before


def faults_of(found):
    return [finding for finding in found["findings"] if finding["kind"] == "fault"]


def verdicts(found):
    return [(fault["severity"], fault["evidence"]["cause"]) for fault in faults_of(found)]


@pytest.mark.parametrize("metric, values, severity", [
    ("errors.uncorrected", step(50, 3, 4), "critical"),
    ("errors.uncorrected", lambda _: 3, None),
    ("errors.uncorrected", step(50, 3, 0), None),
    ("errors.corrected", lambda time: 1000 + time // 10, None),
    ("errors.corrected", lambda time: 10 * time, "warning"),
    ("pcie.replays", lambda time: time // 3, None),
    ("pcie.replays", step(50, 0, 40), "warning"),
    ("link.errors", step(50, 9, 10), "warning"),
    ("link.active", step(50, 18, 17), "critical"),
    ("link.active", step(50, 0, 18), None),
    ("remap.rows", step(50, 2, 3), "warning"),
    ("remap.rows", lambda _: 2, None),
    ("remap.pending", step(50, 0, 1), "warning"),
    ("remap.failed", step(50, 0, 1), "critical"),
    ("remap.failed", lambda _: 1, None),
    ("reset.needed", step(50, 0, 1), "critical"),
])
def test_only_a_change_for_the_worse_is_a_fault(judge, metric, values, severity):
    found = judge(health(job(), metric, values))
    assert verdicts(found) == ([(severity, metric)] if severity else [])
    assert "fault" not in found["lacks"]


def test_errors_count_in_the_run_and_the_window_that_had_them(judge):
    reel = health(job(), "errors.uncorrected", [1, 3, *[3] * 9, *[4] * 15],
                  times=[-4, 0.001, *ticks(5, 120, 5)])
    found = judge(reel)
    assert found["gpus"][0]["errors"] == {"errors.uncorrected": 1}
    assert faults_of(found)[0]["text"] == "GPU gpu-0 on here: 1 uncorrected memory error at 50.0 s."
    assert not faults_of(judge(reel, "--to", "40s")) and not faults_of(judge(reel, "--from", "51s"))
    assert faults_of(judge(reel, "--from", "40s", "--to", "55s"))
    assert faults_of(judge(health(job(), "errors.uncorrected", [0, 1], times=[-0.2, 0.05])))


@pytest.mark.parametrize("metric, best", [("pcie.width", 16), ("pcie.generation", 5)])
@pytest.mark.parametrize("busy, slow, loaded_s", [
    (lambda _: 0.9, lambda _: True, 120),
    (lambda _: 0.9, step(60, False, True), 60),
    (lambda _: 0, lambda _: True, None),
    (step(60, 0, 0.9), step(60, True, False), None),
    (lambda time: 1 <= time % 5 <= 4, lambda _: True, None),
], ids=["always", "later", "idle", "idle at first", "read only between bursts"])
def test_a_link_is_judged_under_load(judge, metric, best, busy, slow, loaded_s):
    reel = health(job(busy), metric, lambda time: 1 if slow(time) else best)
    found = faults_of(judge(health(reel, f"{metric}.max", lambda _: best)))
    assert len(found) == bool(loaded_s)
    for fault in found:
        assert fault["severity"] == "warning" and f"1 of {best} for " in fault["text"]
        assert fault["evidence"]["time_s"] == approx(120 - loaded_s)


def test_a_short_run_is_judged_by_the_readings_at_its_start_and_stop(judge):
    reel = MadeReel().signal("busy", ticks(-0.1, 2.9), lambda _: 0.9).stop(3)
    for metric, value in ("pcie.width", 8), ("pcie.width.max", 16):
        health(reel, metric, [value] * 2, times=[-0.001, 3.001])
    assert verdicts(judge(reel)) == [("warning", "pcie.width")]


@pytest.mark.parametrize("code, severity", [
    (13, None), (31, None), (43, None), (45, None), (63, "warning"), (94, "warning"),
    (999, "warning"), (48, "critical"), (64, "critical"), (74, "critical"), (79, "critical"),
    (95, "critical"), (119, "critical"), (120, "critical"), (140, "critical")])
def test_an_xid_is_judged_by_its_code(judge, code, severity):
    found = judge(xid(job(), 30, code))
    assert verdicts(found) == ([(severity, "xid")] if severity else [])
    assert found["events"][0]["severity"] == (severity or ("info" if code == 45 else "program"))
    assert ("fault" in found["lacks"]) == (not severity)


def test_a_flood_of_clean_up_hides_no_cause(tmp_path):
    reel = job()
    for number in range(3000):
        xid(reel, 10 + number / 100, 45)
    path = reel.write(tmp_path / "calm.reel")
    assert not faults_of(report(path)) and "harmless" in gpureel("report", path).stdout
    path = lose(xid(xid(reel, 30.001, 79), 31, 79), 29.9).write(tmp_path / "lost.reel")
    (fault,) = faults_of(report(path))
    assert fault["text"] == ("GPU gpu-0 on here: the GPU has fallen off the bus (XID 79) at 30.0 s;"
                             " it was lost at 29.9 s.")
    assert "the gravest xid 79" in gpureel("report", path).stdout


@pytest.mark.parametrize("start, reason, severity", [
    (50, "the GPU has fallen off the bus; reset it or reboot", "critical"),
    (50, "the GPU needs a reset; run: nvidia-smi --gpu-reset", "critical"),
    (50, "the GPU has hung, was reset or was removed; see dmesg", "critical"),
    (50, "the driver no longer lists this GPU", "critical"),
    (50, "the GPU is no longer listed by its driver; look for the cause in dmesg", "critical"),
    (50, "the daemon was not running", None),
])
def test_a_loss_is_known_by_the_reasons_of_release_0_1_0(judge, start, reason, severity):
    assert verdicts(judge(lose(job(), start, reason))) == ([(severity, "lost")] if severity else [])


def test_a_gpu_that_was_lost_before_is_only_a_warning(judge):
    reel = lose(job(read_until=50), 50)
    assert verdicts(judge(reel)) == [("critical", "lost")]
    assert verdicts(judge(reel, "--from", "60s")) == [("warning", "lost")]


def test_of_many_hosts_the_gravest_and_earliest_is_named_first(tmp_path):
    reels = {f"node{number}": job(host=f"node{number}", boot=str(number)) for number in range(5)}
    xid(reels["node0"], 10, 63)
    xid(reels["node1"], 60, 74)
    xid(reels["node2"], 41, 31)
    health(reels["node3"], "errors.uncorrected", step(40, 0, 2))
    for host, reel in reels.items():
        reel.write(tmp_path / f"{host}.reel")
    found = faults_of(report(tmp_path))
    assert [(fault["evidence"]["host"], fault["gpu"]) for fault in found] == [
        ("node3", "gpu-0"), ("node1", "gpu-0"), ("node0", "gpu-0")]
    assert "GPU gpu-0 on node3: 2 uncorrected" in gpureel("explain", tmp_path).stdout


def test_sessions_that_had_a_gpu_at_once_count_its_errors_once(tmp_path):
    for name in "first", "second":
        reel = job(name=name, boot="same", start_unix_ns=START_UNIX + 1000 * len(name))
        health(xid(reel, 49, 48), "errors.uncorrected", step(50, 0, 2)).write(
            tmp_path / f"{name}.reel")
    found = report(tmp_path)
    assert found["gpus"][0]["errors"] == {"errors.uncorrected": 2}
    assert [fault["text"].count("XID 48") for fault in faults_of(found)] == [1]


def test_a_live_run_has_its_own_faults_and_no_earlier_ones(make_daemon, faults):
    lines = ["set 0 errors.uncorrected 1", "set 0 busy 1", "set 1 busy 1"]
    faults.set(*lines)
    daemon = make_daemon(simulate=3, env=faults.env).start()
    daemon.ctl("start", "earlier")
    wait_for(lambda: daemon.report("earlier")["gpus"][0]["errors"])
    lines += ["set 0 errors.uncorrected 2", f"event 0 {now_ns()} 48"]
    faults.set(*lines)
    wait_for(lambda: all(words in daemon.ctl("explain", "earlier").stdout
                         for words in ("1 uncorrected", "XID 48")))

    daemon.ctl("start", "job")
    faults.set(*lines, f"event 0 {now_ns()} 31", "set 1 pcie.width 4", "vanish 2")
    wait_for(lambda: len(faults_of(daemon.report("job"))) == 2)
    found = daemon.report("job")
    assert [(fault["gpu"], fault["evidence"]["cause"]) for fault in faults_of(found)] == [
        ("sim-2", "lost"), ("sim-1", "pcie.width")]
    assert found["gpus"][0]["errors"]["errors.uncorrected"] == 0


def test_a_report_on_sound_gpus_says_nothing_of_health(daemon):
    daemon.ctl("run", "--session", "job", "--", "true")
    text = daemon.ctl("report", "job").stdout
    assert not any(word in text for word in ("rrors", "remap", "reset", "pcie.width", "Driver"))
    assert not faults_of(daemon.report("job"))
