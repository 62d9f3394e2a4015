"""What the Python package's calls cost, in nanoseconds and as JSON. It runs under `gpureel run`."""
import json
import statistics
import sys
import time
import timeit
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "libclient/python"))
import gpureel  # noqa: E402

# A batch fits the ring, and the daemon drains it during the rest.
BATCH, BATCHES, REST_S = 5000, 41, 0.02

CASES = {
    "with range(name)": "with gpureel.range('step'): pass",
    "with a range made before": "with kept: pass",
    "decorated call": "decorated()",
    "value": "gpureel.value('loss', 0.5)",
}


def main():
    kept = gpureel.range("kept")
    scope = {"gpureel": gpureel, "kept": kept, "decorated": kept(lambda: None)}
    medians_ns = {}
    with gpureel.recording():
        for name, statement in CASES.items():
            timer = timeit.Timer(statement, setup=lambda: time.sleep(REST_S), globals=scope,
                                 timer=time.thread_time)
            medians_ns[name] = statistics.median(timer.repeat(BATCHES, BATCH)) / BATCH * 1e9
    print(json.dumps(medians_ns))


if __name__ == "__main__":
    main()
