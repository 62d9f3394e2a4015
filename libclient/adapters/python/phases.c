#include "libclient/adapters/python/phases.h"

#include <gpureel.h>

#include "libclient/tracing.h"

#define OPTIMIZERS_MAX 64 /* in one step */

struct provided_objects provided;

static _Thread_local struct {
    bool in_work;
    struct timed_range work;

    unsigned optimizer_depth;
    const void *optimizer;
    struct timed_range update;
    bool may_have_closure;
    bool has_passes;         /* this optimizer step has run a forward or a backward pass */
    const void *with_passes; /* an optimizer whose latest step did */

    /* The optimizers that have stepped in this step. The first ended the one before. */
    const void *stepped[OPTIMIZERS_MAX];
    size_t stepped_count;
    struct timed_range step;
    bool steps_overlap;

    unsigned generation_depth;
    struct timed_range token;
    bool has_token;

    struct cuda_place place;
} thread;

/* Runs our Python code, which torch.compile must not take for the program's. `argument` is taken
 * over. Gives NULL if an exception is set. */
static PyObject *call_uncompiled(PyObject *function, PyObject *argument)
{
    PyObject *set = PyErr_Occurred() ? NULL : provided.set_eval_frame;
    PyObject *compiler = set ? PyObject_CallFunctionObjArgs(set, Py_None, NULL) : NULL;
    PyObject *result =
        PyErr_Occurred() ? NULL : PyObject_CallFunctionObjArgs(function, argument, NULL);
    if (compiler && compiler != Py_None) {
        PyObject *type, *value, *traceback;
        PyErr_Fetch(&type, &value, &traceback);
        Py_DecRef(PyObject_CallFunctionObjArgs(set, compiler, NULL));
        PyErr_Restore(type, value, traceback);
    }
    Py_DecRef(compiler);
    Py_DecRef(argument);
    return result;
}

/* PyTorch's current CUDA stream, if the program has started one. */
static struct cuda_place cuda_find_place(void)
{
    static _Atomic bool started;
    struct cuda_place none = {.device = -1};
    if (!provided.raw_stream || PyErr_Occurred())
        return none;
    if (!started) {
        PyObject *flag = PyObject_GetAttrString(provided.cuda, "_initialized");
        started = flag && PyLong_AsLong(flag) == 1;
        Py_DecRef(flag);
    }
    int device = started ? cuda_spans_device() : -1;
    PyObject *index = device >= 0 ? PyLong_FromUnsignedLongLong((unsigned)device) : NULL;
    PyObject *handle =
        index ? PyObject_CallFunctionObjArgs(provided.raw_stream, index, NULL) : NULL;
    struct cuda_place place = {device, handle ? PyLong_AsVoidPtr(handle) : NULL, false};
    Py_DecRef(handle);
    Py_DecRef(index);
    PyErr_Clear();
    return handle ? place : none;
}

/* Edges with nothing between them, as at the end of a step, share one event. */
static struct cuda_place cuda_current_place(void)
{
    if (!thread.place.repeated)
        thread.place = cuda_find_place();
    return thread.place;
}

void timed_ranges_resume(void)
{
    thread.place.repeated = false;
}

void timed_range_begin(struct timed_range *range, const char *name, bool nests)
{
    range->handle = nests ? gpureel_tracing_nest(name, NULL) : gpureel_begin(name);
    if (!range->handle || !gpureel_tracing_stamp_span(&(struct launch){0}))
        return;
    struct cuda_place place = cuda_current_place();
    range->cuda = place.device >= 0 ? cuda_span_begin(name, place) : NULL;
    thread.place.repeated = range->cuda != NULL;
    if (provided.span_end)
        range->span = call_uncompiled(provided.span_begin, PyBytes_FromString(name));
}

