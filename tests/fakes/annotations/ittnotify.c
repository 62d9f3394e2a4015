#include "tests/fakes/annotations/ittnotify.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define EARLY_MAX 8

enum {
    __itt_group_control = 1 << 1,
    __itt_group_structure = 1 << 12,
    __itt_group_all = -1,
};

typedef struct {
    const char *name;
    void **func_ptr;
    void *init_func, *null_func;
    int group;
} __itt_api_info;

/* Its beginning. */
typedef struct {
    unsigned char magic[8];
    unsigned long version_major, version_minor, version_build;
    long api_initialized, mutex_initialized, atomic_counter;
    pthread_mutex_t mutex;
    void *lib, *error_handler, *dll_path_ptr;
    __itt_api_info *api_list_ptr;
} __itt_global;

static __itt_api_info entries[] = {
    {.name = "__itt_pause", .group = __itt_group_control},
    {.name = "__itt_resume", .group = __itt_group_control},
    {.name = "__itt_detach", .group = __itt_group_control},
    {.name = "__itt_pause_scoped", .group = __itt_group_control},
    {.name = "__itt_resume_scoped", .group = __itt_group_control},
    {.name = "__itt_domain_create", .group = __itt_group_structure},
    {.name = "__itt_string_handle_create", .group = __itt_group_structure},
    {.name = "__itt_id_create", .group = __itt_group_structure},
    {.name = "__itt_task_begin", .group = __itt_group_structure},
    {.name = "__itt_task_begin_fn", .group = __itt_group_structure},
    {.name = "__itt_task_end", .group = __itt_group_structure},
    {.name = "__itt_task_begin_overlapped", .group = __itt_group_structure},
    {.name = "__itt_task_end_overlapped", .group = __itt_group_structure},
    {.name = "__itt_region_begin", .group = __itt_group_structure},
    {.name = "__itt_region_end", .group = __itt_group_structure},
    {.name = "__itt_frame_begin_v3", .group = __itt_group_structure},
    {.name = "__itt_frame_end_v3", .group = __itt_group_structure},
    {.name = "__itt_marker", .group = __itt_group_structure},
    {0},
};

static __itt_global global = {
    .version_major = 3, .version_build = 20250807, .api_list_ptr = entries};

static void *slots[sizeof(entries) / sizeof(*entries)];

static void collector_load(void)
{
    const char *path = getenv("INTEL_LIBITTNOTIFY64");
    global.lib = path ? dlopen(path, RTLD_LAZY) : NULL;
    void (*start)(void *, int) = global.lib ? dlsym(global.lib, "__itt_api_init") : NULL;

    /* A collector must set every slot. */
    for (size_t i = 0; entries[i].name; i++) {
        entries[i].func_ptr = &slots[i];
        slots[i] = start ? (void *)abort : NULL;
    }
    if (start)
        start(&global, __itt_group_all);
}

void *fake_itt_function(const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, collector_load);
    for (size_t i = 0; entries[i].name; i++)
        if (strcmp(entries[i].name, name) == 0)
            return slots[i];
    abort();
}

static void *collector_create(const char *function, const char *text)
{
    return ((void *(*)(const char *))fake_itt_function(function))(text);
}

__itt_domain *__itt_domain_create(const char *name)
{
    static __itt_domain early[EARLY_MAX];
    static size_t count;
    if (global.lib)
        return collector_create("__itt_domain_create", name);
    if (!getenv("INTEL_LIBITTNOTIFY64") || count == EARLY_MAX)
        return NULL;
    early[count] = (__itt_domain){.flags = 1, .nameA = name};
    return &early[count++];
}

__itt_string_handle *__itt_string_handle_create(const char *text)
{
    static __itt_string_handle early[EARLY_MAX];
    static size_t count;
    if (global.lib)
        return collector_create("__itt_string_handle_create", text);
    if (!getenv("INTEL_LIBITTNOTIFY64") || count == EARLY_MAX)
        return NULL;
    early[count].strA = text;
    return &early[count++];
}
