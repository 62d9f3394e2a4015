/* Hooks on PyTorch's functions, which site/_gpureel_trace/pytorch.py chooses.
 *
 * A hook takes the place of the C function by which CPython calls one Python function. The function
 * object stays what it was, so torch.compile, TorchScript, pickle and tracebacks see no change. */
#include <errno.h>
#include <pthread.h>

#include "libclient/adapters/kernels/tracer.h"
#include "libclient/adapters/python/phases.h"
#include "proto/base/array.h"
#include "proto/base/text.h"

#define HOOKS_MAX 64
#define RECORDS_MAX 1024 /* record_functions that are open at once */

/* Where tp_vectorcall_offset lies in a PyTypeObject, counted from the end of its PyObject. */
#define TYPE_VECTORCALL_OFFSET 40

/* One call of a hooked function. */
struct hooked_call {
    PyObject *const *arguments; /* the positional ones */
    size_t count;
    bool has_keywords;
    enum phase phase;
    PyObject *result; /* once it has returned one */
};

struct hook_kind {
    const char *name;
    enum phase phase;
    bool (*before)(const struct hooked_call *call); /* whether to call `after` */
    void (*after)(const struct hooked_call *call);
};

static struct {
    PyObject *function;
    const struct hook_kind *kind;
} hooks[HOOKS_MAX];
static _Atomic size_t hook_count;
static PyObject *name_key, *module_name_key; /* "name" and "__name__", made once for speed */
static vectorcallfunc python_call;
static size_t object_header; /* the size of a PyObject, which is larger in a free-threaded build */

EXPORT int gpureel_python_hook(PyObject *function, const char *kind_name, int header);

enum record_role {
    RECORD_OF_PROGRAM,
    RECORD_DATA,
    RECORD_OPTIMIZER,
};

/* The record_functions that are open. One may end on another thread than it began on. */
static pthread_mutex_t records_lock = PTHREAD_MUTEX_INITIALIZER;
static struct open_function {
    PyObject *object; /* only compared */
    enum record_role role;
    struct timed_range range;
} records[RECORDS_MAX];
static size_t record_count;

static const char *object_type(const PyObject *object)
{
    return ((const char *const *)((const char *)object + object_header))[-1];
}

/* `globals` are a module's, or NULL. */
static bool module_is_in(PyObject *globals, const char *prefix)
{
    PyObject *name = globals ? PyDict_GetItem(globals, module_name_key) : NULL;
    const char *text = name ? PyUnicode_AsUTF8AndSize(name, NULL) : NULL;
    PyErr_Clear();
    return text && text_after(text, prefix);
}

static bool caller_is_in(const char *module_prefix)
{
    return module_is_in(PyEval_GetGlobals(), module_prefix);
}

/* Whether PyTorch itself enters the record_function. contextlib does so on behalf of the function
 * that it decorates, or of the caller of an ExitStack. */
static bool record_is_pytorchs(void)
{
    if (caller_is_in("torch."))
        return true;
    if (!caller_is_in("contextlib"))
        return false;
    PyObject *locals = PyEval_GetLocals(), *get_frame = PySys_GetObject("_getframe");
    PyObject *function = locals ? PyDict_GetItemString(locals, "func") : NULL;
    PyObject *frame = !function && get_frame ? PyObject_CallFunction(get_frame, "i", 1) : NULL;
    PyObject *globals = function ? PyObject_GetAttrString(function, "__globals__")
                        : frame  ? PyObject_GetAttrString(frame, "f_globals")
                                 : NULL;
    bool found = module_is_in(globals, "torch.");
    Py_DecRef(globals);
    Py_DecRef(frame);
    return found;
}

/* Autograd's threads run modules too, where activations are computed again. */
static bool thread_may_begin_phase(void)
{
    if (phases_are_in_work())
        return false;
    PyObject *id =
        provided.graph_task_id ? PyObject_CallObject(provided.graph_task_id, NULL) : NULL;
    bool in_backward = id && PyLong_AsLong(id) != -1;
    Py_DecRef(id);
    PyErr_Clear();
    return !in_backward;
}

static bool work_before(const struct hooked_call *call)
{
    if (!thread_may_begin_phase())
        return false;
    phases_enter_work(call->phase);
    return true;
}

static void work_after(const struct hooked_call *call)
{
    phases_leave_work(call->phase, true);
}

