"""Adapters in a process that opens its own session, and goes on after that."""
from __future__ import annotations

import contextlib
import ctypes
import importlib
import os
import sys
from typing import Any

from . import _library

PYTHON_TRACER = "_gpureel_trace"

_python_tracer: Any = None


def _path(name: str) -> str:
    return os.path.join(os.path.dirname(_library.path() or ""), "gpureel", name)


def _is_first_in(variable: str, name: str) -> bool:
    return os.path.realpath(os.environ.get(variable, "").partition(":")[0]) == _path(name)


def _attach_cuda() -> None:
    with contextlib.suppress(OSError):
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
        if driver.cuDeviceGet(ctypes.byref(ctypes.c_int()), 0) == 0:  # it has started
            ctypes.CDLL(_path("libgpureel-cuda.so")).InitializeInjection()


def _attach_python() -> None:
    global _python_tracer
    sys.path.insert(0, _path("python"))
    try:
        _python_tracer = importlib.import_module(PYTHON_TRACER)
    finally:
        sys.path.remove(_path("python"))
    _python_tracer.start()


def attach() -> None:
    """CUDA and Python look for their adapters only as they start. Neither attaches twice."""
    if _is_first_in("CUDA_INJECTION64_PATH", "libgpureel-cuda.so"):
        _attach_cuda()
    if _is_first_in("PYTHONPATH", "python"):
        _attach_python()


def flush() -> None:
    """Records what the adapters hold, which would otherwise come too late."""
    if _python_tracer:
        _python_tracer.flush()
    if _library.path():
        with contextlib.suppress(OSError):
            ctypes.CDLL(_path("libgpureel-cuda.so"), os.RTLD_NOLOAD).gpureel_cuda_flush()
