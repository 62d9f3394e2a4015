"""The HTML page, used in a browser."""
import base64
import contextlib
import math
import re
import subprocess
import uuid
from pathlib import Path

import pytest
from pytest import approx

from browser import SHIFT, Browser
from counted_kernels import FP32, repeating
from eventful import AWKWARD_NAMES, awkward, counted, crowded, eventful
from harness import wait_for
from made_job import with_ranks
from made_reel import MadeReel, at, gpureel, report, ticks

# All these tests go to one worker, so that they share one browser.
pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("browser")]

JOBS = Path(__file__).parents[1] / "data" / "jobs"
POWER_PLOT = "canvas[aria-label^=power]"
LANES = ".lanes canvas"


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
        page = pages / f"{uuid.uuid4()}.html"
        path = reel if isinstance(reel, Path) else reel.write(pages / "shown.reel")
        gpureel("export", path, *args, "-o", page)
        shared_browser.open(page.name)
        return shared_browser
    yield show
    assert not shared_browser.complaints()


def in_view(browser):
    return [float(time) for time in re.findall(r"[\d.]+", browser.texts("#in-view")[0])]


def place_of(browser, selector, time):
    """Where a time lies on one of the timeline's canvases, and the canvas's top."""
    box, (start, end) = browser.box(selector), in_view(browser)
    left = box["left"] + browser.run("gutterWidth()")
    return left + (time - start) / (end - start) * (box["right"] - left), box["top"]


def row_place(browser, row, time):
    """Where a time lies in one of the rows that the lanes show."""
    x, top = place_of(browser, LANES, time)
    return x, top + (row + 0.5) * browser.run("LANE_HEIGHT")


def tip_at(browser, x, y):
    browser.hover(x, y)
    return " | ".join(browser.texts("#tip:not([hidden]) p"))


def select(browser, start, end):
    (x, top), (to_x, _) = place_of(browser, POWER_PLOT, start), place_of(browser, POWER_PLOT, end)
    browser.drag(x, to_x, top + 40)


def marked(browser):
    text = browser.texts("#evidence .small")[0]
    return [float(time) for time in re.match(r"Marked: (\S+) s to (\S+) s", text).groups()]


def tips_down_the_lanes(browser, time):
    """What the pointer finds in each row that is scrolled into sight."""
    return [tip_at(browser, *row_place(browser, row, time)) for row in range(12)]


def stack(line, *library):
    return [("/job/train.py", "<module>", line, True),
            *(("/lib/library.py", function, 1, False) for function in library)]


def pixels(browser, selector=POWER_PLOT):
    return browser.run(f"document.querySelector('{selector}').toDataURL()")


def test_the_page_words_its_figures_as_the_text_report_does(show, pages):
    browser = show(eventful(simulated=True))
    text = gpureel("report", pages / "shown.reel").stdout
    for figure in browser.texts(".tile strong")[:4]:
        assert figure.replace("≥ ", "") in text
    assert browser.texts(".notices b") == ["Simulated", "Own energy", "Gaps", "Not finite",
                                           "Driver"]

    cells = dict(zip(browser.texts("#ranges th"), browser.texts("#ranges tbody tr:first-child td")))
    (line,) = re.findall(rf"^ *{cells['Name']} .*", text, re.MULTILINE)
    assert cells["Count"] == "1 (1 unfinished)" and " 1* " in line
    for title in ("Time", "Mean", "P95", "Error", "Share", "Power", "Busy"):
        assert f" {cells[title]}" in line


def test_the_page_folds_a_frameworks_ranges_and_shortens_kernels(show):
    reel = MadeReel().ranges([("step", 1, 3), ("TSL:Module", 1.1, 2.9, 0), ("TSL:Op", 2, 2.5, 0)])
    browser = show(reel.kernels([("void ns::flash_fwd<float>(int)", 2, 2, 3)]).stop(4))
    assert browser.texts("#ranges td.text") == ["step", "TSL:Module"]
    browser.click("#ranges button", "Show the frameworks' own ranges")
    assert browser.texts("#ranges td.text") == ["step", "TSL:Module", "TSL:Op"]
    assert browser.texts("#kernels td.text") == ["flash_fwd", "TSL:Op", "attention"]
    assert browser.texts("#kernels-by-category td.text") == ["attention"]