/* A loss is a module too, and DataParallel calls its replicas on threads of their own. */
static bool module_before(const struct hooked_call *call)
{
    if (!thread_may_begin_phase() || call->count == 0)
        return false;
    bool counts = !(provided.loss_class &&
                    PyType_IsSubtype(object_type(call->arguments[0]), provided.loss_class));
    phases_enter_work(counts && !caller_is_in("torch.nn.parallel.") ? PHASE_FORWARD : PHASE_COUNT);
    return true;
}

/* Pickling a tensor saves its storage. */
static bool save_before(const struct hooked_call *call)
{
    return !caller_is_in("torch.storage") && work_before(call);
}

/* The optimizer is the argument at `place`, and any further one may be a closure. */
static bool optimizer_enter(const struct hooked_call *call, size_t place)
{
    if (call->count == 0 || !thread_may_begin_phase())
        return false;
    phases_enter_optimizer(call->arguments[MIN(place, call->count - 1)],
                           call->count > place + 1 || call->has_keywords);
    return true;
}

static bool optimizer_before(const struct hooked_call *call)
{
    return optimizer_enter(call, 0);
}

/* A GradScaler leaves the optimizer's step out when gradients overflow. */
static bool scaler_before(const struct hooked_call *call)
{
    return optimizer_enter(call, 1);
}

static void optimizer_after(const struct hooked_call *call)
{
    (void)call;
    phases_leave_optimizer();
}

static bool always_before(const struct hooked_call *call)
{
    (void)call;
    return true;
}

/* The result is an optimizer class's step. It enters a record_function, but not when compiled. */
static void step_maker_after(const struct hooked_call *call)
{
    if (call->result && object_type(call->result) == object_type(hooks[0].function))
        gpureel_python_hook(call->result, "optimizer", (int)object_header);
}

static bool generation_before(const struct hooked_call *call)
{
    (void)call;
    phases_enter_generation();
    return true;
}

static void generation_after(const struct hooked_call *call)
{
    (void)call;
    phases_leave_generation();
}

static bool token_before(const struct hooked_call *call)
{
    (void)call;
    return !phases_are_in_work();
}

static void token_after(const struct hooked_call *call)
{
    (void)call;
    phases_finish_token();
}

/* Every optimizer's step is wrapped by a function of `*args`, which enters the record_function. */
static const void *caller_optimizer(void)
{
    PyObject *locals = PyEval_GetLocals();
    PyObject *arguments = locals ? PyDict_GetItemString(locals, "args") : NULL;
    const void *optimizer = arguments ? PyTuple_GetItem(arguments, 0) : NULL;
    PyErr_Clear();
    return optimizer ?: Py_None;
}

/* Of PyTorch's own record_functions, two tell of phases, and the others are left out. */
static bool record_begin(struct open_function *record, const char *name)
{
    if (!record_is_pytorchs()) {
        timed_range_begin(&record->range, name, true);
    } else if (text_after(name, "enumerate(DataLoader)#") && !phases_are_in_work()) {
        record->role = RECORD_DATA;
        phases_enter_work(PHASE_DATA);
    } else if (text_after(name, "Optimizer.step#") && !phases_are_in_optimizer() &&
               thread_may_begin_phase()) {
        record->role = RECORD_OPTIMIZER;
        phases_enter_optimizer(caller_optimizer(), true);
    } else {
        return false;
    }
    return true;
}

/* `error` is the type of the exception that ends the record_function. After a StopIteration the
 * loader gave no batch, so no range is recorded. */
static void record_end(struct open_function *record, PyObject *error)
{
    if (record->role == RECORD_DATA)
        phases_leave_work(PHASE_DATA, error != PyExc_StopIteration);
    else if (record->role == RECORD_OPTIMIZER)
        phases_leave_optimizer();
    else
        timed_range_end(&record->range, true);
}

static bool record_enter(const struct hooked_call *call)
{
    struct open_function record = {.object = call->count > 0 ? call->arguments[0] : NULL};
    PyObject *name = record.object ? PyObject_GetAttr(record.object, name_key) : NULL;
    const char *text = name ? PyUnicode_AsUTF8AndSize(name, NULL) : NULL;
    PyErr_Clear();
    bool begun = text && record_begin(&record, text);
    Py_DecRef(name);
    if (!begun)
        return false;

    pthread_mutex_lock(&records_lock);
    bool kept = record_count < RECORDS_MAX && !PyErr_Occurred();
    if (kept)
        records[record_count++] = record;
    pthread_mutex_unlock(&records_lock);
    if (!kept)
        record_end(&record, NULL);
    return false;
}

