"""Whether today's result keeps what a release gave.

Keys, types, counts, times and raw readings are fixed. An estimate may move within its stated error,
and a judgement may change, so that a wrong figure can be corrected."""
import math

# The key of each estimate's stated error.
ERRORS = {f"{kind}energy_j": f"{kind}energy_error_j"
          for kind in ("", "gpu_", "gpu_span_", "own_", "cpu_")}

# An estimate that states no error is held to this share, or if it comes from an energy, to that
# energy's relative error.
UNSTATED_ERROR = 0.01
FROM_ENERGY = {"energy_j_per", "power_to_counter", "power_w", "shared_idle_energy_j",
               "others_energy_j"}
FROM_READINGS = {"busy", "idle_s", "compute_share", "memory_share", "own_share"}

# What gpureel thinks of its own figures, and of the job. Only the types are fixed.
JUDGEMENTS = {*ERRORS.values(), *(key.replace("_j", "_complete") for key in ERRORS),
              "energy_resolved", "energy_method", "noise", "error", "verdict", "warnings",
              "steady", "steps", "bound", "findings", "unchecked", "waits"}


def stated_error(key, released, today):
    """The larger of the two errors that are stated for the estimate `key`."""
    return max(row.get(ERRORS[key]) or 0 for row in (released, today))


def relative_error(released, today, outer):
    """Of the energy in this row, or else `outer`, which is that of the rows around it."""
    energy = released.get("energy_j")
    if isinstance(energy, float) and energy > 0:
        return stated_error("energy_j", released, today) / energy
    return outer


def tolerance(keys, released, today, relative):
    """How far the number at the end of `keys` may move; `released` and `today` are its rows."""
    *_, grandparent, parent, key = None, None, *keys
    value = abs(released[key])
    if key in ERRORS:
        return stated_error(key, released, today)
    if key in ("before", "after") and parent in (*ERRORS, *FROM_ENERGY, "mean_energy_j"):
        return max(row.get("error") or 0 for row in (released, today))
    if key in FROM_ENERGY:
        return value * max(UNSTATED_ERROR, relative)
    if key in FROM_READINGS or parent == "throttled_s":
        return value * UNSTATED_ERROR

    # JSON names a metric in the path, and SQLite in a column. An extreme is a raw reading, unless
    # the mean stands for it.
    metric = parent if grandparent == "metrics" else released.get("metric")
    is_mean = key in ("mean", "min", "max") and any(
        row.get("mean") == row[key] for row in (released, today))
    if metric and is_mean:
        return value * max(UNSTATED_ERROR, relative if metric == "power" else 0)
    return 0


def row_departures(released, today, keys, path, relative):
    relative = relative_error(released, today, relative)
    for key, value in released.items():
        if key not in today:
            yield f"{path}.{key} is missing"
        elif key in JUDGEMENTS:
            if None not in (value, today[key]) and not isinstance(today[key], type(value)):
                yield f"{path}.{key} was {value!r}, and is {today[key]!r}"
        else:
            slack = (tolerance((*keys, key), released, today, relative)
                     if isinstance(value, float) else 0)
            yield from departures(value, today[key], f"{path}.{key}", (*keys, key), slack, relative)


def departures(released, today, path="", keys=(), slack=0, relative=0):
    """Keys may be added, and what was unknown may become known."""
    if isinstance(released, dict) and isinstance(today, dict):
        yield from row_departures(released, today, keys, path, relative)
    elif isinstance(released, list) and isinstance(today, list):
        if len(released) != len(today):
            yield f"{path} had {len(released)} items, and has {len(today)}"
        for index, (old, new) in enumerate(zip(released, today)):
            yield from departures(old, new, f"{path}[{index}]", keys, 0, relative)
    elif released is not None and (type(released) is not type(today) or not (
            math.isclose(released, today, rel_tol=1e-7, abs_tol=slack + 1e-9)
            if isinstance(released, float) else released == today)):
        yield f"{path} was {released!r}, and is {today!r}"


def blurred(value, keys, inside=False):
    """A copy in which any text under one of `keys` is the same."""
    if isinstance(value, dict):
        return {key: blurred(item, keys, inside or key in keys) for key, item in value.items()}
    if isinstance(value, list):
        return [blurred(item, keys, inside) for item in value]
    return "…" if inside and isinstance(value, str) else value
