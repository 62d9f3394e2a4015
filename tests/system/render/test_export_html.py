"""export, as html: the data in the page, and the page in a browser."""
import contextlib
import json
import math
import re

import pytest
from pytest import approx

from browser import Browser
from counted_kernels import FP32, repeating
from eventful import AWKWARD_NAMES, WINDOW, awkward, counted, eventful
from harness import wait_for
from made_reel import MadeReel, at, column, gpureel, report, ticks, varint

PEAK_AT_S, DIP_AT_S = 250, 250.001
POWER_PLOT = "canvas[aria-label^=power]"


def in_browser(test):
    """All such tests go to one worker, so that they share one browser."""
    return pytest.mark.browser(pytest.mark.xdist_group("browser")(test))


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    return tmp_path_factory.mktemp("pages")


@pytest.fixture(scope="module")
def shared_browser(pages):
    with contextlib.closing(Browser(pages)) as browser:
        yield browser.start()


@pytest.fixture
def show(shared_browser, pages):
    """Exports a reel and opens the page, which must not complain or use the network."""
    def show(reel, *args):
        page = pages / f"{reel.header['id']}.html"
        gpureel("export", reel.write(pages / "shown.reel"), *args, "-o", page)
        shared_browser.open(page.name)
        return shared_browser
    yield show
    assert not shared_browser.complaints()


def data_in(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page, re.DOTALL)[1])


def data_of(*args):
    return data_in(gpureel("export", *args, "--format", "html").stdout)


def lines_of(data, name, gpu="gpu-0"):
    """Each unbroken line as its (time, value) points."""
    (row,) = (row for row in data["drawing"]["rows"] if (row["name"], row["gpu"]) == (name, gpu))
    lines, time, numbers = [[]], 0, iter(row["points"])
    for step in numbers:
        if step is None:
            lines.append([])
        else:
            time += step
            lines[-1].append((time / 1e9, next(numbers)))
    return lines


def crowded():
    """Half a million readings a millisecond apart with one peak and one dip, a million steps of
    which one is slow, and more names than a table holds. Columns are coded here, for speed."""
    reel, half = MadeReel(), 500_000
    wobble = varint(2 * 1000) + varint(2 * 1000 - 1)
    spike = varint(2 * 800_000) + varint(2 * 895_000 - 1) + varint(2 * 95_000)
    series = reel.series("power", interval_ns=10**6)
    reel.add("samples", time=at(-0.001), series=column([series]), counts=column([half + 1]),
             steps=varint(2 * 1000) + b"\0" + varint(half - 1),
             values=varint(2 * 100_000) + wobble * 124_999 + b"\0\0" + spike + wobble * 124_999)

    reel.number_names(1, ["step"])
    ones, zeros = varint(2) + b"\0" + varint(half - 2), b"\0" + varint(half - 1)
    for start in (0, 251):
        reel.add("ranges", process=1, names=zeros, threads=ones, depths=ones,
                 ends=varint(2 * at(start + 0.0005)) + varint(2 * 500_000) * (half - 1),
                 durations=varint(2 * 400_000) + b"\0" + varint(half - 2))
    reel.ranges([("step", 250.5, 250.9)])
    reel.ranges([(f"file {i}", i / 5, i / 5 + (i + 1) / 1e5) for i in range(2100)], thread=2)
    return reel.stop(501)


@pytest.mark.parametrize("window", [(), WINDOW])
def test_the_page_holds_the_figures_of_the_report(folder, window):
    reels = eventful().write(folder / "a.reel"), eventful(2.5, host="far").write(folder / "b.reel")
    held, figures = data_of(*reels, *window)["report"], report(*reels, *window)
    for each in held, figures:
        each["ranges"].sort(key=lambda item: item["name"])
    assert held == figures