static bool record_exit(const struct hooked_call *call)
{
    struct open_function record = {0};
    pthread_mutex_lock(&records_lock);
    for (size_t i = record_count; call->count > 1 && !record.object && i-- > 0;) {
        if (records[i].object == call->arguments[0]) {
            record = records[i];
            array_remove(records, &record_count, i, 1, sizeof(record));
        }
    }
    pthread_mutex_unlock(&records_lock);
    if (record.object)
        record_end(&record, call->arguments[1]);
    return false;
}

static const struct hook_kind kinds[] = {
    {"module", PHASE_FORWARD, module_before, work_after},
    {"backward", PHASE_BACKWARD, work_before, work_after},
    {"save", PHASE_CHECKPOINT, save_before, work_after},
    {"quiet", PHASE_COUNT, work_before, work_after},
    {"scaler", PHASE_OPTIMIZER, scaler_before, optimizer_after},
    {"optimizer", PHASE_OPTIMIZER, optimizer_before, optimizer_after},
    {"step maker", PHASE_COUNT, always_before, step_maker_after},
    {"generate", PHASE_PREFILL, generation_before, generation_after},
    {"token", PHASE_DECODE, token_before, token_after},
    {"enter", PHASE_COUNT, record_enter, NULL},
    {"exit", PHASE_COUNT, record_exit, NULL},
};

/* An exception from a signal's handler takes the place of the function's result. */
static PyObject *hook_call(PyObject *function, PyObject *const *arguments, size_t count,
                           PyObject *keywords)
{
    size_t i = 0;
    while (hooks[i].function != function)
        i++;
    const struct hook_kind *kind = hooks[i].kind;
    struct hooked_call call = {arguments, count & ~PY_VECTORCALL_ARGUMENTS_OFFSET, keywords != NULL,
                               kind->phase, NULL};
    timed_ranges_resume();
    bool follows = kind->before(&call);
    PyObject *result = PyErr_Occurred() ? NULL : python_call(function, arguments, count, keywords);
    if (!follows)
        return result;

    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    call.result = result;
    timed_ranges_resume();
    kind->after(&call);
    if (PyErr_Occurred()) {
        PyObject *replaced[] = {result, type, value, traceback};
        for (i = 0; i < COUNT_OF(replaced); i++)
            Py_DecRef(replaced[i]);
        return NULL;
    }
    PyErr_Restore(type, value, traceback);
    return result;
}

/* `function` is a Python function, which is kept for good, and `header` the size of a PyObject.
 * Gives 0 or a negative errno. */
int gpureel_python_hook(PyObject *function, const char *kind_name, int header)
{
    const struct hook_kind *kind = kinds;
    while (kind < kinds + COUNT_OF(kinds) && !text_equal(kind->name, kind_name))
        kind++;
    if (kind == kinds + COUNT_OF(kinds))
        return -EINVAL;

    name_key = name_key ?: PyUnicode_InternFromString("name");
    module_name_key = module_name_key ?: PyUnicode_InternFromString("__name__");
    if (!name_key || !module_name_key)
        return -ENOMEM;

    object_header = (size_t)header;
    ssize_t offset = *(const ssize_t *)(object_type(function) + header + TYPE_VECTORCALL_OFFSET);
    vectorcallfunc *slot = (vectorcallfunc *)((char *)function + offset);
    python_call = python_call ?: *slot;
    if (*slot == hook_call)
        return 0;
    if (*slot != python_call || hook_count == HOOKS_MAX)
        return -EBUSY;

    Py_IncRef(function);
    hooks[hook_count++] = (__typeof__(hooks[0])){function, kind};
    if (PyFunction_SetVectorcall)
        PyFunction_SetVectorcall(function, hook_call);
    else
        *slot = hook_call;
    return 0;
}

/* Hands over the objects that the hooks use, which are kept for good. Each may be None. */
EXPORT int gpureel_python_provide(PyObject *objects);
int gpureel_python_provide(PyObject *objects)
{
    PyObject **members[] = {&provided.loss_class, &provided.graph_task_id, &provided.set_eval_frame,
                            &provided.span_begin, &provided.span_end,      &provided.cuda,
                            &provided.raw_stream};
    Py_IncRef(objects);
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        PyObject *object = PyTuple_GetItem(objects, (ssize_t)i);
        *members[i] = object == Py_None ? NULL : object;
    }
    return 0;
}

/* Records the spans that have ended. Call it with `last` before PyTorch is torn down. */
EXPORT int gpureel_python_read_spans(int last);
int gpureel_python_read_spans(int last)
{
    cuda_spans_read(last);
    return 0;
}
