"""Health for Prometheus, in `top` and in `doctor`."""
import pytest

from harness import now_ns

EVENTS = "gpureel_driver_events_total"


def test_a_flood_of_one_xid_hides_no_other(make_daemon, faults, serve):
    daemon = make_daemon(env=faults.env).start()
    endpoint = serve(daemon)
    endpoint.wait(lambda page: page.value("gpureel_driver_errors_total", gpu="sim-0",
                                          severity="critical") == 0)
    now = now_ns()
    faults.set(*[f"event 0 {now} 45"] * 6000, f"event 0 {now} 48", f"recover 1 {now}")
    page = endpoint.wait(lambda page: page.value(EVENTS, event="reset"))
    assert page.value(EVENTS, code="48", severity="critical") == 1
    assert page.value("gpureel_driver_errors_total", gpu="sim-0", severity="info") > 1000


def test_a_repeated_xid_is_counted(make_daemon, faults, serve):
    endpoint = serve(make_daemon(env=faults.env).start())
    endpoint.wait(lambda page: page.value("gpureel_gpu_up", gpu="sim-0"))
    for count in 1, 2:
        faults.set(f"event 0 {now_ns()} 31")
        page = endpoint.wait(lambda page: page.value(EVENTS, event="xid", code="31") == count)
    assert page.labels(EVENTS)[0].items() >= {
        "severity": "program", "meaning": "a program accessed invalid GPU memory"}.items()


@pytest.mark.parametrize("verb", ["top", "doctor"])
def test_what_is_wrong_now_is_told_whenever_it_began(make_daemon, faults, verb):
    faults.set("set 0 errors.corrected 500", "set 0 remap.rows 3", "set 0 busy 0",
               "set 0 pcie.generation 1", "set 1 errors.uncorrected 2", "set 1 remap.failed 1",
               "set 1 busy 1", "set 1 pcie.width 8")
    daemon = make_daemon(env=faults.env).start()
    sound, faulty = (gpu for gpu in daemon.json(verb)["gpus"] if gpu["vendor"] == "sim")
    assert sound["trouble"] is None and sound["health"]["errors.corrected"] == 500
    assert faulty["trouble"] == ("2 uncorrected memory errors; faulty memory could not be "
                                 "remapped; PCIe width 8 of 16 under load")
    assert faulty["trouble"] in daemon.ctl(verb).stdout
