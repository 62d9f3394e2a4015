#include "libclient/python/native/module.h"

#include <string.h>

#include "libclient/include/gpureel.h"
#include "libclient/tracing.h"
#include "proto/base/array.h"

struct callable {
    PyObject object;
    void *vectorcall;
};

/* A range with a plain name and no options, which is open at most once at a time. All other work
 * goes to an object of the general class, which is written in Python. */
struct plain_range {
    struct callable head;
    PyObject *name;
    const char *text; /* belongs to `name` */
    uint64_t handle;
    bool is_open;
    PyObject *general; /* stands in for this object, once that was entered while open */
};

static PyObject *plain_type, *general_type;
static struct plain_range *latest[61]; /* by the address of the name, to be given out again */
static PyObject *asyncio_name, *get_running_loop, *current_task;

/* What `get_running_loop` is in C, which is quicker to call. */
static struct {
    PyCFunction function;
    PyObject *self;
} direct;

/* The program's asyncio is looked for but not imported, which would take tens of milliseconds. */
static bool asyncio_find(void)
{
    PyObject *asyncio = PyDict_GetItem(PyImport_GetModuleDict(), asyncio_name);
    if (!asyncio)
        return false;
    if (!current_task)
        current_task = PyObject_GetAttrString(asyncio, "current_task");
    if (current_task)
        get_running_loop = PyObject_GetAttrString(asyncio, "_get_running_loop");
    if (get_running_loop && PyCFunction_GetFlags(get_running_loop) == METH_NOARGS) {
        direct.function = PyCFunction_GetFunction(get_running_loop);
        direct.self = PyCFunction_GetSelf(get_running_loop);
    }
    PyErr_Clear(); /* it may be half imported, or written in Python */
    return get_running_loop;
}

/* Sets `*task` to the address of the asyncio task that is running, or to NULL. False if a signal's
 * handler raised an exception meanwhile. */
static bool task_identify(const void **task)
{
    *task = NULL;
    if (!get_running_loop && !asyncio_find())
        return true;
    PyObject *found = direct.function ? direct.function(direct.self, NULL)
                                      : PyObject_CallObject(get_running_loop, NULL);
    if (found && found != Py_None) {
        PyObject *loop = found;
        found = PyObject_CallFunction(current_task, "(O)", loop);
        Py_DecRef(loop);
    }
    *task = found == Py_None ? NULL : found;
    Py_DecRef(found);
    return found;
}

PyObject *python_nest(PyObject *module, PyObject *name)
{
    (void)module;
    const char *text = PyBytes_AsString(name);
    const void *task;
    if (!text || !task_identify(&task))
        return NULL;
    return PyLong_FromUnsignedLongLong(gpureel_tracing_nest(text, task));
}

PyObject *python_unnest(PyObject *module, PyObject *handle)
{
    (void)module;
    uint64_t number = PyLong_AsUnsignedLongLong(handle);
    if (PyErr_Occurred())
        return NULL;
    if (number != 0)
        gpureel_tracing_unnest(number);
    return python_none();
}

static PyObject *general_create(PyObject *name)
{
    return PyObject_CallFunction(general_type, "(O)", name);
}

/* Python code may let other threads run, so this object is looked at again afterwards. */
static bool plain_hand_over(struct plain_range *range)
{
    PyObject *general = general_create(range->name);
    if (!general || range->general) {
        Py_DecRef(general);
        return general;
    }
    PyObject *inherited = PyObject_GetAttrString(general, "_inherited");
    PyObject *result =
        inherited && range->is_open
            ? PyObject_CallMethod(inherited, "append", "K", (unsigned long long)range->handle)
            : python_none();
    range->general = general;
    Py_DecRef(inherited);
    Py_DecRef(result);
    return inherited && result;
}

static PyObject *plain_enter(struct plain_range *range, PyObject *unused)
{
    (void)unused;
    const void *task = NULL;
    bool wanted = GPUREEL_GATE_IS_OPEN;
    if (wanted && !task_identify(&task))
        return NULL;
    if (range->is_open && !range->general && !plain_hand_over(range))
        return NULL;
    if (range->general)
        return PyObject_CallMethod(range->general, "__enter__", NULL);

    range->is_open = true;
    range->handle = wanted ? gpureel_tracing_nest(range->text, task) : 0;
    return python_none();
}

