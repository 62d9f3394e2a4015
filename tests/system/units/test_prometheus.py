"""The endpoint, scrape configuration, alerts and dashboard under a real Prometheus."""
import contextlib
import http.client
import json
import re
import socket
import subprocess
import time
from urllib.parse import urlencode

import pytest

import sim_signals
from endpoint import ENERGY, ENERGY_DELAY_NS
from fake_nvml import FakeNvml
from harness import PATIENCE_S, ROOT, now_ns, wait_for
from users import needs_root

pytestmark = pytest.mark.slow

SHIPPED = ROOT / "units/cluster"
AWKWARD = 'a "quote", a \\n, a\nnew line and a \\'

WINDOW_S = 7
PROMTOOL_STYLE_ONLY = 3  # its status for a page that it could parse


class Prometheus:
    """With the shipped files, but quick: it scrapes often, and alerts without waiting."""

    def __init__(self, folder, endpoints):
        config = (SHIPPED / "prometheus.yml").read_text().replace("15s", "500ms")
        config = re.sub(r"targets: .*", f"targets: {[each.target for each in endpoints]}", config)
        (folder / "prometheus.yml").write_text(f"{config}global: {{evaluation_interval: 500ms}}\n")
        (folder / "alerts.yml").write_text(
            (SHIPPED / "alerts.yml").read_text().replace("for: 1m", "for: 1s"))

        # Prometheus does not tell which port it got for 0. This one stays ours while it is bound.
        self.held = socket.socket()
        self.held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.held.bind(("127.0.0.1", 0))
        self.target = "{}:{}".format(*self.held.getsockname())
        self.process = subprocess.Popen(
            ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
             f"--web.listen-address={self.target}", "--log.level=warn"], cwd=folder)

    def close(self):
        self.process.kill()
        self.process.wait()
        self.held.close()

    def query(self, expression, **parameters):
        """Gives no series while the server is starting."""
        assert self.process.poll() is None
        line = http.client.HTTPConnection(self.target, timeout=PATIENCE_S)
        with contextlib.closing(line), contextlib.suppress(ConnectionRefusedError):
            line.request("GET", f"/api/v1/query?{urlencode(dict(query=expression, **parameters))}")
            response = line.getresponse()
            if response.status != 503:
                body = json.load(response)
                assert body["status"] == "success", (expression, body)
                return body["data"]["result"]
        return []

    def wait(self, expression):
        return wait_for(lambda: self.query(expression) or time.sleep(0.2), expression)


