"""The process's one session, which C code and the adapters share, and its state."""
from __future__ import annotations

import contextlib
import ctypes
import errno
import os
import re
import threading
from typing import Any, Iterator, Mapping, Sequence, Union

from . import _adapters, _holder, _library, _spans
from ._holder import Holder
from ._report import Run

Words = Union[str, int, Sequence[Union[str, int]]]

NAME = r"[A-Za-z0-9][A-Za-z0-9._+:-]{0,127}(?<!\.reel)"
NAME_RULE = ("a name is 1 to 128 letters, digits and ._-+: that starts with a letter or digit and "
             "does not end in .reel")
INTERVAL_MIN_S, INTERVAL_MAX_S = 0.001, 3600

REMEDIES = {
    errno.EBUSY: "this process has another session open; close it, or give no name to share it",
    errno.EINVAL: "the daemon cannot select those GPUs or metrics; see 'gpureel gpus' and "
                  "'gpureel metrics'",
    errno.E2BIG: "the list of GPUs or metrics is longer than 16 KiB",
    errno.EFBIG: "the limit on file size leaves no room for shared memory; raise 'ulimit -f'",
    errno.EMFILE: "no file descriptor is free; raise 'ulimit -n'",
    errno.ENOMEM: "there is no room for the shared memory; raise 'ulimit -v'",
    errno.EDQUOT: "one of the daemon's limits for this user is reached; stop or remove runs that "
                  "'gpureel list' shows",
    errno.ENOSPC: "the daemon's disk is full; make room with 'gpureel rm'",
}


class _State:
    def __init__(self) -> None:
        self.lock = threading.RLock()  # a generator's block may be closed by the collector
        self.sessions = 0  # blocks of `session` that are open
        self.blocks = 0  # and of `recording`
        self.left = False  # a block of `session` has closed what GPUREEL_SESSION names
        self.paused = False  # what Python last asked for
        self.paused_before = False  # the state before the first open block of `recording`
        self.holder: Holder | None = None  # while blocks of `session` need it
        self.inherited = 0  # blocks of `session` that were open at a fork
        self.rejoins = False  # a parent's run was left for a session of our own

    def inherit(self) -> None:
        self.lock = threading.RLock()
        self.inherited += self.sessions
        self.sessions = 0
        if self.holder:
            self.holder.disown()
        self.holder = None


_state = _State()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_state.inherit)


def _imposed() -> str:
    return os.environ.get("GPUREEL_SESSION", "")


def _check(name: str | None, interval_s: float | None) -> None:
    if name is not None and not re.fullmatch(NAME, name):
        raise ValueError(f"{name!r} cannot name a session: {NAME_RULE}")
    if interval_s is not None and not INTERVAL_MIN_S <= interval_s <= INTERVAL_MAX_S:
        raise ValueError(f"interval_s={interval_s!r} is not between {INTERVAL_MIN_S} and "
                         f"{INTERVAL_MAX_S} seconds")
    if _imposed() and not re.fullmatch(NAME + r"(@[1-9][0-9]*)?", _imposed()):
        raise OSError(errno.EINVAL, f"cannot open the session: GPUREEL_SESSION={_imposed()!r} is "
                                    f"not NAME or NAME@RUN; {NAME_RULE}")


def _open_library(name: str | None, options: Mapping[str, Any]) -> None:
    """The options matter only if no holder has begun the run, as for a daemon that comes late."""
    gpus, metrics = (None if value is None or value is False
                     else _library.encode(_holder.as_text(value))
                     for value in (options["gpus"], options["metrics"]))
    given = _library.Options(ctypes.sizeof(_library.Options), gpus or None, metrics or None,
                             round((options["interval_s"] or 0) * 1e9),
                             _library.START_PAUSED if options["start_paused"] else 0)
    if number := -_library.open(_library.encode(name) if name else None, given):
        remedy = REMEDIES.get(number, f"{os.strerror(number)}; 'gpureel doctor' may tell why")
        raise OSError(number, f"cannot open the session: {remedy}")


def _close_library() -> None:
    """Also for adapters, which open the session for good."""
    while _library.session():
        _library.close()


def _leave_parents_run() -> None:
    """Unlike `gpureel run`, a parent's `session` lets a child have a session of its own."""
    _close_library()
    _state.inherited, _state.rejoins = 0, True