static PyObject *plain_exit(struct plain_range *range, PyObject *unused)
{
    (void)unused;
    if (range->general)
        return PyObject_CallMethod(range->general, "__exit__", "OOO", Py_None, Py_None, Py_None);
    if (range->is_open && range->handle != 0)
        gpureel_tracing_unnest(range->handle);
    range->is_open = false;
    return python_none();
}

/* A range is its own bound __enter__ and __exit__, which spares `with` two allocations. So the
 * number of arguments tells what a call is for. */
static PyObject *plain_dispatch(struct plain_range *range, size_t count, PyObject *first)
{
    if (count == 0)
        return plain_enter(range, NULL);
    if (count == 3)
        return plain_exit(range, NULL);
    if (count != 1) {
        PyErr_SetString(PyExc_TypeError, "a range decorates one function");
        return NULL;
    }

    PyObject *general = general_create(range->name);
    PyObject *result = general ? PyObject_CallFunction(general, "(O)", first) : NULL;
    Py_DecRef(general);
    return result;
}

static PyObject *plain_vectorcall(struct plain_range *range, PyObject *const *arguments,
                                  size_t count, PyObject *keywords)
{
    count &= ~PY_VECTORCALL_ARGUMENTS_OFFSET;
    return plain_dispatch(range, keywords ? SIZE_MAX : count, count ? arguments[0] : NULL);
}

static PyObject *plain_call(struct plain_range *range, PyObject *arguments, PyObject *keywords)
{
    size_t count =
        keywords && PyObject_IsTrue(keywords) ? SIZE_MAX : (size_t)PyTuple_Size(arguments);
    return plain_dispatch(range, count, count == 1 ? PyTuple_GetItem(arguments, 0) : NULL);
}

/* The descriptor of __enter__ or __exit__. The class itself gives the ordinary method. */
struct binder {
    PyObject object;
    PyObject *method;
};

static PyObject *binder_get(struct binder *binder, PyObject *range, PyObject *type)
{
    (void)type;
    PyObject *bound = range ?: binder->method;
    Py_IncRef(bound);
    return bound;
}

static PyObject *plain_reduce(struct plain_range *range, PyObject *unused)
{
    (void)unused;
    PyObject *general = general_create(range->name);
    PyObject *result = general ? PyObject_CallMethod(general, "__reduce__", NULL) : NULL;
    Py_DecRef(general);
    return result;
}

static PyObject *plain_refuse_new(void)
{
    PyErr_SetString(PyExc_TypeError, "call gpureel.range to make a range");
    return NULL;
}

static void plain_destroy(struct plain_range *range)
{
    Py_DecRef(range->name);
    if (range->general)
        Py_DecRef(range->general);
    PyObject_Free(range);
    Py_DecRef(plain_type);
}

/* Whether only `latest` refers to it, and it is as good as new. */
static bool plain_is_unused(const struct plain_range *range)
{
    return range->head.object.ob_refcnt == 1 && !range->is_open && !range->general;
}

PyObject *python_range(PyObject *module, PyObject *name)
{
    (void)module;
    struct plain_range **kept = &latest[(uintptr_t)name / sizeof(PyObject) % COUNT_OF(latest)];
    if (*kept && (*kept)->name == name && plain_is_unused(*kept)) {
        Py_IncRef(&(*kept)->head.object);
        return &(*kept)->head.object;
    }

    ssize_t size;
    const char *text = PyUnicode_AsUTF8AndSize(name, &size);
    if (!text || strlen(text) != (size_t)size) {
        PyErr_Clear();
        return general_create(name);
    }

    struct plain_range *range = PyObject_Malloc(sizeof(*range));
    if (!range)
        return PyErr_NoMemory();
    *range = (struct plain_range){.head.vectorcall = plain_vectorcall, .name = name, .text = text};
    Py_IncRef(name);
    PyObject *made = PyObject_Init(&range->head.object, (PyTypeObject *)plain_type);
    PyObject *replaced = (PyObject *)*kept;
    *kept = range;
    Py_IncRef(made);
    Py_DecRef(replaced);
    return made;
}

static PyMemberDef callable_members[] = {
    {"__vectorcalloffset__", Py_T_PYSSIZET, offsetof(struct callable, vectorcall), Py_READONLY,
     NULL},
    {0},
};

