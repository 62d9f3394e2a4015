/* What the hooks use of CPython beyond what the package's extension does. */
#pragma once

#include "libclient/python/native/cpython.h"

#pragma GCC visibility push(default)

typedef PyObject *(*vectorcallfunc)(PyObject *function, PyObject *const *arguments, size_t count,
                                    PyObject *keywords);

#define Py_TPFLAGS_DISALLOW_INSTANTIATION (1UL << 7)

#define Py_tp_getattro 58
#define Py_tp_setattro 69

extern PyObject *PyExc_StopIteration;

void PyFunction_SetVectorcall(PyObject *, vectorcallfunc) __attribute__((weak)); /* since 3.12 */

PyObject *PyBytes_FromString(const char *);
PyObject *PyDict_GetItemString(PyObject *, const char *);
void PyErr_Fetch(PyObject **, PyObject **, PyObject **);
void PyErr_Restore(PyObject *, PyObject *, PyObject *);
PyObject *PyEval_GetGlobals(void);
PyObject *PyEval_GetLocals(void);
long PyLong_AsLong(PyObject *);
void *PyLong_AsVoidPtr(PyObject *);
PyObject *PyMethod_New(PyObject *, PyObject *);
PyObject *PyObject_CallFunctionObjArgs(PyObject *, ...);
PyObject *PyObject_GenericGetAttr(PyObject *, PyObject *);
PyObject *PyObject_GetAttr(PyObject *, PyObject *);
int PyObject_SetAttr(PyObject *, PyObject *, PyObject *);
PyObject *PySys_GetObject(const char *);
PyObject *PyType_FromSpec(PyType_Spec *);
int PyType_IsSubtype(const void *, const void *);

#pragma GCC visibility pop
