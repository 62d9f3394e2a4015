"""Whether today's result keeps what a release gave."""
import math


def departures(released, today, path=""):
    """Keys may be added. Nothing may be missing or changed, but for rounding."""
    if isinstance(released, dict) and isinstance(today, dict):
        for key, value in released.items():
            if key in today:
                yield from departures(value, today[key], f"{path}.{key}")
            else:
                yield f"{path}.{key} is missing"
    elif isinstance(released, list) and isinstance(today, list):
        if len(released) != len(today):
            yield f"{path} had {len(released)} items, and has {len(today)}"
        for index, (old, new) in enumerate(zip(released, today)):
            yield from departures(old, new, f"{path}[{index}]")
    elif type(released) is not type(today) or not (
            math.isclose(released, today, rel_tol=1e-7, abs_tol=1e-9)
            if isinstance(released, float) else released == today):
        yield f"{path} was {released!r}, and is {today!r}"


def blurred(value, keys, inside=False):
    """A copy in which any text under one of `keys` is the same."""
    if isinstance(value, dict):
        return {key: blurred(item, keys, inside or key in keys) for key, item in value.items()}
    if isinstance(value, list):
        return [blurred(item, keys, inside) for item in value]
    return "…" if inside and isinstance(value, str) else value
