"""What the Prometheus endpoint costs."""
import contextlib
import socket
import statistics
import time

from rows import cpu_s, judge, main, show
from vitals import bench_daemon, measure

from endpoint import ENERGY, Endpoint

SCRAPES = 1000
GOAL_MS = 5
IDLE_S = 10


def scrape_ms(address):
    began = time.perf_counter()
    with socket.create_connection(address) as line:
        line.sendall(b"GET /metrics HTTP/1.1\r\nHost: bench\r\n\r\n")
        while line.recv(1 << 20):
            pass
    return (time.perf_counter() - began) * 1e3


def bench(daemon, *args):
    with contextlib.closing(Endpoint(daemon, *args)) as endpoint:
        page = endpoint.wait(lambda page: len(page.labels(ENERGY)) == 8)
        before = cpu_s(endpoint.process.pid)
        time.sleep(IDLE_S)
        idle = cpu_s(endpoint.process.pid) - before
        times = [scrape_ms(endpoint.address) for _ in range(SCRAPES)]
        judge(f"{' '.join(['serve', *args])}, {len(page.series)} series: median",
              statistics.median(times), "ms", under=GOAL_MS)
        show("  99% within", statistics.quantiles(times, n=100)[-1], "ms")
        show("  own memory", measure(endpoint.process.pid).own_kib / 1024, "MiB")
        show("  CPU between scrapes", 100 * idle / IDLE_S, "% of a core")


def scrape():
    """A scrape of eight GPUs, each with a job, from connecting to the last byte"""
    with bench_daemon() as daemon:
        for gpu in range(8):
            daemon.ctl("start", f"job-{gpu}", "--gpus", gpu, "--label", f"slurm_job={gpu}")
        bench(daemon)
        bench(daemon, "--dcgm")


main(scrape)
