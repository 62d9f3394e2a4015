/* Finding ROCm's libraries in a process, none of which loads a tool without harm. libroctx64 loads
 * none at all. The others leave it to rocprofiler-register, which aborts if it is told of a tool
 * and finds no rocprofiler-sdk. */
#include "libclient/adapters/rocm/rocm.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "libclient/adapters/shims/shim.h"

#define ROCTX_PREFIX "libroctx64" /* wheels add a hash to the name */
#define ROCTX_FUNCTION "roctxRegisterTracerCallback"
#define REGISTER_FUNCTION "rocprofiler_register_library_api_table"
#define ROCP_REG_NO_TOOLS 1

#define ADAPTER_CALL(function, ...)                                                                \
    do {                                                                                           \
        __typeof__(function) *imported = shim_import(ROCM_ADAPTER, #function);                     \
        if (imported)                                                                              \
            imported(__VA_ARGS__);                                                                 \
        dlerror();                                                                                 \
    } while (0)

/* Looks in a library that is loaded, perhaps privately, and in those that it depends on. */
static void *library_find(const char *path, const char *function)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    void *found = library ? dlsym(library, function) : NULL;
    if (library)
        dlclose(library);
    return found;
}

static void roctx_attach(void *register_callback)
{
    if (register_callback)
        ADAPTER_CALL(gpureel_rocm_attach, register_callback);
    dlerror();
}

struct roctx_search {
    uintptr_t address;
    const char *path; /* of the libroctx64 that holds the address */
};

static int roctx_search_visit(struct dl_phdr_info *library, size_t size __attribute__((unused)),
                              void *context)
{
    struct roctx_search *search = context;
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD ||
            search->address - (library->dlpi_addr + segment->p_vaddr) >= segment->p_memsz)
            continue;
        const char *path = library->dlpi_name, *slash = strrchr(path, '/');
        if (strncmp(slash ? slash + 1 : path, ROCTX_PREFIX, strlen(ROCTX_PREFIX)) == 0)
            search->path = path;
        return 1;
    }
    return 0;
}

/* The start-up code that is linked into every library calls this if anything defines it. Short of
 * an audit library, it is the one way to learn of a dlopen: wrapping that call would change where
 * it searches. A program built for gprof has its own. */
EXPORT void __gmon_start__(void);
void __gmon_start__(void)
{
    if (!shim_start())
        return;

    /* dladdr would search the library's symbols too, and _dl_find_object needs glibc 2.35. */
    int saved = errno;
    struct roctx_search search = {.address = (uintptr_t)__builtin_return_address(0)};
    if (shim_is_wanted())
        dl_iterate_phdr(roctx_search_visit, &search);
    if (search.path)
        roctx_attach(library_find(search.path, ROCTX_FUNCTION));
    errno = saved;
}

/* For a program whose libraries do not call __gmon_start__. */
__attribute__((constructor)) static void rocm_start(void)
{
    if (!shim_start() || !shim_is_wanted())
        return;
    int saved = errno;
    roctx_attach(dlsym(RTLD_DEFAULT, ROCTX_FUNCTION));
    errno = saved;
}

typedef int register_function(const char *name, void *import, uint32_t version, void **tables,
                              uint64_t count, void *identifier);

/* `in_runtime` is an address in the caller, whose own copy of the library may be a private one. */
static register_function *register_find(void *in_runtime)
{
    Dl_info runtime;
    if (!dlsym)
        return NULL;
    void *function = dlsym(RTLD_NEXT, REGISTER_FUNCTION);
    if (!function && dladdr(in_runtime, &runtime) && runtime.dli_fname)
        function = library_find(runtime.dli_fname, REGISTER_FUNCTION);
    dlerror();
    return function;
}

/* HSA, HIP and the SDK's ROCTx each announce their tables of functions here. */
EXPORT register_function rocprofiler_register_library_api_table;
int rocprofiler_register_library_api_table(const char *name, void *import, uint32_t version,
                                           void **tables, uint64_t count, void *identifier)
{
    register_function *real = register_find(import ?: __builtin_return_address(0));
    if (!real)
        return ROCP_REG_NO_TOOLS;

    bool wanted = shim_start() && shim_is_wanted();
    if (wanted && getenv("GPUREEL_TRACE_HIP"))
        ADAPTER_CALL(gpureel_rocm_offer_tool, real);
    int result = real(name, import, version, tables, count, identifier);
    if (wanted && name && strcmp(name, "roctx") == 0)
        ADAPTER_CALL(gpureel_rocm_wrap, tables, count);
    return result;
}
