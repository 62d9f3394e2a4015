"""The C extension that lies beside libgpureel.

It is missing without the library, and not every interpreter can load it. Then ranges go through
ctypes, nest in nothing, and are not timed on a GPU.
"""
from __future__ import annotations

import os
import sys
from importlib import machinery, util
from typing import Any, Callable, TypeVar, cast

from . import _library

NAME = "_gpureel1"
SUFFIX = ".abi3.so"

Function = TypeVar("Function", bound=Callable[..., Any])


def _load() -> Any:
    library = _library.path()
    if not library or SUFFIX not in machinery.EXTENSION_SUFFIXES or "t" in sys.abiflags:
        return None
    path = os.path.join(os.path.dirname(library), NAME + SUFFIX)
    spec = machinery.ModuleSpec(NAME, machinery.ExtensionFileLoader(NAME, path), origin=path)
    try:
        return util.module_from_spec(spec)
    except ImportError:
        return None


extension = _load()

# Begin and end a range that nests; see libclient/tracing.h. The handle is 0 if it is not recorded.
nest: Callable[[bytes], int] = extension.nest if extension else _library.begin
unnest: Callable[[int], object] = extension.unnest if extension else _library.end

# Notes that a span begins on this thread, or gives None if it would not be recorded. The
# extension's await_span, record_span and drop_span take the result; see libclient/tracing.h.
stamp: Callable[[], bytes | None] = extension.stamp if extension else lambda: None


def range_factory(general: Callable[[str], Any]) -> Callable[[str], Any]:
    """What makes a range from a name alone. The extension's ranges leave decoration, odd names and
    being open twice to the class `general`."""
    if not extension:
        return general
    extension.init_ranges(general)
    make: Callable[[str], Any] = extension.range
    return make


def with_shortcut(function: Function) -> Function:
    """Stands in for gpureel.range, and answers a call with only a name in C. Unlike a function in
    C, it has a __call__ that torch.compile can trace."""
    if not extension:
        return function

    class Base:
        __slots__ = ()
        __wrapped__: Any = staticmethod(function)

        def __call__(self, *args: Any, **kwargs: Any) -> Any:
            return function(*args, **kwargs)

        def __reduce__(self) -> str:
            return function.__name__

    shortcut = extension.shortcut((Base,))
    type(shortcut).__doc__ = function.__doc__
    return cast(Function, shortcut)
