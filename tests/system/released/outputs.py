"""All that the control tool makes of a reel for other programs, as plain data."""
import collections
import contextlib
import csv
import io
import json
import sqlite3

from made_reel import gpureel, report
from released.likeness import blurred
from traces import READERS

# Text for people, which may be reworded.
PROSE = {"warnings", "absent", "reason", "energy_note", "own_energy_note", "cpu_energy_note",
         "matrix_flops_note"}

# The views over these hold the same, without numbers that mean nothing.
NUMBERED_TABLES = {"series", "samples", "launches", "kernel_names"}

# The order of rows is not promised.
ROW_ORDER = ("kind", "name", "gpu", "pid", "metric", "thread", "depth", "time_s", "start_s")


def csv_read(path):
    reader = csv.DictReader(io.StringIO(path.read_text()))
    series = collections.defaultdict(list)
    for row in reader:
        series[f"{row['gpu']} {row['pid']} {row['metric']}"].append(
            row | {key: float(row[key]) for key in ("time_s", "value")})
    return {"columns": dict(enumerate(reader.fieldnames)), "series": series}


def sqlite_tables(path):
    """The rows of each table and view, and the declared type of each column."""
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.row_factory = sqlite3.Row
        names = database.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
        return {name: (list(map(dict, database.execute(f"SELECT * FROM {name}"))),
                       {row["name"]: row["type"]
                        for row in database.execute(f"PRAGMA table_info({name})")})
                for name, in names.fetchall()}


def sqlite_read(path):
    return {name: sorted(rows, key=lambda row: [str(row.get(key)) for key in ROW_ORDER])
            for name, (rows, _) in sqlite_tables(path).items() if name not in NUMBERED_TABLES}


def trace_read(path):
    trace = READERS[path.suffix[1:]](path.read_bytes())
    tracks = collections.defaultdict(list)
    for item in sorted(trace.slices, key=lambda item: (item.start, item.end, item.name)):
        tracks[f"{item.process} / {item.track}"].append(item[2:])
    return {"slices": tracks,
            "counters": {" / ".join(key): points for key, points in trace.counters.items()}}


FORMATS = {"csv": csv_read, "sqlite": sqlite_read, "perfetto": trace_read, "chrome": trace_read}


def report_of(reel):
    return blurred(report(reel), PROSE)


def exports_of(reel, scratch):
    """Of its first seconds; with the report of a part, and a comparison."""
    window = ("--from", "100ms", "--to", "500ms")
    made = {"window": report(reel, *window),
            "compare": json.loads(gpureel("compare", "--json", reel, reel, "--fail-if",
                                          "recorded_s>+5%").stdout)}
    for format, read in FORMATS.items():
        path = scratch / f"out.{format}"
        gpureel("export", reel, "--to", "3s", "--format", format, "--force", "-o", path)
        made[format] = read(path)
    return blurred(json.loads(json.dumps(made, default=float)), PROSE)
