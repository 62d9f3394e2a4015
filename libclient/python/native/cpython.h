/* What the extension uses of CPython's stable ABI. It is declared here, so that a build needs no
 * Python. A few names joined that ABI after 3.8, and are the same in the releases before. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#pragma GCC visibility push(default)

typedef struct _object {
    ssize_t ob_refcnt;
    struct _typeobject *ob_type;
} PyObject;

typedef struct _typeobject PyTypeObject;

typedef PyObject *(*PyCFunction)(PyObject *, PyObject *);

#define METH_VARARGS 0x0001
#define METH_NOARGS 0x0004
#define METH_O 0x0008

typedef struct PyMethodDef {
    const char *ml_name;
    void *ml_meth;
    int ml_flags;
    const char *ml_doc;
} PyMethodDef;

#define Py_tp_call 50
#define Py_tp_dealloc 52
#define Py_tp_descr_get 54
#define Py_tp_methods 64
#define Py_tp_new 65
#define Py_tp_members 72

#define Py_T_PYSSIZET 19
#define Py_READONLY 1

typedef struct PyMemberDef {
    const char *name;
    int type;
    ssize_t offset;
    int flags;
    const char *doc;
} PyMemberDef;

/* Python 3.8 calls a vectorcall, but does not take its offset from a spec. Its types begin so. */
struct python38_type {
    struct {
        PyObject ob_base;
        ssize_t ob_size;
    } ob_base;
    const char *tp_name;
    ssize_t tp_basicsize, tp_itemsize;
    void *tp_dealloc;
    ssize_t tp_vectorcall_offset;
};

#define Py_TPFLAGS_HAVE_VECTORCALL (1UL << 11)
/* A bit of a vectorcall's `count` that is no part of the number. */
#define PY_VECTORCALL_ARGUMENTS_OFFSET ((size_t)1 << (8 * sizeof(size_t) - 1))

/* Py_TPFLAGS_DEFAULT of 3.8 and 3.9, without which they do not cache the type's methods. */
#define Py_TPFLAGS_HAVE_VERSION_TAG (1UL << 18)

typedef struct {
    int slot;
    void *pfunc;
} PyType_Slot;

typedef struct {
    const char *name;
    int basicsize, itemsize;
    unsigned flags;
    PyType_Slot *slots;
} PyType_Spec;

#define PYTHON_ABI_VERSION 3

typedef struct PyModuleDef {
    struct {
        PyObject ob_base;
        PyObject *(*m_init)(void);
        ssize_t m_index;
        PyObject *m_copy;
    } m_base;
    const char *m_name, *m_doc;
    ssize_t m_size;
    PyMethodDef *m_methods;
    void *m_slots, *m_traverse, *m_clear, *m_free;
} PyModuleDef;

extern PyObject _Py_NoneStruct; // NOLINT(bugprone-reserved-identifier)
extern PyObject *PyExc_TypeError;

const char *Py_GetVersion(void);
void Py_IncRef(PyObject *);
void Py_DecRef(PyObject *);
int PyArg_ParseTuple(PyObject *, const char *, ...);
PyObject *PyBytes_FromStringAndSize(const char *, ssize_t);
char *PyBytes_AsString(PyObject *);
int PyBytes_AsStringAndSize(PyObject *, char **, ssize_t *);
int PyCFunction_GetFlags(PyObject *);
PyCFunction PyCFunction_GetFunction(PyObject *);
PyObject *PyCFunction_GetSelf(PyObject *);
PyObject *PyDict_GetItem(PyObject *, PyObject *);
PyObject *PyDict_New(void);
int PyDict_SetItem(PyObject *, PyObject *, PyObject *);
void PyErr_Clear(void);
PyObject *PyErr_NoMemory(void);
PyObject *PyErr_Occurred(void);
void PyErr_SetString(PyObject *, const char *);
PyObject *PyImport_GetModuleDict(void);
unsigned long long PyLong_AsUnsignedLongLong(PyObject *);
PyObject *PyLong_FromUnsignedLongLong(unsigned long long);
PyObject *PyModule_Create2(PyModuleDef *, int);
PyObject *PyObject_Call(PyObject *, PyObject *, PyObject *);
PyObject *PyObject_CallFunction(PyObject *, const char *, ...);
PyObject *PyObject_CallMethod(PyObject *, const char *, const char *, ...);
PyObject *PyObject_CallObject(PyObject *, PyObject *);
void PyObject_Free(void *);
PyObject *PyObject_GetAttrString(PyObject *, const char *);
int PyObject_SetAttrString(PyObject *, const char *, PyObject *);
PyObject *PyObject_Init(PyObject *, PyTypeObject *);
int PyObject_IsTrue(PyObject *);
void *PyObject_Malloc(size_t);
PyObject *PyTuple_New(ssize_t);
int PyTuple_SetItem(PyObject *, ssize_t, PyObject *);
ssize_t PyTuple_Size(PyObject *);
PyObject *PyTuple_GetItem(PyObject *, ssize_t);
PyObject *PyType_FromSpecWithBases(PyType_Spec *, PyObject *);
PyObject *PyType_GenericAlloc(PyTypeObject *, ssize_t);
const char *PyUnicode_AsUTF8AndSize(PyObject *, ssize_t *);
PyObject *PyUnicode_InternFromString(const char *);

#pragma GCC visibility pop

#define Py_None (&_Py_NoneStruct)

static inline PyObject *python_none(void)
{
    Py_IncRef(Py_None);
    return Py_None;
}