def test_the_page_lists_ranges_by_rank(show):
    reel = MadeReel().ranges([("step", 1, 3)])
    next(each for each in reel.records if each["type"] == "process").update(rank=5, world_size=8)
    browser = show(reel.stop(4))
    assert browser.texts("#ranges-by-rank td") == ["step", "5", "1", *["2.00 s"] * 3]
    cells = dict(zip(browser.texts("#ranges th"), browser.texts("#ranges td")))
    assert (cells["Longest at"], cells["On rank"]) == ("1.000 s", "5")


@pytest.mark.parametrize("metric, unit, value, figure, caption", [
    ("matrix.active", "1", 0.25, "25.0%", "of peak"),
    ("matrix.flops", "FLOP/s", 12e12, "12.0 TFLOP/s", "if the operands")])
def test_the_matrix_tile_keeps_its_figures_unit(show, metric, unit, value, figure, caption):
    reel = MadeReel().signal(metric, ticks(0, 4), lambda _: value, unit=unit)
    browser = show(reel.stop(4))
    assert browser.texts(".tile strong")[-1] == figure
    assert browser.texts(".tile span")[-1].startswith(caption)


def test_a_load_of_part_of_the_run_says_so(show):
    browser = show(MadeReel().signal("busy", ticks(0, 4), lambda _: 0.5).stop(10))
    assert browser.texts(".tile span")[-1] == (
        "its waits are too short for `busy` to time; known for only 40.0% of the time")


def test_the_timeline_zooms_pans_and_tells_what_is_under_the_pointer(show):
    browser = show(eventful())
    whole = pixels(browser)
    assert in_view(browser) == [0, 10] and browser.texts(".plot-title span")[0] == "70.0 W to 199 W"

    select(browser, 2.05, 2.95)
    assert in_view(browser) == approx([2.05, 2.95], abs=0.02) and pixels(browser) != whole
    assert browser.texts(".plot-title span")[0] == "121 W to 129 W"
    x, top = place_of(browser, ".lanes canvas", 2.6)
    browser.hover(x, top + 3.5 * browser.run("LANE_HEIGHT"))
    assert browser.texts("#tip p")[:2] == ["backward", "750 ms at 2.250000 s"]
    assert browser.texts(".plot-title span")[0].strip() == "126 W"

    browser.drag(x, place_of(browser, ".lanes canvas", 2.1)[0], top + 5, modifiers=SHIFT)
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


def test_tables_sort_by_value_and_lead_to_the_timeline(show):
    browser, names = show(eventful()), "#ranges td:first-child"
    browser.click("#ranges th button", "Mean")
    assert browser.texts(names) == "job step backward forward request load blink".split()
    browser.click("#ranges th button", "Mean")
    assert browser.texts(names) == "blink load request job step forward backward".split()
    browser.click("#ranges th button", "Name")
    assert browser.texts(names) == "blink job step backward forward load request".split()
    for _ in range(2):
        browser.click("#ranges th button", "Energy")
        assert browser.texts(names)[-1] == "blink"  # it has no figure

    browser.click(names, "load")
    assert browser.texts("tr.chosen td:first-child") == ["load"]
    assert in_view(browser) == approx([0, 0.4], abs=0.01)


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