/* Makes a type whose objects begin with a struct callable. */
static PyObject *callable_type_create(const char *name, int size, PyType_Slot *slots,
                                      PyObject *bases)
{
    PyType_Spec spec = {name, size, 0, Py_TPFLAGS_HAVE_VERSION_TAG | Py_TPFLAGS_HAVE_VECTORCALL,
                        slots};
    PyObject *type = PyType_FromSpecWithBases(&spec, bases);
    if (type && strncmp(Py_GetVersion(), "3.8.", 4) == 0)
        ((struct python38_type *)type)->tp_vectorcall_offset =
            offsetof(struct callable, vectorcall);
    return type;
}

static bool plain_type_bind(const char *name)
{
    static PyType_Slot slots[] = {
        {Py_tp_new, plain_refuse_new}, {Py_tp_descr_get, binder_get}, {0}};
    static PyType_Spec spec = {"gpureel.binder", sizeof(struct binder), 0, 0, slots};
    PyObject *type = PyType_FromSpecWithBases(&spec, NULL);
    struct binder *binder = type ? (void *)PyType_GenericAlloc((PyTypeObject *)type, 0) : NULL;
    return binder && (binder->method = PyObject_GetAttrString(plain_type, name)) &&
           PyObject_SetAttrString(plain_type, name, &binder->object) == 0;
}

static bool plain_type_create(void)
{
    static PyMethodDef methods[] = {
        {"__enter__", plain_enter, METH_NOARGS, NULL},
        {"__exit__", plain_exit, METH_VARARGS, NULL},
        {"__reduce__", plain_reduce, METH_NOARGS, NULL},
        {0},
    };
    static PyType_Slot slots[] = {
        {Py_tp_new, plain_refuse_new}, {Py_tp_dealloc, plain_destroy},    {Py_tp_call, plain_call},
        {Py_tp_methods, methods},      {Py_tp_members, callable_members}, {0},
    };
    plain_type = callable_type_create("gpureel.Range", sizeof(struct plain_range), slots, NULL);
    return plain_type && plain_type_bind("__enter__") && plain_type_bind("__exit__");
}

PyObject *python_init_ranges(PyObject *module, PyObject *general_class)
{
    (void)module;
    Py_IncRef(general_class);
    general_type = general_class;
    if (!(asyncio_name = PyUnicode_InternFromString("asyncio")))
        return NULL;

    /* The package may be imported again, while ranges from before still exist. */
    return plain_type || plain_type_create() ? python_none() : NULL;
}

/* A call with more than a name goes to the __call__ of the shortcut's base class. */
static PyObject *shortcut_vectorcall(PyObject *shortcut, PyObject *const *arguments, size_t flagged,
                                     PyObject *keywords)
{
    ssize_t count = (ssize_t)(flagged & ~PY_VECTORCALL_ARGUMENTS_OFFSET);
    if (count == 1 && !keywords)
        return python_range(NULL, arguments[0]);

    PyObject *method = PyObject_GetAttrString(shortcut, "__call__");
    PyObject *positional = PyTuple_New(count), *named = PyDict_New();
    bool packed = method && positional && named;
    for (ssize_t i = 0; packed && i < count; i++) {
        Py_IncRef(arguments[i]);
        PyTuple_SetItem(positional, i, arguments[i]);
    }
    for (ssize_t i = 0; packed && keywords && i < PyTuple_Size(keywords); i++)
        packed = PyDict_SetItem(named, PyTuple_GetItem(keywords, i), arguments[count + i]) == 0;
    PyObject *result = packed ? PyObject_Call(method, positional, named) : NULL;
    Py_DecRef(named);
    Py_DecRef(positional);
    Py_DecRef(method);
    return result;
}

PyObject *python_shortcut(PyObject *module, PyObject *bases)
{
    (void)module;
    static PyType_Slot slots[] = {
        {Py_tp_new, plain_refuse_new}, {Py_tp_members, callable_members}, {0}};
    PyObject *type = callable_type_create("gpureel.range", sizeof(struct callable), slots, bases);
    struct callable *shortcut = type ? (void *)PyType_GenericAlloc((PyTypeObject *)type, 0) : NULL;
    if (shortcut)
        shortcut->vectorcall = shortcut_vectorcall;
    return (PyObject *)shortcut;
}
