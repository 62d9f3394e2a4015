"""One report, or one side of a comparison, over the reels of many hosts."""
import json
import re
import shutil

from pytest import approx

from made_reel import START_UNIX, MadeReel, at, by_name, gpureel, report, ticks


def host_reel(host, late_s=0, watts=100, step_s=1.0, **header):
    """Ten seconds from `late_s` on, with two steps. Only the wall clock relates two hosts."""
    reel = MadeReel(host=host, start_unix_ns=START_UNIX + late_s * 10**9, **header)
    reel.signal("power", ticks(-0.2, 10.2), lambda _: watts)
    reel.signal("busy", ticks(-0.2, 10.2), lambda _: watts / 1000)
    reel.ranges([("step", 1, 1 + step_s), ("step", 5, 5 + step_s)])
    return reel.add("mark", time=at(1), text=f"{host} begins").stop(10)


def job(folder, slow="b", slow_s=1.5):
    folder.mkdir()
    for number, host in enumerate("abcd"):
        reel = host_reel(host, 2 * number, 100 * (number + 1),
                         slow_s if host == slow else 1 + number / 100)
        if host == "a":
            reel.ranges([("save", 8, 9)])
        reel.write(folder / f"{host}.reel")
    (folder / "notes.txt").write_text("no reel")
    return folder


def test_a_job_has_totals_figures_by_host_and_a_slowest_host(folder):
    found = report(job(folder / "job"))
    assert (found["recorded_s"], found["energy_j"]) == approx((16, 10000))
    assert [run["offset_s"] for run in found["runs"]] == [0, 2, 4, 6]
    assert by_name(found["hosts"])["c"] == {
        "name": "c", "gpu_count": 1, "recorded_s": approx(10), "energy_j": approx(3000),
        "energy_error_j": approx(30, rel=0.1), "energy_complete": True, "busy": approx(0.3),
        "idle_s": 0, "idle_source": "busy", "runs": ["c/made@1"], "cpu_energy_j": None,
        "cpu_energy_error_j": None, "cpu_energy_complete": False}
    step, save = (by_name(found["ranges"])[name] for name in ("step", "save"))
    assert (step["slowest_host"], step["count"], save["slowest_host"]) == ("b", 8, None)
    assert (step["slowest_host_mean_s"], step["other_hosts_mean_s"]) == approx((1.5, 1.02))

    text = gpureel("report", folder / "job").stdout
    for pattern in (r"^Hosts +4; b takes 1.50 s for step, and the others 1.02 s$",
                    r"^step .* b \+47.1%$", r"^HOST .*\nb +1 +10.0 s +2.00 kJ +200 W .* 1 range$",
                    r"d/made@1 7.00 s +d begins$"):
        assert re.search(pattern, text, re.MULTILINE), text


def test_long_host_names_that_differ_only_at_their_end_are_told_apart(folder):
    quick, slow = ("gke-training-cluster-h100-pool-".ljust(63, "0") + last for last in "12")
    host_reel(quick).write(folder / "quick.reel")
    host_reel(slow, step_s=2).write(folder / "slow.reel")
    text = gpureel("report", folder).stdout
    for pattern in (rf"^step .* {slow} \+100.0%$", rf"^{slow} gpu-0 ", rf"^{quick} gpu-0 "):
        assert re.search(pattern, text, re.MULTILINE), text


def test_a_reel_counts_once_in_whatever_order_and_under_whatever_name(folder):
    reels = sorted(job(folder / "job").glob("*.reel"))
    copy = shutil.copy(reels[1], folder / "copy.reel")
    assert report(copy, *reversed(reels), folder / "job") == report(*reels)


def test_a_window_is_the_same_wall_clock_time_on_every_host(folder):
    found = report(job(folder / "job"), "--from", "3s", "--to", "5500ms")
    assert [host["energy_j"] for host in found["hosts"]] == [
        approx(250), approx(500), approx(450), None]
    assert found["recorded_s"] == approx(2.5)
    assert [mark["text"] for mark in found["marks"]] == ["b begins", "c begins"]
    rows = gpureel("export", folder / "job", "--format=csv", "--from=3s", "--to=4s").stdout
    times = [int(row.split(",")[1]) - START_UNIX for row in rows.splitlines()[1:]]
    assert 3e9 <= min(times) and max(times) <= 4e9


def test_a_later_job_has_its_own_start_and_a_hosts_runs_add_up(folder):
    reels = [host_reel("a"), host_reel("b", 1, step_s=1.2), host_reel("a", 100, step_s=2, run=2)]
    paths = [reel.write(folder / f"{number}.reel") for number, reel in enumerate(reels)]
    assert [run["recorded_s"] for run in report(*paths, "--to", "3s")["runs"]] == approx([3, 2, 3])
    (step,) = report(*paths)["ranges"]
    assert (step["slowest_host"], step["slowest_host_mean_s"]) == ("a", approx(1.5))


def test_two_jobs_are_compared_by_their_folders(folder):
    sides = job(folder / "old"), job(folder / "new", slow="d", slow_s=3)
    found = json.loads(gpureel("compare", "--json", *sides, "--fail-if",
                               "range:step.slowest_host_mean_s>+50%", status=3).stdout)
    assert by_name(found["ranges"])["step"]["slowest_host"] == {"before": "b", "after": "d"}
    assert [host["energy_j"]["after"] for host in found["hosts"]] == approx([1e3, 2e3, 3e3, 4e3])
    text = gpureel("compare", *sides, "--fail-if", "host:c.energy_j>+1%").stdout
    assert re.search(r"^step +b \+47.1% +d \+197.0%$", text, re.MULTILINE), text


def test_hosts_in_step_are_no_more_evidence_than_one(folder):
    def noise(hosts):
        for host in range(hosts):
            reel = MadeReel(host=f"node{host}").ranges([("step", i, i + 0.1 * (1 + i % 2))
                                                        for i in range(16)])
            reel.stop(20).write(folder / f"{host}.reel")
        (step,) = json.loads(gpureel("compare", "--json", folder, folder).stdout)["ranges"]
        return step["mean_s"]["noise"]

    assert noise(1) == approx(noise(16)) and noise(16) > 0.01


def test_a_hosts_name_stays_text_and_an_empty_folder_is_named(folder):
    assert "no .reel file" in gpureel("report", folder, status=1).stderr
    host_reel("\x1b[2J\n" + "é" * 40, step_s=2).write(folder / "a.reel")
    host_reel("b").write(folder / "b.reel")
    for words in (("report", folder), ("compare", folder, folder)):
        assert all(line.isprintable() for line in gpureel(*words).stdout.split("\n"))