def test_the_roofline_is_in_flops_and_bytes_where_counters_give_them(show):
    browser = show(repeating())
    assert sum(text.endswith("TFLOP/s if 16-bit") for text in browser.texts("#roofline td")) == 2

    # The axes span 0.1 to 10,000 FLOP/B across, and 1 PFLOP/s to 1 TFLOP/s down.
    box = browser.box("#roofline canvas")
    browser.hover(box["left"] + 92 + (box["width"] - 112) * (math.log10(45 / 0.3) + 1) / 5,
                  box["top"] + 24 + (box["height"] - 68) * math.log10(1000 / 45) / 3)
    name, _, speeds, _ = browser.texts("#tip p")
    assert name == FP32 and re.fullmatch(r"4[45].\d TFLOP/s and \d+ GB/s: 1\d\d\S* FLOP/B", speeds)


def test_hosts_share_one_timeline(show, folder):
    browser = show(eventful(), eventful(2.5, host="far").write(folder / "far.reel"))
    assert in_view(browser) == [0, 12.5]
    assert sorted(browser.texts("#hosts td:first-child")) == ["far", "here"]
    assert browser.texts("#marks-events-and-gaps td:first-child").count("mark") == 4
    x, top = place_of(browser, "canvas.axis", 5.5)
    browser.hover(x, top + 30)
    assert browser.texts("#tip p")[:3] == ["warm", "at 5.500000 s", "A mark of far made@1"]


def test_names_stay_text_and_the_policy_holds(show):
    browser = show(awkward())
    shown = [name.replace("\n", "\\n").replace("\x1b", "\\x1b").replace("\u2028", "\\u2028")
             for name in AWKWARD_NAMES]
    for table in ("ranges", "kernels"):
        assert sorted(browser.texts(f"#{table} td:first-child")) == sorted(shown)
    assert set(browser.texts(".plots button")) == set(shown)
    assert browser.run("[document.scripts.length, document.images.length]") == [2, 0]

    assert browser.run("fetch(document.URL).then(() => 'fetched', () => 'refused')") == "refused"
    assert browser.run("try { document.body.innerHTML = 'x' } catch { 'refused' }") == "refused"
    browser.open(browser.url.rsplit("/", 1)[1])


def test_a_page_of_a_million_ranges_opens_and_shows_the_peak(show):
    browser = show(crowded())
    assert browser.texts(".plot-title span") == [
        "5.00 W to 900 W · shaded: from the lowest to the highest reading"]
    assert "Thinned" in browser.texts("#timeline")[0]
    assert "101 more are only in" in browser.texts("#ranges")[0]
    browser.click("#ranges input")
    browser.call("Input.insertText", text="FILE 2077")
    assert browser.texts("#ranges td:first-child") == ["file 2077"]

    browser.click("#ranges td", "file 2077")
    assert browser.texts("#evidence .small") == ["Marked: 6m55.400000s to 6m55.420780s"]


def test_a_run_with_nothing_recorded_says_so(show):
    browser = show(MadeReel(paused=True).stop(0))
    assert "never resumed" in browser.texts(".notices")[0]
    assert browser.texts(".tile strong") == ["0 s", "–", "–", "–"]


def test_a_finding_leads_to_its_evidence_and_the_stack_of_that_time(show):
    browser = show(JOBS / "slow_loader.reel")
    finding = report(JOBS / "slow_loader.reel")["findings"][0]
    assert browser.run("document.querySelector('.finding').getBoundingClientRect().top") < 200
    browser.click(".finding")

    start, end = marked(browser)
    assert end - start == approx(finding["evidence"]["longest_wait_s"], abs=2e-6)
    assert in_view(browser)[0] < start < end < in_view(browser)[1] < start + 0.5
    assert browser.run("timeline.getBoundingClientRect().top") == approx(0, abs=1)
    assert finding["text"] in browser.texts("#evidence")[0]
    main, worker = browser.texts("#stacks p")[1:3]
    assert re.search(r"100% of it at slow_loader.py:26: wait .* ← __next__ .* ← <module> "
                     r"\(slow_loader.py:26\)$", main)
    assert "pt_data_worker" in worker and "__getitem__ (slow_loader.py:18)" in worker

    browser.run("history.back()")
    wait_for(lambda: browser.texts("#evidence") == [""] and in_view(browser)[0] == 0)


