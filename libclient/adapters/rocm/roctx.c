/* ROCTx, straight from either of AMD's libraries, so that rocprofiler-sdk need not be loaded. */
#include <gpureel.h>

#include "libclient/adapters/ranges/ranges.h"
#include "libclient/adapters/rocm/rocm.h"

const enum tracer range_tracer = TRACER_ROCTX;

/* libroctx64 tells one callback of each call. */

#define ROCTX_DOMAIN 6

enum operation {
    ROCTX_MARK,
    ROCTX_PUSH,
    ROCTX_POP,
    ROCTX_START,
    ROCTX_STOP
};

struct roctx_arguments {
    const char *message;
    uint64_t id;
};

typedef int roctx_callback(int domain, uint32_t operation, void *arguments);

static int call_trace(int domain, uint32_t operation, void *data)
{
    const struct roctx_arguments *arguments = data;
    if (domain != ROCTX_DOMAIN)
        return 0;
    if (operation == ROCTX_MARK)
        entry_mark(arguments->message);
    else if (operation == ROCTX_PUSH)
        stack_push(0, arguments->message, true);
    else if (operation == ROCTX_POP)
        stack_pop(0);
    else if (operation == ROCTX_START)
        keyed_begin((struct range_key){.id = {arguments->id}}, arguments->message);
    else if (operation == ROCTX_STOP)
        keyed_end((struct range_key){.id = {arguments->id}}, false);
    return 0;
}

void gpureel_rocm_attach(void *register_callback)
{
    ((void (*)(roctx_callback *))register_callback)(call_trace);
}

/* librocprofiler-sdk-roctx calls through tables, which begin like these. */

#define GROUP_OF_TABLES 1 /* its ids are not libroctx64's */

struct roctx_core_table {
    uint64_t size;
    void (*mark)(const char *message);
    int (*push)(const char *message);
    int (*pop)(void);
    uint64_t (*start)(const char *message);
    void (*stop)(uint64_t id);
};

struct roctx_control_table {
    uint64_t size;
    int (*pause)(uint64_t thread);
    int (*resume)(uint64_t thread);
};

/* What the tables held: the library's own functions, or another tool's. */
static struct roctx_core_table next_core;
static struct roctx_control_table next_control;

static void table_mark(const char *message)
{
    entry_mark(message);
    next_core.mark(message);
}

static int table_push(const char *message)
{
    stack_push(0, message, true);
    return next_core.push(message);
}

static int table_pop(void)
{
    stack_pop(0);
    return next_core.pop();
}

static uint64_t table_start(const char *message)
{
    uint64_t id = next_core.start(message);
    keyed_begin((struct range_key){GROUP_OF_TABLES, {id}}, message);
    return id;
}

static void table_stop(uint64_t id)
{
    keyed_end((struct range_key){GROUP_OF_TABLES, {id}}, false);
    next_core.stop(id);
}

static int table_pause(uint64_t thread)
{
    gpureel_pause();
    return next_control.pause(thread);
}

static int table_resume(uint64_t thread)
{
    gpureel_resume();
    return next_control.resume(thread);
}

void gpureel_rocm_wrap(void **tables, uint64_t count)
{
    if (count < 2)
        return;
    struct roctx_core_table *core = tables[0];
    struct roctx_control_table *control = tables[1];
    if (core->size < sizeof(*core) || control->size < sizeof(*control) ||
        !gpureel_tracing_claim(TRACER_ROCTX))
        return;

    next_core = *core;
    next_control = *control;
    *core = (struct roctx_core_table){core->size, table_mark,  table_push,
                                      table_pop,  table_start, table_stop};
    *control = (struct roctx_control_table){control->size, table_pause, table_resume};
}
