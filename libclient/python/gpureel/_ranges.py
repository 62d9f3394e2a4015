"""Ranges, as context managers and as decorators."""
from __future__ import annotations

import contextlib
import functools
import inspect
import math
from sys import _getframe
from threading import get_ident
from types import FrameType
from typing import (Any, AsyncGenerator, Callable, Generator, Optional, Tuple, TypeVar, Union,
                    cast)

from . import _library, _native, _spans

AnyFunction = Callable[..., Any]
Function = TypeVar("Function", bound=AnyFunction)
Sync = Optional[Callable[[], object]]
Weight = Union[float, Callable[[], float], None]
Opened = Tuple[int, Optional[_spans.Span]]

SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def _traced_as(substitute: AnyFunction) -> Callable[[Function], Function]:
    """Has torch.compile trace `substitute` in place of a function, with no import of PyTorch."""
    def decorate(function: Function) -> Function:
        setattr(function, "_torchdynamo_inline", substitute)
        return function
    return decorate


@_traced_as(lambda name, gpu=False, nest=True: None)
def begin(name: str, gpu: bool = False, nest: bool = True) -> Opened:
    """Begins a range, which `end` may end on any thread and in any order."""
    text = _library.encode(name)
    handle = _native.nest(text) if nest else _library.begin(text)
    return handle, _spans.begin(text) if gpu and handle else None


@_traced_as(lambda opened, weight=None: None)
def end(opened: Opened | None, weight: float | None = None) -> None:
    """`opened` is None if its `begin` was in compiled code. A range with a weight must not nest."""
    if opened is None:
        return
    handle, span = opened
    try:
        if span is not None:
            _spans.end(span)
    finally:
        if weight is None:
            _native.unnest(handle)
        else:
            _library.end_weighted(handle, weight)


def _check_weight(weight: float) -> float:
    if not 0 <= weight < math.inf:
        raise ValueError(f"a range's weight must be finite and at least 0, not {weight!r}")
    return float(weight)


class Range:
    """What `range` gives. One object may be open many times at once."""

    __slots__ = ("_name", "_sync", "_gpu", "_nest", "_weight", "_open", "_inherited")

    def __init__(self, name: str, sync: Sync = None, gpu: bool = False, nest: bool = True,
                 weight: Weight = None) -> None:
        if sync is not None and not callable(sync):
            raise TypeError(f"sync must be a function like torch.cuda.synchronize, not {sync!r}")
        _library.check_text(name)
        self._name, self._sync, self._gpu = name, sync, gpu
        self._nest = nest and weight is None
        self._weight = weight if weight is None or callable(weight) else _check_weight(weight)

        # By the frame that entered them, each with its thread.
        self._open: dict[FrameType, list[tuple[int, Opened]]] = {}

        # The handle that the extension's object had open when this one took its place.
        self._inherited: list[int] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Range, (self._name, self._sync, self._gpu, True, self._weight)

    def __enter__(self) -> None:
        if self._sync is not None:
            self._sync()
        entry = get_ident(), begin(self._name, self._gpu, self._nest)
        self._open.setdefault(_getframe(1), []).append(entry)

    def __exit__(self, kind: type[BaseException] | None, error: object, trace: object) -> None:
        weight = None if callable(self._weight) else self._weight
        try:
            if self._sync is not None and kind is None:
                self._sync()
            if callable(self._weight) and kind is None:
                weight = _check_weight(self._weight())
        finally:
            end(self._take(_getframe(1)), weight)

    def _take(self, frame: FrameType) -> Opened | None:
        """The range that `frame` leaves. An ExitStack leaves from another frame than it entered
        from, and gets its thread's latest."""
        if frame not in self._open:
            frames, thread = list(self._open.copy().items())[::-1], get_ident()
            stacked = [other for other, entries in frames if not other.f_code.co_flags & SUSPENDS
                       and any(owner == thread for owner, _ in entries)]
            if self._inherited and (not stacked or frame.f_code.co_flags & SUSPENDS):
                return self._inherited.pop(), None
            if not frames:
                return None
            frame = stacked[0] if stacked else frames[0][0]
        entries = self._open[frame]
        if len(entries) == 1:
            del self._open[frame]
        return entries.pop()[1]

    def __call__(self, function: Function) -> Function:
        """Covers each call. For a coroutine or a generator, that is from first step to last."""
        wrap = (_wrap_coroutine if inspect.iscoroutinefunction(function)
                else _wrap_generator if inspect.isgeneratorfunction(function)
                else _wrap_async_generator if inspect.isasyncgenfunction(function)
                else _wrap_function)
        wrapper = wrap(function, self._name, self._sync, self._gpu, self._weight)
        return cast(Function, functools.wraps(function)(wrapper))


_plain_range: Callable[[str], Range] = _native.range_factory(Range)


@functools.lru_cache(maxsize=None)
def _tell_compiled_once() -> None:
    _library.tell("ranges inside code that torch.compile compiles are not recorded; put them "
                  "around the call of that code")


def _tell_compiled() -> None:
    if _library.recording():
        _tell_compiled_once()


# torch.compile calls such a function while it traces, and leaves it out of the graph.
setattr(_tell_compiled, "_dynamo_marked_constant", True)


def _compiled_range(name: str, sync: Sync = None, gpu: bool = False,
                    weight: Weight = None) -> contextlib.nullcontext[None]:
    _tell_compiled()
    return contextlib.nullcontext()


@_native.with_shortcut
@_traced_as(_compiled_range)
def range(name: str, sync: Sync = None, gpu: bool = False, weight: Weight = None) -> Range:
    """A phase of the job: a context manager, and a decorator.

    GPU work is asynchronous. With `gpu`, the range is also timed on the GPU's clock, where the
    program has started PyTorch's CUDA, ROCm or XPU. `sync`, such as torch.cuda.synchronize, is
    called before the range begins and, unless an exception ends it, before it ends.

    A thread's ranges nest. Those of generators and tasks may overlap. Ranges that overlap share the
    session's energy by `weight`, which is 1 by default: a number such as a request's tokens, or a
    function that gives it when the range ends without an exception.
    """
    if sync is None and not gpu and weight is None:
        return _plain_range(name)
    return Range(name, sync, gpu, weight=weight)


@_traced_as(_compiled_range)
def _generator_range(name: str, sync: Sync, gpu: bool, weight: Weight) -> Range:
    """What a generator's consumer does between its steps is no part of it, so nothing nests."""
    return Range(name, sync, gpu, nest=False, weight=weight)


def _wrap_function(function: AnyFunction, name: str, sync: Sync, gpu: bool,
                   weight: Weight) -> AnyFunction:
    is_plain = sync is None and not gpu and weight is None

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with range(name) if is_plain else range(name, sync, gpu, weight):
            return function(*args, **kwargs)
    return wrapper


def _wrap_coroutine(function: AnyFunction, name: str, sync: Sync, gpu: bool,
                    weight: Weight) -> AnyFunction:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        with range(name, sync, gpu, weight):
            return await function(*args, **kwargs)
    return wrapper


def _wrap_generator(function: AnyFunction, name: str, sync: Sync, gpu: bool,
                    weight: Weight) -> AnyFunction:
    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with _generator_range(name, sync, gpu, weight):
            return (yield from function(*args, **kwargs))
    return wrapper


def _wrap_async_generator(function: AnyFunction, name: str, sync: Sync, gpu: bool,
                          weight: Weight) -> AnyFunction:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        # There is no asynchronous `yield from`.
        with _generator_range(name, sync, gpu, weight):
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