def _enter(name: str | None, options: Mapping[str, Any]) -> None:
    imposed = _imposed()
    if _state.sessions == 0 and _holder.is_inherited():
        _leave_parents_run()
        name, imposed = name or imposed.partition("@")[0], ""
    elif _state.holder and name and name != _state.holder.name and not _state.holder.imposed:
        raise OSError(errno.EBUSY, f"cannot open the session: {REMEDIES[errno.EBUSY]}")
    elif "@" in imposed or not imposed:
        # A first call joins for good, so under `gpureel run` what follows the block is recorded.
        _library.recording()

    if not _library.path():
        _library.warn_unrecorded(_library.ABSENCE)
    elif not _library.session() and "@" not in imposed:
        _state.holder = _holder.start(imposed or name, options, imposed=bool(imposed))
    try:
        _open_library(name, options)
    except BaseException:
        _release_holder(1)
        raise
    if _state.holder and _state.sessions == 0:
        _adapters.attach()
    if _library.path() and "@" not in _library.session():
        _library.warn_unrecorded(f"'{_library.session()}' has stopped, or its daemon does not "
                                 "answer; 'gpureel doctor' may tell why")
    if _state.sessions == 0:
        _state.paused = options["start_paused"]
    _state.sessions += 1


def _release_holder(status: int) -> None:
    if _state.sessions > 0:
        return
    holder, _state.holder = _state.holder, None
    try:
        if holder:
            _close_library()
            holder.stop(status)
    finally:
        if _state.rejoins and _holder.is_inherited():
            _library.open(None, None)
        _state.rejoins = False


def _leave(status: int) -> None:
    _state.sessions -= 1
    _library.close()
    _release_holder(status)
    _state.left = "@" not in _imposed()


@contextlib.contextmanager
def session(name: str | None = None, *, gpus: Words | None = None, metrics: Words | None = None,
            interval_s: float | None = None, start_paused: bool = False,
            labels: Mapping[str, object] | None = None, trace: Words | None = None,
            counters: bool = False, counter_set: Words | None = None,
            counter_interval_s: float | None = None, output: str | os.PathLike[str] | None = None,
            force: bool = False, join: bool = True, quiet: bool = True,
            keep: Words | None = None, stall_s: float | None = None,
            **more: object) -> Iterator[Run]:
    """Records the block as `gpureel run` records a command, and gives its run.

    It joins the live run of the session `name`, or begins its next one. No name means the session
    that is open, or else one named after the program. The keywords are the options of `gpureel
    run`, with times in seconds. Under `gpureel run`, that command's name and options hold.

    Raises ValueError for a bad name or interval, and OSError if the session is refused. If no
    daemon can be had it warns, and recording begins when one appears.
    """
    options = dict(more, gpus=gpus, metrics=metrics, interval_s=interval_s, labels=labels,
                   start_paused=start_paused, trace=trace, counters=counters, output=output,
                   counter_set=counter_set, counter_interval_s=counter_interval_s, force=force,
                   join=join, quiet=quiet, keep=keep, stall_s=stall_s)
    _check(name, interval_s)
    with _state.lock:
        _enter(name, options)
        run = Run(name)
    process, status = os.getpid(), 1
    try:
        yield run
        status = 0
    except SystemExit as request:
        status = request.code or 0 if isinstance(request.code, (int, type(None))) else 1
        raise
    finally:
        if process == os.getpid():  # a forked child leaves its parent's block alone
            _spans.read()
            _adapters.flush()
            with _state.lock:
                run._end()
                _leave(status)


def pause() -> int:
    """Pauses the whole session. Gives 0, or a negative errno if it is locked or has stopped:
    neither is a reason to end the job."""
    _state.paused = True
    return _library.pause()


def resume() -> int:
    """Resumes the whole session. Its result is as for `pause`."""
    _state.paused = False
    return _library.resume()


def _await_daemon() -> None:
    """A first call joins without waiting, and so cannot tell the state; a further open waits."""
    is_open = _state.sessions + _state.inherited > 0 or (_imposed() and not _state.left)
    if is_open and not _library.recording() and _library.open(None, None) == 0:
        _library.close()


@contextlib.contextmanager
def recording() -> Iterator[None]:
    """Resumes, and at the end restores the state. Of blocks that overlap, the last to end does."""
    with _state.lock:
        _await_daemon()
        was_recording, asked_to_pause = _library.recording(), _state.paused
        resume()
        if _state.blocks == 0:
            # If it does not record even now, no daemon is there to know better than we do.
            connected = _library.recording()
            _state.paused_before = not was_recording if connected else asked_to_pause
        _state.blocks += 1
    try:
        yield
    finally:
        with _state.lock:
            _state.blocks -= 1
            if _state.blocks == 0 and _state.paused_before:
                pause()
            elif _state.blocks == 0 and _state.paused:
                # Only our own pause is undone: another rank may have restored its state already.
                resume()
