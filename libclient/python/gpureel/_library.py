"""libgpureel through ctypes. Without the library, each function does nothing and gives 0."""
from __future__ import annotations

import contextlib
import ctypes
import os
import shutil
import sys
import warnings
from typing import Any, Callable, Iterator

SONAME = "libgpureel.so.1"
START_PAUSED = 1
ABSENCE = (f"{SONAME} cannot be loaded, or is older than this package; install or upgrade gpureel, "
           "or set GPUREEL_LIBRARY to that file")


class Options(ctypes.Structure):
    _fields_ = [("size", ctypes.c_size_t), ("gpus", ctypes.c_char_p), ("metrics", ctypes.c_char_p),
                ("interval_ns", ctypes.c_uint64), ("flags", ctypes.c_uint64)]


def _places() -> Iterator[tuple[str, int]]:
    """Each name to try, and its mode. A second copy in a process would be a second session."""
    yield SONAME, os.RTLD_NOLOAD
    if named := os.environ.get("GPUREEL_LIBRARY"):
        yield named, os.RTLD_LOCAL
    here = os.path.dirname(os.path.realpath(__file__))
    yield os.path.join(here, "_tree/lib", SONAME), os.RTLD_LOCAL  # in a wheel
    yield os.path.join(here, "../../..", SONAME), os.RTLD_LOCAL  # in an installed tree
    if tool := shutil.which("gpureel"):
        yield os.path.join(os.path.dirname(os.path.realpath(tool)), "../lib", SONAME), os.RTLD_LOCAL
    yield os.path.join(sys.prefix, "lib", SONAME), os.RTLD_LOCAL
    yield SONAME, os.RTLD_LOCAL


def _load() -> ctypes.CDLL | None:
    for name, mode in _places() if sys.platform == "linux" else ():
        try:
            loaded = ctypes.CDLL(name, mode)
        except OSError:
            continue
        # An old library stays loaded under its name, so the adapters could use no other.
        if hasattr(loaded, "gpureel_open"):
            return loaded if hasattr(loaded, "gpureel_tracing_session") else None
    return None


def tell(text: str) -> None:
    with contextlib.suppress(OSError, ValueError, AttributeError):  # stderr may be gone, or None
        sys.stderr.write(f"gpureel: {text}\n")


_without_gil = _load()
_warned = False

# Keeps the interpreter's lock: a call that let go of it would wait milliseconds to get it back
# whenever another thread is busy.
_with_gil = _without_gil and ctypes.PyDLL(SONAME, handle=_without_gil._handle)


def _absent(*arguments: object) -> int:
    return 0


def _bind(library: ctypes.CDLL | None, name: str, result: Any,
          *parameters: Any) -> Callable[..., int]:
    """A function that takes only bytes needs no `parameters`, and is faster without."""
    if not library:
        return _absent
    function = library["gpureel_" + name]
    function.restype = result
    if parameters:
        function.argtypes = parameters
    return function


# Of types that hold 64 bits, ctypes converts to a pointer fastest.
_Handle = ctypes.c_void_p if sys.maxsize > 2**32 else ctypes.c_uint64

open = _bind(_without_gil, "open", ctypes.c_int, ctypes.c_char_p, ctypes.POINTER(Options))
close = _bind(_without_gil, "close", ctypes.c_int)
pause = _bind(_with_gil, "pause", ctypes.c_int)
resume = _bind(_with_gil, "resume", ctypes.c_int)
recording = _bind(_with_gil, "recording", ctypes.c_bool)
begin = _bind(_with_gil, "begin", ctypes.c_uint64)
end = _bind(_with_gil, "end", None, _Handle)
mark = _bind(_with_gil, "mark", None)
value = _bind(_with_gil, "value", None, ctypes.c_char_p, ctypes.c_double)
count = _bind(_with_gil, "count", None, ctypes.c_char_p, ctypes.c_double)
end_weighted = _bind(_with_gil, "end_weighted", None, _Handle, ctypes.c_double)
_describe_session = _bind(_without_gil, "tracing_session", None, ctypes.c_char_p, ctypes.c_size_t)
_claim_warning = _bind(_without_gil, "tracing_claim_warning", ctypes.c_bool)


def session() -> str:
    """NAME@RUN if the open session has been joined, NAME if it has not, and else empty."""
    text = ctypes.create_string_buffer(256)
    _describe_session(text, len(text))
    return text.value.decode()


def warn_unrecorded(reason: str) -> None:
    """Once in a process, whether the library or Python gets to say it."""
    global _warned
    if _warned or (_without_gil and not _claim_warning()):
        return
    _warned = True
    text = f"process {os.getpid()} is not being recorded: {reason}"
    try:
        warnings.warn_explicit(text, RuntimeWarning, "gpureel", 0, "gpureel")
    except RuntimeWarning:  # a filter has made it an error, which must not end the job
        tell(text)


if not _without_gil and os.environ.get("GPUREEL_SESSION"):
    warn_unrecorded(ABSENCE)


def path() -> str | None:
    """The file of the library that is loaded."""
    if not _without_gil:
        return None
    found = (ctypes.c_char_p * 4)()  # a Dl_info, which begins with the name
    ctypes.CDLL(None).dladdr(_without_gil["gpureel_open"], found)
    return os.path.realpath(os.fsdecode(found[0] or b""))


def check_text(text: str) -> None:
    if not isinstance(text, str):
        raise TypeError(f"gpureel needs a str as a name or text, not {type(text).__name__}")


def encode(text: str) -> bytes:
    """Any string as C text. A NUL or a lone surrogate is written as its escape."""
    check_text(text)
    return text.replace("\0", r"\x00").encode("utf-8", "backslashreplace")