def test_a_live_run_gives_plots_that_agree_with_its_figures(daemon, folder):
    daemon.ctl("start", "live", "--counters")
    wait_for(lambda: "compute.throughput" in daemon.report("live")["gpus"][0]["metrics"])
    daemon.ctl("export", "live", "-o", folder / "live.html")
    data = data_in((folder / "live.html").read_text())
    gpu = data["report"]["gpus"][0]
    lines = lines_of(data, "compute.throughput", gpu["id"])
    values = [value for line in lines for _, value in line]
    assert data["report"]["simulated"] and data["report"]["runs"][0]["state"] == "recording"
    assert (min(values), max(values)) == approx(
        tuple(gpu["metrics"]["compute.throughput"][key] for key in ("min", "max")))


def test_lines_break_at_pauses_and_gaps(folder):
    data = data_of(eventful().write(folder / "a.reel"))
    before, after = lines_of(data, "power")
    assert before + after == [(i / 10, 100 + i) for i in (*range(44), *range(56, 100))]
    assert [(line[0][0], line[-1][0]) for line in lines_of(data, "power", "gpu-1")] == [
        (0, 1), (3, 4.3), (5.6, 6), (8, 9.9)]


def test_thinning_keeps_peaks_and_counts_every_range(folder):
    data = data_of(crowded().write(folder / "a.reel"))
    (line,) = lines_of(data, "power")
    assert 20_000 < len(line) < 400_000 and line == sorted(line)
    assert [point for point in line if point[1] not in (100, 101)] == [
        (PEAK_AT_S, 900), (DIP_AT_S, 5)]

    steps = next(row["blocks"] for row in data["drawing"]["rows"] if row["name"] == "thread 1")
    assert len(steps) < 400_000 and [block[1] for block in steps if block[1] > 10**8] == [4 * 10**8]
    (wanted, *files) = data["report"]["ranges"]
    assert sum(block[3] if block[3:] else 1 for block in steps) == wanted["count"] == 1_000_001
    assert sum(block[4] if block[3:] else block[1] for block in steps) / 1e9 == approx(
        wanted["total_s"])
    assert (files[0]["name"], len(files), data["lengths"]["ranges"]) == ("file 2099", 1999, 2101)


def in_view(browser):
    return [float(time) for time in re.findall(r"[\d.]+", browser.texts("#in-view")[0])]


def place_of(browser, selector, time):
    """Where a time lies on one of the timeline's canvases, and the canvas's top."""
    box, (start, end) = browser.box(selector), in_view(browser)
    left = box["left"] + browser.run("gutterWidth()")
    return left + (time - start) / (end - start) * (box["right"] - left), box["top"]


def pixels(browser, selector=POWER_PLOT):
    return browser.run(f"document.querySelector('{selector}').toDataURL()")


@in_browser
def test_the_page_words_its_figures_as_the_text_report_does(show, pages):
    browser = show(eventful(simulated=True))
    text = gpureel("report", pages / "shown.reel").stdout
    for figure in browser.texts(".tile strong")[:4]:
        assert figure.replace("≥ ", "") in text
    assert browser.texts(".notices b") == ["Simulated", "Own energy", "Gaps", "Not finite",
                                           "Driver"]

    cells = dict(zip(browser.texts("#ranges th"), browser.texts("#ranges tbody tr:first-child td")))
    (line,) = re.findall(rf"^ *{cells['Name']} .*", text, re.MULTILINE)
    for title in ("Count", "Time", "Mean", "P95", "Error", "Share", "Power", "Busy"):
        assert f" {cells[title]}" in line


@in_browser
def test_the_page_folds_a_frameworks_ranges_and_shortens_kernels(show):
    reel = MadeReel().ranges([("step", 1, 3), ("TSL:Module", 1.1, 2.9, 0), ("TSL:Op", 2, 2.5, 0)])
    browser = show(reel.kernels([("void ns::flash_fwd<float>(int)", 2, 2, 3)]).stop(4))
    assert browser.texts("#ranges td.text") == ["step", "–", "TSL:Module", "step"]
    browser.click("#ranges button", "Show the frameworks' own ranges")
    assert browser.texts("#ranges td.text")[4:] == ["TSL:Op", "step"]
    assert browser.texts("#kernels td.text") == ["flash_fwd", "attention"]
    assert browser.texts("#kernels-by-category td.text") == ["attention"]