void timed_range_end(struct timed_range *range, bool keep)
{
    struct timed_range ended = *range;
    *range = (struct timed_range){0};
    if (ended.cuda)
        thread.place.repeated = cuda_span_end(ended.cuda, keep ? cuda_current_place()
                                                               : (struct cuda_place){.device = -1});
    if (ended.span && ended.span != Py_None && keep)
        Py_DecRef(call_uncompiled(provided.span_end, ended.span));
    else
        Py_DecRef(ended.span);
    if (ended.handle)
        (keep ? gpureel_tracing_unnest : gpureel_tracing_discard)(ended.handle);
}

bool phases_are_in_work(void)
{
    return thread.in_work;
}

/* An optimizer that is given a closure, as by Lightning, runs the passes within its step. Its own
 * work begins after the backward pass. */
void phases_enter_work(enum phase phase)
{
    thread.in_work = true;
    if (thread.optimizer_depth > 0 && !thread.may_have_closure && phase == PHASE_FORWARD)
        return; /* a compiled optimizer is a module */
    if (thread.optimizer_depth > 0 && (phase == PHASE_FORWARD || phase == PHASE_BACKWARD)) {
        timed_range_end(&thread.update, thread.has_passes);
        thread.has_passes = true;
    }
    if (phase != PHASE_COUNT)
        timed_range_begin(&thread.work, phase_name(phase), true);
}

void phases_leave_work(enum phase phase, bool keep)
{
    timed_range_end(&thread.work, keep);
    thread.in_work = false;
    if (thread.optimizer_depth > 0 && phase == PHASE_BACKWARD)
        timed_range_begin(&thread.update, phase_name(PHASE_OPTIMIZER), true);
}

bool phases_are_in_optimizer(void)
{
    return thread.optimizer_depth > 0;
}

void phases_enter_optimizer(const void *optimizer, bool may_have_closure)
{
    if (thread.optimizer_depth++ > 0)
        return;
    thread.optimizer = optimizer;
    thread.may_have_closure = may_have_closure;
    thread.has_passes = false;
    if (optimizer != thread.with_passes)
        timed_range_begin(&thread.update, phase_name(PHASE_OPTIMIZER), true);
}

/* With several optimizers, a step lasts until one of them runs a second time. */
static bool phases_step_is_over(void)
{
    bool over = thread.stepped_count == 0 || thread.stepped_count == OPTIMIZERS_MAX;
    for (size_t i = 0; i < thread.stepped_count; i++)
        over |= thread.stepped[i] == thread.optimizer;
    if (over)
        thread.stepped_count = 0;
    thread.stepped[thread.stepped_count++] = thread.optimizer;
    return over;
}

void phases_leave_optimizer(void)
{
    if (thread.optimizer_depth == 0 || --thread.optimizer_depth > 0)
        return;
    timed_range_end(&thread.update, true);
    thread.with_passes = thread.has_passes ? thread.optimizer : NULL;
    if (!phases_step_is_over())
        return;

    /* A range of the program's that is open now lies across two steps. It keeps its place among the
     * program's ranges, and the steps nest in nothing. */
    thread.steps_overlap |= gpureel_tracing_depth() > (thread.step.handle ? 1 : 0);
    timed_range_end(&thread.step, true);
    timed_range_begin(&thread.step, phase_name(PHASE_STEP), !thread.steps_overlap);
}

void phases_enter_generation(void)
{
    if (thread.generation_depth++ > 0)
        return;
    thread.has_token = false;
    timed_range_begin(&thread.token, phase_name(PHASE_PREFILL), true);
}

/* The time after the last token is not recorded as `decode`. */
void phases_leave_generation(void)
{
    if (--thread.generation_depth == 0)
        timed_range_end(&thread.token, !thread.has_token);
}

void phases_finish_token(void)
{
    if (thread.generation_depth != 1)
        return;
    thread.has_token = true;
    timed_range_end(&thread.token, true);
    timed_range_begin(&thread.token, phase_name(PHASE_DECODE), true);
}
