"""The endpoint's energy counter never falls, and is right over a short time and across trouble."""
import os
import signal

import pytest

import sim_signals
from endpoint import ENERGY, ENERGY_DELAY_NS
from fake_nvml import FakeNvml
from harness import children_of, now_ns, wait_for
from users import needs_root

SECOND = 10 ** 9


class Watch:
    """Scrapes one GPU's counter, and fails if it ever falls."""

    def __init__(self, endpoint, **labels):
        self.endpoint, self.labels, self.joules = endpoint, labels, 0

    def scrape(self):
        page = self.endpoint.scrape()
        if (joules := page.value(ENERGY, **self.labels)) is not None:
            assert joules >= self.joules
            self.joules = joules
        return page

    def reading(self, of_after=0):
        """The time that the counter stands for, and its joules, from a scrape that was quick."""
        def attempt():
            before, page, after = now_ns(), self.scrape(), now_ns()
            time = (before + after) // 2 - ENERGY_DELAY_NS
            sharp = after - before < SECOND / 50 and page.value(ENERGY, **self.labels)
            return sharp and time > of_after and (time, self.joules)
        return wait_for(attempt, "a reading")


@pytest.mark.threaded
def test_it_counts_through_a_wrap_a_reset_a_lost_gpu_and_restarts(make_daemon, serve, faults):
    faults.set("wrap 0 50000", "wrap 1 1000")
    daemon = make_daemon(simulate=3, env=faults.env).start()
    endpoint = serve(daemon)
    watches = [Watch(endpoint, gpu=f"sim-{gpu}") for gpu in range(3)]
    starts = [watch.reading() for watch in watches]

    def until(condition):
        wait_for(lambda: all([condition(watch.scrape()) for watch in watches]), "such a page")

    lasting = ("wrap 0 50000", "wrap 1 1000", f"reset 2 {now_ns()}")
    faults.set(*lasting, "vanish 0")
    until(lambda page: page.value("gpureel_gpu_up", gpu="sim-0") == 0)
    lost = now_ns()
    until(lambda _: now_ns() > lost + 3 * SECOND)  # longer than the driver keeps power samples
    faults.set(*lasting)
    until(lambda page: page.value(ENERGY, gpu="sim-0"))

    os.kill(children_of(daemon.process.pid)[0], signal.SIGKILL)
    until(lambda page: page.value("gpureel_sampler_restarts_total"))
    daemon.kill()
    until(lambda page: page.value("gpureel_up") == 0)
    daemon.start()
    until(lambda page: all(page.value(ENERGY, gpu=f"sim-{gpu}") for gpu in range(3)))

    healed = now_ns()
    for gpu, (start, before) in enumerate(starts):
        end, after = watches[gpu].reading(of_after=healed + SECOND)
        assert after - before == pytest.approx(sim_signals.energy(gpu, [(start, end)]), rel=0.01)


def test_a_short_rate_is_right_though_nvidias_counter_is_seldom_read(make_daemon, serve, folder):
    nvml = FakeNvml(folder, count=1)
    watch = Watch(serve(make_daemon(simulate=0, env=nvml.env).start()))
    start, before = watch.reading()
    end, after = watch.reading(of_after=start + 2.2 * SECOND)
    assert (after - before) / (end - start) * SECOND == pytest.approx(300.5, rel=0.01)


def test_a_glitch_of_power_is_in_neither_the_count_nor_the_peak(make_daemon, serve, folder):
    nvml = FakeNvml(folder, count=1)
    nvml.set(0, ring_mw=12_000, energy_mw=12_000, limit_mw=35_000)
    watch = Watch(serve(make_daemon(simulate=0, env=nvml.env).start()))
    start, before = watch.reading()
    nvml.set(0, ring_mw=590_000)
    wait_for(lambda: watch.scrape().value("gpureel_power_watts") is None, "the glitch")
    nvml.set(0, ring_mw=12_000)
    end, after = watch.reading(of_after=now_ns())
    assert after - before <= 12.5 * (end - start) / SECOND
    assert watch.scrape().value("gpureel_power_peak_watts") == 12


@needs_root
def test_a_pod_is_not_charged_what_its_gpu_drew_at_rest(node, make_daemon, serve, folder):
    pid = node.pod("job").spawn()
    nvml = FakeNvml(folder, count=1)
    nvml.set(0, compute=[pid, 1 << 30], busy=0, ring_mw=60_000)
    endpoint = serve(node.start(make_daemon(simulate=0, env=nvml.env)), "--all-users")

    def parts_once(**least):
        def parts(page):
            name = "gpureel_pod_energy_joules_total"
            return dict(job=page.value(name, pod="job") or 0,
                        idle=page.value(name, rest="idle") or 0)
        return parts(endpoint.wait(lambda page: all(parts(page)[k] > least[k] for k in least)))

    assert parts_once(idle=10)["job"] == 0
    nvml.set(0, busy=100, load=[pid, 100], ring_mw=300_000)
    before = parts_once(job=400)
    after = parts_once(job=before["job"] + 100)
    assert (after["job"] - before["job"]) / (after["idle"] - before["idle"]) == pytest.approx(
        240 / 60, rel=0.05)


@needs_root
def test_a_pod_is_charged_between_readings_that_are_far_apart(node, make_daemon, serve, folder):
    pid = node.pod("job").spawn()
    nvml = FakeNvml(folder, count=1)
    nvml.set(0, compute=[pid, 1 << 30], busy=100, load=[pid, 100], ring_mw=300_000)
    daemon = node.start(make_daemon(simulate=0, env=nvml.env))
    endpoint = serve(daemon, "--all-users", "--interval", "5s")
    name = "gpureel_pod_energy_joules_total"
    before = endpoint.wait(lambda page: page.value(name, pod="job"))
    after = endpoint.wait(lambda page: page.value(ENERGY) > before.value(ENERGY) + 5 * 300)
    assert after.value(name, rest="unknown") == before.value(name, rest="unknown")