@in_browser
def test_the_page_lists_ranges_by_rank(show):
    reel = MadeReel().ranges([("step", 1, 3)])
    next(each for each in reel.records if each["type"] == "process").update(rank=5, world_size=8)
    browser = show(reel.stop(4))
    assert browser.texts("#ranges-by-rank td") == ["step", "5", "1", *["2.00 s"] * 3]
    cells = dict(zip(browser.texts("#ranges th"), browser.texts("#ranges td")))
    assert (cells["Longest at"], cells["On rank"]) == ("1.000 s", "5")


@in_browser
def test_a_load_of_part_of_the_run_says_so(show):
    browser = show(MadeReel().signal("busy", ticks(0, 4), lambda _: 0.5).stop(10))
    assert browser.texts(".tile span")[-1] == (
        "its waits are too short for `busy` to time; known for only 40.0% of the time")


@in_browser
def test_the_timeline_zooms_pans_and_tells_what_is_under_the_pointer(show):
    browser = show(eventful())
    whole = pixels(browser)
    assert in_view(browser) == [0, 10] and browser.texts(".plot-title span")[0] == "70.0 W to 199 W"

    (x, top), (to_x, _) = place_of(browser, POWER_PLOT, 2.05), place_of(browser, POWER_PLOT, 2.95)
    browser.drag(x, to_x, top + 40)
    assert in_view(browser) == approx([2.05, 2.95], abs=0.02) and pixels(browser) != whole
    assert browser.texts(".plot-title span")[0] == "120 W to 130 W"
    x, top = place_of(browser, ".lanes canvas", 2.6)
    browser.hover(x, top + 3.5 * browser.run("LANE_HEIGHT"))
    assert browser.texts("#tip p")[:2] == ["backward", "750 ms at 2.250000 s"]
    assert browser.texts(".plot-title span")[0].strip() == "126 W"

    browser.drag(x, place_of(browser, ".lanes canvas", 2.1)[0], top + 5, modifiers=8)
    assert in_view(browser) == approx([2.55, 3.45], abs=0.03)
    browser.press("-")
    assert in_view(browser) == approx([2.1, 3.9], abs=0.05)
    browser.mouse("Wheel", x, top + 5, deltaX=0, deltaY=-40, modifiers=2)
    browser.hover(x, top + 5)
    assert in_view(browser)[1] - in_view(browser)[0] < 1.5
    browser.click("#timeline button", "All")
    assert in_view(browser) == [0, 10] and pixels(browser) == whole

    browser.click(".chips button", "pcie.rx")
    assert browser.texts(".plot-title b") == ["power", "busy", "loss", "pcie.rx"]
    browser.prefer("dark")
    assert pixels(browser) != whole
    browser.prefer("light")
    browser.click(".chips button", "gpu-1")
    assert browser.texts(".plot-title span")[:2] == ["70.0 W", "–"]


@in_browser
def test_tables_sort_by_value_and_lead_to_the_timeline(show):
    browser, names = show(eventful()), "#ranges td:first-child"
    browser.click("#ranges th button", "Mean")
    by_mean = ["job", "request", "step", "backward", "forward", "load", "blink"]
    assert browser.texts(names) == by_mean
    browser.click("#ranges th button", "Mean")
    assert browser.texts(names) == by_mean[::-1]
    browser.click("#ranges th button", "Name")
    assert browser.texts(names) == sorted(by_mean)
    for _ in range(2):
        browser.click("#ranges th button", "Energy")
        assert browser.texts(names)[-1] == "blink"  # it has no figure

    browser.click(names, "load")
    assert browser.texts("tr.chosen td:first-child") == ["load"]
    assert in_view(browser) == approx([0, 0.5], abs=0.01)


