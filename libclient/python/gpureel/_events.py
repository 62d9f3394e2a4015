"""Ranges, marks, values and counts."""
from __future__ import annotations

import contextlib
import functools
import inspect
from sys import _getframe
from types import FrameType
from typing import Any, AsyncGenerator, Callable, Generator, Optional, SupportsFloat, TypeVar, cast

from . import _library
from ._library import begin, encode, end

AnyFunction = Callable[..., Any]
Function = TypeVar("Function", bound=AnyFunction)
Sync = Optional[Callable[[], object]]


class range:
    """A phase of the job: a context manager, and a decorator.

    GPU work is asynchronous. `sync`, such as torch.cuda.synchronize, is called before the range
    begins and, unless an exception ends it, before it ends.

    Ranges may overlap in any way, as those of threads, generators and tasks do, and one object may
    be open many times at once.
    """

    __slots__ = ("_name", "_text", "_sync", "_vacant", "_frame", "_handle")

    def __init__(self, name: str, sync: Sync = None) -> None:
        if sync is not None and not callable(sync):
            raise TypeError(f"sync must be a function like torch.cuda.synchronize, not {sync!r}")
        self._name = name
        self._text = name.encode() if type(name) is str and name.isprintable() else encode(name)
        self._sync = sync
        self._vacant = True  # deleted, which is atomic, by the `with` that takes the next two
        self._frame: FrameType | None = None
        self._handle = 0

    def __enter__(self) -> None:
        if self._sync is not None:
            self._sync()
        try:
            del self._vacant
        except AttributeError:
            _overlaps.append((self, _getframe(1), begin(self._text)))
        else:
            self._frame = _getframe(1)
            self._handle = begin(self._text)

    def __exit__(self, kind: type[BaseException] | None, error: object, trace: object) -> None:
        try:
            if self._sync is not None and kind is None:
                self._sync()
        finally:
            if not _overlaps or not self._end_overlap(_getframe(1)):
                end(self._handle)
                self._frame = None
                self._vacant = True

    def _end_overlap(self, frame: FrameType) -> bool:
        """False if the frame's range is the object's own. An ExitStack leaves from another frame
        than it entered from, and so gets the latest."""
        ours = [entry for entry in _overlaps[::-1] if entry[0] is self]
        exact = [entry for entry in ours if entry[1] is frame]
        for entry in exact if exact or self._frame is frame else ours:
            with contextlib.suppress(ValueError):
                _overlaps.remove(entry)
                end(entry[2])
                return True
        return False

    def __call__(self, function: Function) -> Function:
        """Covers each call. For a coroutine or a generator, that is from first step to last."""
        wrap = (_wrap_coroutine if inspect.iscoroutinefunction(function)
                else _wrap_generator if inspect.isgeneratorfunction(function)
                else _wrap_async_generator if inspect.isasyncgenfunction(function)
                else _wrap_function)
        return cast(Function, functools.wraps(function)(wrap(function, self._name, self._sync)))


# Ranges whose object was open already, with the frame of the `with` and the handle.
_overlaps: list[tuple[range, FrameType, int]] = []


def _wrap_function(function: AnyFunction, name: str, sync: Sync) -> AnyFunction:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with range(name, sync):
            return function(*args, **kwargs)
    return wrapper


def _wrap_coroutine(function: AnyFunction, name: str, sync: Sync) -> AnyFunction:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        with range(name, sync):
            return await function(*args, **kwargs)
    return wrapper


def _wrap_generator(function: AnyFunction, name: str, sync: Sync) -> AnyFunction:
    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with range(name, sync):
            return (yield from function(*args, **kwargs))
    return wrapper


def _wrap_async_generator(function: AnyFunction, name: str, sync: Sync) -> AnyFunction:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        # There is no asynchronous `yield from`.
        with range(name, sync):
            inner = function(*args, **kwargs)
            step = inner.asend(None)
            while True:
                try:
                    item = await step
                except StopAsyncIteration:
                    return
                try:
                    step = inner.asend((yield item))
                except GeneratorExit:
                    await inner.aclose()
                    raise
                except BaseException as error:
                    step = inner.athrow(error)
    return wrapper


def mark(text: str) -> None:
    """Notes an instant, also while paused."""
    _library.mark(encode(text))


def value(name: str, level: SupportsFloat) -> None:
    """Records a level, such as a loss. The report tells when it turns NaN or infinite."""
    _library.value(encode(name), float(level))


def count(name: str, delta: SupportsFloat) -> None:
    """Adds to a total, such as of tokens, that is summed over the session's processes."""
    _library.count(encode(name), float(delta))
