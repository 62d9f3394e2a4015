/* The HSA runtime's start, and librocprofiler-sdk-roctx. Both need rocprofiler-register, and
 * neither needs the SDK. */
#include <dlfcn.h>
#include <stdlib.h>

#include "tests/fakes/annotations/roctx.h"
#include "tests/fakes/rocprofiler/register.h"

int hsa_init(void);
int roctxProfilerPause(uint64_t thread);
int roctxProfilerResume(uint64_t thread);

static uint32_t import(void)
{
    return 1;
}

/* The older kind of tool is loaded only if the SDK has not taken over. */
int hsa_init(void)
{
    uint64_t table[1], identifier;
    const char *older_tool = getenv("HSA_TOOLS_LIB");
    if (rocprofiler_register_library_api_table("hsa", import, 1, (void *[]){table}, 1,
                                               &identifier) != ROCP_REG_SUCCESS &&
        older_tool)
        dlopen(older_tool, RTLD_LAZY);
    return 0;
}

static _Thread_local int level;
static _Atomic uint64_t last_id;

static void own_mark(const char *message)
{
    (void)message;
}

static int own_push(const char *message)
{
    (void)message;
    return level++;
}

static int own_pop(void)
{
    return level > 0 ? --level : -1;
}

static uint64_t own_start(const char *message)
{
    (void)message;
    return ++last_id;
}

static void own_stop(uint64_t id)
{
    (void)id;
}

static int own_control(uint64_t thread)
{
    (void)thread;
    return 0;
}

static struct {
    uint64_t size;
    void (*mark)(const char *);
    int (*push)(const char *);
    int (*pop)(void);
    uint64_t (*start)(const char *);
    void (*stop)(uint64_t);
    void *get_thread_id;
} core = {sizeof(core), own_mark, own_push, own_pop, own_start, own_stop, NULL};

static struct {
    uint64_t size;
    int (*pause)(uint64_t), (*resume)(uint64_t);
} control = {sizeof(control), own_control, own_control};

/* At the first call. */
static void tables_register(void)
{
    static uint64_t names[5] = {sizeof(names)}, calls;
    uint64_t identifier;
    if (calls++ == 0)
        rocprofiler_register_library_api_table("roctx", import, 1,
                                               (void *[]){&core, &control, names}, 3, &identifier);
}

void roctxMarkA(const char *message)
{
    tables_register();
    core.mark(message);
}

int roctxRangePushA(const char *message)
{
    tables_register();
    return core.push(message);
}

int roctxRangePop(void)
{
    tables_register();
    return core.pop();
}

uint64_t roctxRangeStartA(const char *message)
{
    tables_register();
    return core.start(message);
}

void roctxRangeStop(uint64_t id)
{
    tables_register();
    core.stop(id);
}

int roctxProfilerPause(uint64_t thread)
{
    tables_register();
    return control.pause(thread);
}

int roctxProfilerResume(uint64_t thread)
{
    tables_register();
    return control.resume(thread);
}