@in_browser
def test_the_roofline_says_what_bounds_each_range_and_kernel(show):
    browser = show(counted(traced=True))
    bounds = dict(zip(*(browser.texts(f"#roofline td:nth-child({place})") for place in (1, 3))))
    assert [bounds[name] for name in ("gemm", "do copy", "scan", "tiny")] == [
        "compute", "memory bandwidth", "neither peak", "too short to tell"]
    assert browser.texts("#kernels td:first-child") == ["copy", "gemm", "scan", "tiny"]

    # The axes span 0.01 to 10 across, and 100% to 1% down.
    box = browser.box("#roofline canvas")
    browser.hover(box["left"] + 56 + (box["width"] - 76) * (math.log10(0.9 / 0.2) + 2) / 3,
                  box["top"] + 24 + (box["height"] - 68) * -math.log10(0.9) / 2)
    assert browser.texts("#tip p")[1:] == [
        "Bound by: compute",
        "90.0% of peak compute, 20.0% of peak memory bandwidth, for 98.0 ms"]


@in_browser
def test_the_roofline_is_in_flops_and_bytes_where_counters_give_them(show):
    browser = show(repeating())
    assert sum(text.endswith("TFLOP/s if 16-bit") for text in browser.texts("#roofline td")) == 2

    # The axes span 0.1 to 10,000 FLOP/B across, and 1 PFLOP/s to 1 TFLOP/s down.
    box = browser.box("#roofline canvas")
    browser.hover(box["left"] + 92 + (box["width"] - 112) * (math.log10(45 / 0.3) + 1) / 5,
                  box["top"] + 24 + (box["height"] - 68) * math.log10(1000 / 45) / 3)
    name, _, speeds, _ = browser.texts("#tip p")
    assert name == FP32 and re.fullmatch(r"4[45].\d TFLOP/s and \d+ GB/s: 1\d\d\S* FLOP/B", speeds)


@in_browser
def test_hosts_share_one_timeline(show, folder):
    browser = show(eventful(), eventful(2.5, host="far").write(folder / "far.reel"))
    assert in_view(browser) == [0, 12.5]
    assert sorted(browser.texts("#hosts td:first-child")) == ["far", "here"]
    assert browser.texts("#marks-events-and-gaps td:first-child").count("mark") == 4
    x, top = place_of(browser, "canvas.axis", 5.5)
    browser.hover(x, top + 30)
    assert browser.texts("#tip p") == ["warm", "at 5.500000 s", "A mark of far made@1"]


@in_browser
def test_names_stay_text_and_the_policy_holds(show):
    browser = show(awkward())
    shown = [name.replace("\n", "\\n").replace("\x1b", "\\x1b").replace("\u2028", "\\u2028")
             for name in AWKWARD_NAMES]
    for table in ("ranges", "kernels"):
        assert sorted(browser.texts(f"#{table} td:first-child")) == sorted(shown)
    assert set(browser.texts(".stage + .chips button")) == set(shown)
    assert browser.run("[document.scripts.length, document.images.length]") == [2, 0]

    assert browser.run("fetch(document.URL).then(() => 'fetched', () => 'refused')") == "refused"
    assert browser.run("try { document.body.innerHTML = 'x' } catch { 'refused' }") == "refused"
    browser.open(browser.url.rsplit("/", 1)[1])


@in_browser
def test_a_page_of_a_million_ranges_opens_and_shows_the_peak(show):
    browser = show(crowded())
    assert browser.texts(".plot-title span") == ["5.00 W to 900 W"]
    assert "Thinned" in browser.texts("#timeline")[0]
    assert "101 more are only in" in browser.texts("#ranges")[0]
    browser.click("#ranges input")
    browser.call("Input.insertText", text="FILE 2077")
    assert browser.texts("#ranges td:first-child") == ["file 2077"]


@in_browser
def test_a_run_with_nothing_recorded_says_so(show):
    browser = show(MadeReel(paused=True).stop(0))
    assert "never resumed" in browser.texts(".notices")[0]
    assert browser.texts(".tile strong") == ["0 s", "–", "–", "–"]
