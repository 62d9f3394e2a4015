/* The client side of NVTX 3, for hosts without NVIDIA's header. As there, each executable and
 * shared library has tables of its own, and its first call loads the injection library. */
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

#define NVTX_VERSION 3
#define NVTX_EVENT_ATTRIB_STRUCT_SIZE 48
#define NVTX_NO_PUSH_POP_TRACKING (-2)

enum {
    NVTX_MESSAGE_TYPE_ASCII = 1,
    NVTX_MESSAGE_TYPE_UNICODE,
    NVTX_MESSAGE_TYPE_REGISTERED
};

enum {
    NVTX_ETID_CALLBACKS = 1,
    NVTX_CB_MODULE_CORE = 1,
    NVTX_CB_MODULE_CORE2 = 5,
    NVTX_CBID_CORE_SIZE = 16, /* CORE2 has as many */
};

typedef uint64_t nvtxRangeId_t;
typedef struct fake_domain *nvtxDomainHandle_t;
typedef struct fake_string *nvtxStringHandle_t;
typedef struct {
    uint16_t version, size;
    uint32_t unused[7];
    int32_t messageType;
    union {
        const char *ascii;
        const wchar_t *unicode;
        nvtxStringHandle_t registered;
    } message;
} nvtxEventAttributes_t;

typedef struct {
    size_t struct_size;
    int (*GetModuleFunctionTable)(int module, void (****table)(void), unsigned *count);
} NvtxExportTableCallbacks;

static void (*fake_functions[NVTX_CB_MODULE_CORE2 + 1][NVTX_CBID_CORE_SIZE])(void);

static int fake_module_table(int module, void (****table)(void), unsigned *count)
{
    static void (**addresses[NVTX_CB_MODULE_CORE2 + 1][NVTX_CBID_CORE_SIZE + 1])(void);
    if (module != NVTX_CB_MODULE_CORE && module != NVTX_CB_MODULE_CORE2)
        return 0;
    for (int id = 1; id < NVTX_CBID_CORE_SIZE; id++)
        addresses[module][id] = &fake_functions[module][id];
    *table = addresses[module];
    *count = NVTX_CBID_CORE_SIZE;
    return 1;
}

static const void *fake_export_table(uint32_t id)
{
    static const NvtxExportTableCallbacks callbacks = {sizeof(callbacks), fake_module_table};
    return id == NVTX_ETID_CALLBACKS ? &callbacks : NULL;
}

static void fake_inject(void)
{
    const char *path = getenv("NVTX_INJECTION64_PATH");
    void *library = path ? dlopen(path, RTLD_LAZY) : NULL;
    int (*start)(const void *(*)(uint32_t)) =
        library ? dlsym(library, "InitializeInjectionNvtx2") : NULL;
    if (start && !start(fake_export_table))
        abort();
}

static inline void (*fake_function(int module, int id))(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fake_inject);
    return fake_functions[module][id];
}

/* Defines a function and its callback id. It gives `otherwise` if the slot is empty. */
#define FAKE(module, id, name, otherwise, parameters, ...)                                         \
    enum {                                                                                         \
        NVTX_CBID_##module##_##name = (id)                                                         \
    };                                                                                             \
    static inline __typeof__(otherwise) nvtx##name parameters                                      \
    {                                                                                              \
        __typeof__(nvtx##name) *injected = (void *)fake_function(NVTX_CB_MODULE_##module, id);     \
        return injected ? injected(__VA_ARGS__) : (otherwise);                                     \
    }

#define FAKE_EVENT const nvtxEventAttributes_t *event
#define FAKE_DOMAIN nvtxDomainHandle_t domain

FAKE(CORE, 1, MarkEx, (void)0, (FAKE_EVENT), event)
FAKE(CORE, 2, MarkA, (void)0, (const char *text), text)
FAKE(CORE, 3, MarkW, (void)0, (const wchar_t *text), text)
FAKE(CORE, 4, RangeStartEx, (nvtxRangeId_t)0, (FAKE_EVENT), event)
FAKE(CORE, 5, RangeStartA, (nvtxRangeId_t)0, (const char *text), text)
FAKE(CORE, 6, RangeStartW, (nvtxRangeId_t)0, (const wchar_t *text), text)
FAKE(CORE, 7, RangeEnd, (void)0, (nvtxRangeId_t range), range)
FAKE(CORE, 8, RangePushEx, NVTX_NO_PUSH_POP_TRACKING, (FAKE_EVENT), event)
FAKE(CORE, 9, RangePushA, NVTX_NO_PUSH_POP_TRACKING, (const char *text), text)
FAKE(CORE, 10, RangePushW, NVTX_NO_PUSH_POP_TRACKING, (const wchar_t *text), text)
FAKE(CORE, 11, RangePop, NVTX_NO_PUSH_POP_TRACKING, (void))
FAKE(CORE2, 1, DomainMarkEx, (void)0, (FAKE_DOMAIN, FAKE_EVENT), domain, event)
FAKE(CORE2, 2, DomainRangeStartEx, (nvtxRangeId_t)0, (FAKE_DOMAIN, FAKE_EVENT), domain, event)
FAKE(CORE2, 3, DomainRangeEnd, (void)0, (FAKE_DOMAIN, nvtxRangeId_t range), domain, range)
FAKE(CORE2, 4, DomainRangePushEx, NVTX_NO_PUSH_POP_TRACKING, (FAKE_DOMAIN, FAKE_EVENT), domain,
     event)
FAKE(CORE2, 5, DomainRangePop, NVTX_NO_PUSH_POP_TRACKING, (FAKE_DOMAIN), domain)
FAKE(CORE2, 10, DomainRegisterStringA, (nvtxStringHandle_t)0, (FAKE_DOMAIN, const char *text),
     domain, text)
FAKE(CORE2, 11, DomainRegisterStringW, (nvtxStringHandle_t)0, (FAKE_DOMAIN, const wchar_t *text),
     domain, text)
FAKE(CORE2, 12, DomainCreateA, (nvtxDomainHandle_t)0, (const char *text), text)
FAKE(CORE2, 13, DomainCreateW, (nvtxDomainHandle_t)0, (const wchar_t *text), text)
FAKE(CORE2, 14, DomainDestroy, (void)0, (FAKE_DOMAIN), domain)