def test_a_moment_shorter_than_a_stack_sample_gets_the_line_of_the_time_around_it(show):
    reel = MadeReel().ranges([("blip", 1.005, 1.006)])
    browser = show(reel.stacks([(0.9, 1.0, stack(5)), (1.0, 1.01, stack(6)),
                                (1.01, 1.1, stack(5, "save"))], thread=4001).stop(2))
    browser.click("#ranges td", "blip")
    heading, line = browser.texts("#stacks p")
    assert "30 ms around the marked time" in heading
    assert "for 67% of it at train.py:5: save" in line


def test_a_hang_shows_every_rank_and_a_chosen_gpu_only_its_own(show):
    reel = MadeReel()
    for rank in range(4):
        gpu, process, is_idle = f"gpu-{rank}", rank + 1, rank == 2
        reel.signal("busy", ticks(0, 70), lambda time: time < 10 or not is_idle, gpu=gpu)
        reel.signal("power", ticks(0, 70), lambda time: 500 if time < 10 else 120, gpu=gpu)
        reel.signal("process.memory", [1, 70], [1, 1], gpu=gpu, pid=4000 + process)
        reel.ranges([("step", time, time + 0.1) for time in ticks(1, 9.9)], process)
        reel.open([("step", 10)], process)
        reel.stacks([(10, 70, stack(12 if is_idle else 14))], process, 4000 + process)
    browser = show(with_ranks(reel, 4).end_frame(70))

    def stacks():
        return [re.sub(r", for .* at (\S+): .*", r" \1", line)
                for line in browser.texts("#stacks p")[1:]]

    browser.click(".finding b", "hang")
    assert stacks() == ["rank 2 train.py:12", "rank 0, rank 1, rank 3 train.py:14"]
    browser.click(".gpus button", "gpu-1")
    assert stacks() == ["rank 2 train.py:12", "rank 1 train.py:14"]


def test_a_fault_opens_its_plot_and_its_own_runs_time(show, folder):
    reel = MadeReel().signal("power", ticks(0, 40), lambda _: 100)
    reel.signal("errors.uncorrected", ticks(0, 40, 5), lambda time: time >= 20, unit="",
                decimals=0, interval_ns=5 * 10**9, kind="accumulator")
    browser = show(reel.stop(40), MadeReel(run=2).stop(1).write(folder / "next-day.reel"))
    browser.click(".finding b", "fault")
    assert browser.texts(".plot-title b") == ["errors.uncorrected", "power"]
    assert in_view(browser) == [19, 21]


def test_a_death_and_a_gap_lead_to_their_times(show):
    reel = MadeReel().signal("power", ticks(0, 10), lambda _: 100).open([("step", 1)])
    reel.stacks([(1, 5, stack(7))], thread=4001)
    reel.add("process", id=1, pid=4001, token=1, left=at(6), exit_status=137)
    reel.add("gap", start=at(8), end=at(9), reason="lost")
    browser = show(reel.state(10, "stopped", reason="finished", exit_status=137))
    browser.click(".finding b", "died")
    assert browser.texts("#evidence .small") == ["Marked: 6.000000 s"]
    assert "for 100% of it at train.py:7" in browser.texts("#stacks")[0]
    browser.click("#marks-events-and-gaps td", "gap")
    assert marked(browser) == [8, 9]


def test_the_command_for_all_of_a_window_is_that_window(show):
    browser = show(eventful(), "--from", "3s", "--to", "7.0004s")
    assert browser.texts("#stretch code") == ["gpureel report REF --from 3s --to 7.0004s"]