def promtool(*args, **options):
    result = subprocess.run(["promtool", *args], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr


def dashboard_queries():
    dashboard = json.loads((SHIPPED / "dashboard.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    queries += [re.fullmatch(r"label_values\((\w+), instance\)", variable["query"])[1]
                for variable in dashboard["templating"]["list"] if variable["type"] == "query"]
    return [re.sub(r"\$__(range|rate_interval)", "1m", query).replace("$instance", ".*")
            for query in queries]


def check_energy(prometheus, target):
    """Between two scrapes that were quick, as on a crowded host a slow one has no exact time."""
    def times(name, wanted):
        found = prometheus.query(f'{name}{{instance="{target}"}}[5m]')
        return {at for series in found for at, value in series["values"] if wanted(float(value))}

    def window():
        time.sleep(0.5)
        quick = times("scrape_duration_seconds", lambda seconds: seconds < 0.02)
        good = sorted(quick & times(ENERGY, lambda joules: joules > 100))
        return good and good[-1] - good[0] >= WINDOW_S and (good[0], good[-1])

    start, end = wait_for(window, "two quick scrapes")
    span = f"{round((end - start) * 1000) + 1}ms"
    increases = prometheus.query(f'increase({ENERGY}{{instance="{target}"}}[{span}])', time=end)
    offset = now_ns() - time.time_ns() - ENERGY_DELAY_NS
    true = {f"sim-{gpu}": sim_signals.energy(gpu, [(start * 1e9 + offset, end * 1e9 + offset)])
            for gpu in (0, 1)}
    found = {each["metric"]["gpu"]: float(each["value"][1]) for each in increases}
    assert found == pytest.approx(true, rel=0.01)


def test_promtool_accepts_the_files_and_the_alerts_fire_when_they_should():
    promtool("check", "config", SHIPPED / "prometheus.yml")
    promtool("test", "rules", ROOT / "tests/system/alerts.yml")


def test_promtool_minds_only_the_names_that_are_dcgm_exporters(daemon, serve):
    page = serve(daemon, "--dcgm").wait(lambda page: page.value(ENERGY, gpu="sim-0"))
    result = subprocess.run(["promtool", "check", "metrics"], input=page.text, text=True,
                            capture_output=True)
    assert result.returncode == PROMTOOL_STYLE_ONLY, result.stderr
    for line in result.stderr.splitlines():
        assert re.match(r"DCGM_FI_\w+ .*(snake_case|_total|type 'counter')", line)


def test_prometheus_scrapes_three_hosts(make_daemon, serve, folder, faults):
    daemons = [make_daemon("a", env=faults.env), make_daemon("b"), make_daemon("c")]
    endpoints = [serve(daemon.start()) for daemon in daemons[:2]]
    endpoints.append(serve(daemons[2].start(), "--dcgm"))
    daemons[0].ctl("start", "job", "--gpus", "0", "--label", f"note={AWKWARD}")
    daemons[0].ctl("start", "beside")

    with contextlib.closing(Prometheus(folder, endpoints)) as prometheus:
        page = endpoints[0].wait(lambda page: page.value(ENERGY, gpu="sim-0"))
        promtool("check", "metrics", input=page.text)
        (job,) = prometheus.wait('gpureel_session_info{session="job"}')
        assert job["metric"]["label_note"] == AWKWARD
        assert len(prometheus.wait("DCGM_FI_DEV_GPU_UTIL")) == 2

        for endpoint in endpoints:
            check_energy(prometheus, endpoint.target)
        queries = dashboard_queries()
        assert len(queries) > 10 and all(map(prometheus.wait, queries))

        firing = 'ALERTS{alertstate="firing"}'
        assert prometheus.query(firing) == []
        faults.set("vanish 1")
        (alert,) = prometheus.wait(firing)
        assert alert["metric"].items() >= dict(alertname="GpuLost", gpu="sim-1",
                                               instance=endpoints[0].target).items()

        faults.set("vanish 1", *(f"event 0 {now_ns()} {code}" for code in (31, 48, 45)),
                   "set 0 errors.uncorrected 1")
        prometheus.wait(f"count({firing}) == 3")
        assert {each["metric"]["alertname"] for each in prometheus.query(firing)} == {
            "GpuLost", "GpuDriverError", "GpuMemoryError"}


@needs_root
def test_the_energy_of_pods_adds_up_to_their_gpus(node, make_daemon, serve, folder):
    pids = [node.pod("heavy").spawn(), node.pod("light", "systemd", "crio-{}.scope").spawn(),
            node.cgroup("login").spawn()]
    nvml = FakeNvml(folder, count=1)
    nvml.set(0, compute=[each for pid in pids for each in (pid, 1 << 30)], busy=100,
             load=[each for pair in zip(pids, (60, 30, 10)) for each in pair])
    endpoint = serve(node.start(make_daemon(simulate=0, env=nvml.env)), "--all-users", "--dcgm")
    parts = "gpureel_pod_energy_joules_total"

    with contextlib.closing(Prometheus(folder, [endpoint])) as prometheus:
        def by_part(expression, **parameters):
            return {each["metric"].get("pod") or each["metric"]["rest"]: float(each["value"][1])
                    for each in prometheus.query(expression, **parameters)}

        start, joules = prometheus.wait(f'{parts}{{pod="light"}} > 50')[0]["value"]
        end, _ = prometheus.wait(f'{parts}{{pod="light"}} > {joules} + 100')[0]["value"]
        prometheus.wait(f"timestamp({ENERGY}) > {end}")
        before, after = by_part(parts, time=start), by_part(parts, time=end)
        first, last = (float(prometheus.query(ENERGY, time=at)[0]["value"][1])
                       for at in (start, end))
        assert sum(after.values()) == pytest.approx(last, rel=1e-9)

        # The GPU draws 300.5 W and never rests, so its idle draw is taken as 17% of 700 W.
        above = 300.5 - 119
        watts = {part: (after[part] - before[part]) / (last - first) * 300.5 for part in after}
        assert watts == pytest.approx(
            dict(heavy=0.6 * above, light=0.3 * above, host=0.1 * above, idle=119, unknown=0),
            abs=3)
        assert by_part("gpureel_pod_busy_ratio") == dict(heavy=0.6, light=0.3, host=0.1)
        joined = "gpureel_pod_memory_bytes * on (UUID) group_left () (DCGM_FI_DEV_GPU_UTIL / 100)"
        assert by_part(joined) == dict.fromkeys(["heavy", "light", "host"], 1 << 30)
        assert not prometheus.query('DCGM_FI_DEV_GPU_UTIL{pod!=""}')
