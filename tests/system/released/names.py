"""Today's public names, by kind. Each is a line of text that says all that is fixed about it."""
import re

from endpoint import ENERGY
from harness import BUILD, GPUREEL, GPUREELD, ROOT
from manual import options_of, output, verbs
from python_scripts import script_run
from released.outputs import sqlite_tables
from released.pool import layout
from released.scenes import eventful

PYTHON_NAMES = """
import inspect
for name in gpureel.__all__:
    print(name)
    for place, each in enumerate(inspect.signature(getattr(gpureel, name)).parameters.values()):
        place = "" if each.kind == each.KEYWORD_ONLY else f" at {place}"
        default = "" if each.default is each.empty else f" = {each.default}"
        print(f"{name}({each.name}{place}{default})")
"""

# For `run` to talk to its adapters, and for tests.
PRIVATE_VARIABLES = {"GPUREEL_HELD", "GPUREEL_SIM_FAULTS", "GPUREEL_STAND_IN",
                     "GPUREEL_TRACE_CALLS", "GPUREEL_TRACE_HIP"}
PRIVATE_TABLES = {"launches", "kernel_names"}


def library_names():
    library = BUILD / "lib/libgpureel.so"
    symbols = output("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split()
    header = (ROOT / "libclient/include/gpureel.h").read_text()
    declarations = re.findall(r"^\w.* gpureel_\w+\(.*\);$", header, re.MULTILINE)
    return {"symbols": [symbol for symbol in symbols if not symbol.endswith("GPUREEL_PRIVATE")],
            "soname": re.findall(r"SONAME +(\S+)", output("objdump", "-p", library)),
            "functions": [re.sub(r"(?<=[ *])\w+(?=[,)])", "", line) for line in declarations],
            "layout": layout()}


def settings():
    for line in output(GPUREELD, "--check-config", "--config", "/dev/null").splitlines():
        if line.startswith("["):
            section = line
        else:
            yield f"{section} {line.split()[0]}"


def choices(verb, option):
    """The words of an option's line of help, but for those that join them."""
    line = re.search(rf"{option} \w+ +([^(;\n]*)", output(GPUREEL, verb, "--help"))[1]
    return [f"{option} {word}" for word in re.findall(r"[-\w]+", line) if word not in ("add", "or")]


def usage_names():
    known = re.findall(r"\0(GPUREEL_[A-Z_]+)(?=\0)", GPUREEL.read_text("latin-1"))
    return {"verbs": verbs(),
            "options": [f"{verb} {option}" for verb in verbs()
                        for option in options_of(GPUREEL, verb)],
            "choices": choices("export", "--format") + choices("run", "--trace"),
            "daemon options": options_of(GPUREELD),
            "settings": list(settings()),
            "variables": set(known) - PRIVATE_VARIABLES}


def key_paths(value, path):
    """Whether a key is null depends on the machine and the moment."""
    if isinstance(value, list):
        for item in value:
            yield from key_paths(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            if key not in ("metrics", "absent", "labels"):
                yield from key_paths(item, f"{path}.{key}")


def series_names(page):
    kinds = dict(re.findall(r"^# TYPE (\S+) (\S+)", page.text, re.MULTILINE))
    for name, labels, _ in page.series:
        yield f"{name} is a {kinds[name]}"
        yield from (f"{name}{{{label}}}" for label in labels)


def running_names(daemon, faults, endpoint):
    """`endpoint` serves the daemon with --dcgm. The reports' keys are checked with their reels."""
    daemon.ctl("start", "served", "--label", "team=vision")
    printed = {verb: daemon.json(*verb.split(), env={"GPUREEL_SESSION": "served"})
               for verb in ("gpus", "metrics", "metrics --sets", "doctor", "--version")}
    printed |= eventful(daemon, faults)
    page = endpoint.wait(lambda page: {ENERGY, "gpureel_pcie_rx_bytes_per_second",
                                       "DCGM_FI_DEV_XID_ERROR"} <= page.names())
    database = daemon.folder / "names.sqlite"
    printed["export"] = daemon.json("export", "eventful", "-o", database)
    printed["report --per"] = {"per": daemon.report("eventful", "--per", "tokens")["per"]}
    printed["explain"] = daemon.json("explain", ROOT / "tests/system/data/jobs/slow_loader.reel")
    daemon.ctl("stop", "served")
    printed["rm"] = daemon.json("rm", "served")
    return {
        "json": [path for verb, value in printed.items() for path in key_paths(value, f"{verb} ")],
        "metrics": [f"{each['name']} in {each['unit']}" for each in printed["metrics"]],
        "sqlite": [f"{table}.{column} {type}"
                   for table, (_, columns) in sqlite_tables(database).items()
                   for column, type in columns.items() if table not in PRIVATE_TABLES],
        "prometheus": list(series_names(page)),
        "python": script_run(daemon, PYTHON_NAMES).splitlines()}


def public_names(daemon, faults, endpoint):
    found = library_names() | usage_names() | running_names(daemon, faults, endpoint)
    return {kind: sorted(set(names)) for kind, names in found.items()}