@pytest.mark.parametrize("hosts", [1, 2])
def test_a_selected_stretch_has_the_figures_of_the_command_that_it_shows(show, pages, hosts):
    others = [eventful(2.5, host="far").write(pages / "far.reel")][:hosts - 1]
    browser = show(eventful(), *others)
    for start, end in ((3.21, 6.87), (5.7, 5.95)):
        select(browser, start, end)
        options = browser.texts("#stretch code")[0].split()[3:]
        text = gpureel("report", pages / "shown.reel", *others, *options).stdout
        wanted = re.search(r"Time +(.+?) recorded.*Energy +(≥? ?\S+ k?J).*Load +(\S+) busy",
                           text, re.S)
        assert in_view(browser) == approx([start, end], abs=0.02)
        assert [each.replace("≥ ", "≥") for each in browser.texts("#stretch strong")] == list(
            wanted.groups())


def test_the_address_keeps_the_view(show):
    browser = show(eventful())
    browser.click("#kernels td", "gemm")
    browser.click(".chips button", "pcie.rx")
    browser.click(".chips button", "gpu-0")
    browser.click("#timeline button", "−")

    def state():
        return in_view(browser), marked(browser), browser.texts(".plot-title"), pixels(browser)

    before = state()
    address = wait_for(lambda: "to=2.8" in (url := browser.run("document.URL")) and url)
    for page in (address, address.split("#")[0] + "#from=x&to=-1&gpu=99&item=__proto__&plot=%"):
        browser.call("Page.navigate", url="about:blank")
        browser.open(page.rsplit("/", 1)[1])
        assert state() == before if page == address else in_view(browser) == [0, 10]


def test_ranges_are_a_tree_on_the_first_screen_and_kernels_name_theirs(show):
    browser = show(eventful())
    assert browser.run("ranges.querySelector('td').getBoundingClientRect().bottom") < 900
    indents = dict(zip(browser.texts("#ranges td:first-child"), browser.run(
        "[...ranges.querySelectorAll('.swatch')].map(each => each.getBoundingClientRect().left)")))
    assert indents["load"] == indents["job"] < indents["step"] < indents["forward"]
    browser.click("#ranges button.branch")
    assert sorted(browser.texts("#ranges td:first-child")) == ["blink", "job", "load", "request"]

    assert browser.texts("#kernels tr:first-child td")[:2] == ["gemm", "forward"]
    assert any(tip.startswith("relu") and "Launched by backward" in tip
               for tip in tips_down_the_lanes(browser, 2.65))


def test_a_dense_line_stays_at_zero_where_its_readings_do(show):
    reel = MadeReel().signal("power", ticks(0, 10, 0.001), interval_ns=10**6,
                             values=[400 * (i < 7500 and i % 2) for i in range(10001)])
    browser = show(reel.stop(10))

    def is_drawn(time):
        """Whether there is any blue from 50 W to 380 W."""
        x = place_of(browser, POWER_PLOT, time)[0] - browser.box(POWER_PLOT)["left"]
        return browser.run(f"""{{
            const pen = new OffscreenCanvas(1, 97).getContext("2d");
            pen.drawImage(document.querySelector('{POWER_PLOT}'), -{round(x)}, -13);
            pen.getImageData(0, 0, 1, 97).data
                .some((red, i, all) => i % 4 === 0 && all[i + 2] > red + 60);
        }}""")

    assert [is_drawn(time) for time in (7.4, 7.6, 8.5, 9.9)] == [True, False, False, False]


def test_with_one_gpu_chosen_nothing_of_the_others_is_drawn(show):
    def drawn(troubled):
        reel = MadeReel().signal("power", ticks(0, 10), lambda _: 100)
        reel.signal("power.limit", ticks(0, 10), lambda _: 300, unit="W")
        reel.signal("power", ticks(0, 4 if troubled else 10), lambda _: 50 + 800 * troubled,
                    gpu="gpu-1")
        if troubled:
            reel.signal("power.limit", ticks(0, 4), lambda _: 900, unit="W", gpu="gpu-1")
            reel.add("gap", start=at(4), end=at(10), gpu="gpu-1", reason="lost")
            reel.add("event", time=at(4), gpu="gpu-1", name="xid", code=79)
        browser = show(reel.stop(10))
        both = pixels(browser), pixels(browser, "canvas.axis")
        browser.click(".chips button", "gpu-0")
        return both, (pixels(browser), pixels(browser, "canvas.axis"))

    (calm_both, calm_one), (troubled_both, troubled_one) = drawn(False), drawn(True)
    assert calm_one == troubled_one and all(map(str.__ne__, calm_both, troubled_both))


