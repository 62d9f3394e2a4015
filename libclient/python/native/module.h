/* The extension's functions, which gpureel/_native.py describes. */
#pragma once

#include "libclient/python/native/cpython.h"

PyObject *python_init_ranges(PyObject *module, PyObject *general_class);
PyObject *python_range(PyObject *module, PyObject *name);
PyObject *python_shortcut(PyObject *module, PyObject *bases);
PyObject *python_nest(PyObject *module, PyObject *name);
PyObject *python_unnest(PyObject *module, PyObject *handle);

/* Ranges' times on a GPU, which go to the library as kernels do. */
PyObject *python_stamp(PyObject *module, PyObject *unused);
PyObject *python_await_span(PyObject *module, PyObject *arguments);
PyObject *python_record_span(PyObject *module, PyObject *arguments);
PyObject *python_drop_span(PyObject *module, PyObject *arguments);
