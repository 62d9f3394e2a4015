"""Runs and their reports, which the control tool computes."""
from __future__ import annotations

import json
import os
from typing import Any, Mapping, Union

from . import _library, _notebook, _tool

Time = Union[float, str, None]

# What decides which daemon the tool asks.
DAEMON_VARIABLES = "GPUREEL_SOCKET", "GPUREEL_SIMULATE", "XDG_STATE_HOME", "HOME"


def _ask(ref: str, variables: Mapping[str, str], start: Time, end: Time, steady: bool,
         per: str | None) -> dict[str, Any]:
    words = [f"{option}={time}" if isinstance(time, str) else f"{option}={round(time * 1e9)}ns"
             for option, time in (("--from", start), ("--to", end)) if time is not None]
    words += ["--steady"] if steady else []
    words += [] if per is None else [f"--per={per}"]
    found: dict[str, Any] = json.loads(
        _tool.ask("--json", "report", *words, "--", ref, variables=variables))
    return found


class Run:
    """The run that a block of `session` is part of. It shows as a table in a notebook."""

    def __init__(self, name: str | None = None) -> None:
        self._variables = {key: os.environ[key] for key in DAEMON_VARIABLES if key in os.environ}

        # None while the block is open and a daemon may yet appear.
        self._session = _library.session() if "@" in _library.session() else None
        if name:
            _named[name] = self

    def _end(self) -> None:
        self._session = self._session or _library.session()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_session": self.ref or ""}

    @property
    def ref(self) -> str | None:
        """NAME@RUN, as the command line takes it. None if nothing is recorded."""
        session = _library.session() if self._session is None else self._session
        return session if "@" in session else None

    def _require_ref(self) -> str:
        if ref := self.ref:
            return ref
        raise RuntimeError("gpureel: this session was not recorded, so it has no report; "
                           "'gpureel doctor' may tell why")

    def report(self, *, start: Time = None, end: Time = None, steady: bool = False,
               per: str | None = None) -> dict[str, Any]:
        """As `gpureel.report`, for this run."""
        return _ask(self._require_ref(), self._variables, start, end, steady, per)

    def findings(self, *, start: Time = None, end: Time = None,
                 steady: bool = False) -> list[dict[str, Any]]:
        """Why the run was no faster, the costliest first."""
        found: list[dict[str, Any]] = self.report(start=start, end=end, steady=steady)["findings"]
        return found

    def __repr__(self) -> str:
        return f"<gpureel.Run {self.ref or 'that was not recorded'}>"

    def _repr_html_(self) -> str | None:
        return self.ref and _notebook.table(self.ref, self.report())

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        ref = self.ref
        printer.text(_tool.ask("report", "--", ref, variables=self._variables) if ref
                     else repr(self))


# The latest block of `session` for each name that one was given.
_named: dict[str, Run] = {}


def report(ref: str | os.PathLike[str], *, start: Time = None, end: Time = None,
           steady: bool = False, per: str | None = None) -> dict[str, Any]:
    """What `gpureel report --json` prints for NAME, NAME@RUN, NAME@all or a reel's path.

    `start` and `end` are --from and --to: seconds, or text such as "-5m". Raises RuntimeError with
    the tool's message if there is no such run.
    """
    word = ref if isinstance(ref, str) else os.path.abspath(ref)

    # If the block was not recorded under its name, that name's latest run is an earlier one.
    run = _named.get(word)
    if run and not (run.ref or "").startswith(word + "@"):
        return run.report(start=start, end=end, steady=steady, per=per)
    return _ask(word, {}, start, end, steady, per)