def test_the_raw_energy_counter_is_not_given_as_energy(show):
    reel = MadeReel().state(2, "paused").state(8, "recording")
    reel.signal("power", ticks(0, 10), lambda _: 100)
    browser = show(reel.signal("energy", ticks(0, 10), lambda time: 100 * time).stop(10))
    assert browser.texts("#metrics td:first-child") == ["power"]
    assert browser.texts(".plots button") == ["power", "energy (raw counter)"]


def test_what_is_unusual_is_explained_where_it_appears(show):
    reel = eventful().add("gap", start=at(4.35), end=at(5.65), reason="the daemon was down")
    browser = show(reel.ranges([("blip", 1, 1.0001)], thread=77))
    early, late = tips_down_the_lanes(browser, 4.3), tips_down_the_lanes(browser, 5.8)
    assert any(re.match("step .* goes on into a pause", tip) for tip in early)
    assert any(re.match("step .* began earlier", tip) for tip in late)
    assert any(re.match("job .* later part of a range that a pause split", tip) for tip in late)
    assert any(re.match("job .* never ended", tip) for tip in late)
    assert not any(re.match("step .*pause", tip) for tip in tips_down_the_lanes(browser, 2.5))

    x, top = place_of(browser, "canvas.axis", 4.7)
    assert re.search("daemon was down .* hatched in red.* paused .* hatched in grey",
                     tip_at(browser, x, top + 30))
    assert "hatched in grey" in tip_at(browser, *row_place(browser, 0, 4.7))
    assert {"A gap: no readings", "Paused: no figure counts this time"} < set(
        browser.texts("#timeline .legend span"))
    table = browser.texts("#ranges")[0]
    assert "1 (1 unfinished)" in table and "Unfinished: it never ended" in table
    assert "too short" in table and "Too short: the power sensor" in table


def test_a_row_leads_to_its_own_instance_among_eight_ranks(show):
    reel = MadeReel()
    for rank in range(8):
        for second in range(9):
            end = second + (0.9 if (rank, second) == (7, 6) else 0.6 if second == rank else 0.5)
            reel.ranges([("step", second, end), ("inner", second, second + 0.1, 2),
                         ("innermost", second, second + 0.05, 3)], process=rank + 1)
    for rank, record in enumerate(each for each in reel.records if each["type"] == "process"):
        record.update(rank=rank, world_size=8)
    browser = show(reel.stop(10))
    browser.click("#ranges td", "step")
    assert marked(browser) == [6, 6.9] and "on rank 7" in browser.texts("#evidence")[0]
    assert any(re.match("step . 900 ms .*rank 7", tip) for tip in tips_down_the_lanes(browser, 6.8))

    browser.click("#ranges-by-rank input")
    browser.call("Input.insertText", text="step")
    browser.click("#ranges-by-rank tbody tr:nth-child(2)")
    assert marked(browser) == [1, 1.6] and len(browser.texts("#ranges-by-rank .chosen")) == 1
    assert any(re.match("step . 600 ms .*rank 1", tip) for tip in tips_down_the_lanes(browser, 1.5))


def test_a_row_leads_to_all_of_an_instance_that_a_pause_split(show):
    reel = MadeReel().state(50, "paused").state(51, "recording")
    browser = show(reel.ranges([("step", 1, 2.5), ("step", 49, 52)]).stop(100))
    browser.click("#ranges td", "step")
    assert marked(browser) == [49, 52] and "took 2.00 s" in browser.texts("#evidence")[0]
    assert in_view(browser) == [43, 58]


