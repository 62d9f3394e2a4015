"""What applications left in a run's reel."""
import collections

from from_docs import Connection, Reel, rows
from harness import now_ns, wait_for

# Converting the cycle counter to the clock is not exact.
SLACK_NS = 5_000


def within(time, answer):
    """Whether a recorded time lies within the call that made it."""
    return answer.before - SLACK_NS <= time <= answer.after + SLACK_NS


def runs(daemon):
    """The state of each NAME@RUN."""
    with Connection(daemon.socket) as connection:
        listed = connection.ok(type="list").get("runs", [])
    return {f"{run['name']}@{run['run']}": run["state"] for run in listed}


def await_samples(daemon, name, metric, gpu=None):
    """Waits until a live run has a sample that was taken from now on."""
    since = now_ns()
    wait_for(lambda: any(time > since for time, _ in
                         Reel.of_live_run(daemon, name).samples(metric, gpu)[-1:]),
             f"a sample of {metric}")


class Recorded(Reel):
    """The reel of a run, once that has stopped."""

    def __init__(self, daemon, name, run=1):
        wait_for(lambda: runs(daemon).get(f"{name}@{run}") == "stopped", f"{name}@{run} to stop")
        with Connection(daemon.socket) as connection:
            connection.ok(type="reel", name=name, run=run)
        super().__init__(*connection.descriptors)

    def counts(self):
        """How many ranges there are of each name."""
        return collections.Counter(name for name, *_ in self.ranges())

    def marks(self):
        return [mark.get("text", "") for mark in sorted(self.of("mark"), key=lambda m: m["time"])]

    def numbers(self, kind):
        """The (name, number) of all "values" or "counts"."""
        names = self.names()
        return [(names[record["process"], name], number) for record in self.of(kind)
                for (name,), number in zip(rows(record, "names"), record["numbers"], strict=True)]

    def dropped(self):
        return sum({cursor["process"]: cursor.get("dropped", 0)
                    for cursor in self.of("cursor")}.values())

    def drops(self):
        """How many events were dropped for each cause."""
        found = collections.Counter()
        for cursor in {cursor["process"]: cursor for cursor in self.of("cursor")}.values():
            found.update({drop["cause"]: drop["count"] for drop in cursor.get("drops", [])})
        return found