def many_gpus(count):
    reel = MadeReel()
    for gpu in range(count):
        reel.signal("power", ticks(0, 2), lambda _: 100 + gpu, gpu=f"gpu-{gpu}")
    return reel


def test_sixty_four_gpus_are_all_named_and_read(show):
    browser = show(many_gpus(64).stop(2))
    assert browser.texts(".gpus button") == [f"gpu-{gpu}" for gpu in range(64)]
    assert browser.run("(all => all.scrollHeight <= all.clientHeight)"
                       "(document.querySelector('.gpus'))")
    x, top = place_of(browser, POWER_PLOT, 1)
    browser.hover(x, top + 40)
    assert browser.texts(".readings > span") == [f"gpu-{gpu} {100 + gpu} W" for gpu in range(64)]
    assert browser.texts(".plot-title span") == ["64 lines, from 100 W (gpu-0) to 163 W (gpu-63)"]
    assert browser.run("(box => box.top >= 0 && box.bottom <= innerHeight && box.right <= 1280)"
                       "(tip.getBoundingClientRect())")


def test_long_names_keep_the_parts_in_which_they_differ(show):
    names = [f"model.transformer.decoder.stack_of_layers.{layer}.self_attention.projections.of.the."
             f"{part}.with_a_long_tail_that_all_of_them_share"
             for layer in (1, 2) for part in ("key", "value")]
    kernels = [f"void ns::inner::fill<{'std::tuple<int, int>, ' * 5}{kind}, 4>(int)"
               for kind in ("float", "half")]
    reel = MadeReel().ranges([(name, i, i + 1) for i, name in enumerate(names)])
    browser = show(reel.kernels([(name, i, i, i + 1) for i, name in enumerate(kernels)]).stop(4))
    shown = browser.texts("#ranges td:first-child")
    assert [re.search(r"(\d)\..*(key|value)", name).groups() for name in shown] == [
        (layer, part) for layer in "12" for part in ("key", "value")]
    assert all(name.startswith("model.") and len(name) <= 56 for name in shown)
    assert [re.match(r"fill \(.*(float|half)", name)[1]
            for name in browser.texts("#kernels td:first-child")] == ["float", "half"]


def test_paper_gets_every_column_and_row_and_the_legend(show):
    reel = many_gpus(20).ranges([(f"phase{i:02}", i / 20, (i + 1) / 20) for i in range(40)])
    browser = show(reel.kernels([("gemm", 0.01, 0.02, 0.5)]).stop(2))
    headings = browser.texts("#ranges th, #kernels th, #gpus th")
    pdf = base64.b64decode(browser.call("Page.printToPDF")["data"])
    text = subprocess.run(["pdftotext", "-raw", "-", "-"], input=pdf, capture_output=True,
                          check=True).stdout.decode()
    text = " ".join(text.split())
    assert len(headings) > 30 and [each for each in headings if each not in text] == []
    assert all(f"phase{i:02}" in text for i in range(40))
    assert " ".join(f"gpu-{gpu}" for gpu in range(20)) in text
    wait_for(lambda: len(browser.texts("#ranges tbody tr")) == 12)


def test_the_keyboard_and_a_finger_read_values(show):
    browser = show(eventful())
    browser.run("document.querySelector('.stage').focus()")
    for key in ("Down", "Left"):
        browser.press(f"Arrow{key}", SHIFT)
    assert browser.texts("#tip p")[:2] == ["load", "100 ms at 4.100000 s"]
    browser.press("Enter")
    assert browser.texts("tr.chosen td:first-child") == ["load"]
    while not browser.texts(".readings"):
        browser.press("ArrowDown", SHIFT)
    browser.press("ArrowRight", SHIFT)
    assert browser.texts(".readings > span") == ["gpu-0 142 W", "gpu-1 70.0 W"]

    x, top = place_of(browser, POWER_PLOT, 8.5)
    browser.tap(x, top + 40)
    assert browser.texts("#tip:not([hidden]) .readings > span") == ["gpu-0 185 W", "gpu-1 70.0 W"]
