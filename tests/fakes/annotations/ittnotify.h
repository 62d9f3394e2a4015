/* The client side of ITT, for hosts without Intel's static library. */
#pragma once

typedef struct {
    volatile int flags;
    const char *nameA;
    void *unused[4];
} __itt_domain;

typedef struct {
    const char *strA;
    void *unused[4];
} __itt_string_handle;

typedef struct {
    unsigned long long d1, d2, d3;
} __itt_id;

typedef enum {
    __itt_scope_global = 1
} __itt_scope;

typedef enum {
    __itt_collection_scope_host = 1,
    __itt_collection_scope_offload
} __itt_collection_scope;

static const __itt_id __itt_null;

/* Before the collector is loaded these two make their own handles, and do not load it. */
__itt_domain *__itt_domain_create(const char *name);
__itt_string_handle *__itt_string_handle_create(const char *text);

/* The collector's function of that name, or NULL. The first call loads it. */
void *fake_itt_function(const char *name);

/* Defines a function that calls the collector's, provided that `wanted` holds. */
#define FAKE(name, wanted, parameters, ...)                                                        \
    static inline void __itt_##name parameters                                                     \
    {                                                                                              \
        __typeof__(__itt_##name) *collect = (wanted) ? fake_itt_function("__itt_" #name) : 0;      \
        if (collect)                                                                               \
            collect(__VA_ARGS__);                                                                  \
    }
#define FAKE_DOMAIN const __itt_domain *domain
#define FAKE_ENABLED (domain && domain->flags)
#define FAKE_BEGIN(name, Last)                                                                     \
    FAKE(name, FAKE_ENABLED, (FAKE_DOMAIN, __itt_id id, __itt_id parent, __typeof__(Last) last),   \
         domain, id, parent, last)

FAKE(pause, 1, (void))
FAKE(resume, 1, (void))
FAKE(detach, 1, (void))
FAKE(pause_scoped, 1, (__itt_collection_scope scope), scope)
FAKE(resume_scoped, 1, (__itt_collection_scope scope), scope)
FAKE_BEGIN(task_begin, __itt_string_handle *)
FAKE_BEGIN(task_begin_fn, void *)
FAKE_BEGIN(task_begin_overlapped, __itt_string_handle *)
FAKE_BEGIN(region_begin, __itt_string_handle *)
FAKE(task_end, FAKE_ENABLED, (FAKE_DOMAIN), domain)
FAKE(task_end_overlapped, FAKE_ENABLED, (FAKE_DOMAIN, __itt_id id), domain, id)
FAKE(region_end, FAKE_ENABLED, (FAKE_DOMAIN, __itt_id id), domain, id)
FAKE(id_create, FAKE_ENABLED, (FAKE_DOMAIN, __itt_id id), domain, id)
FAKE(frame_begin_v3, FAKE_ENABLED, (FAKE_DOMAIN, __itt_id *id), domain, id)
FAKE(frame_end_v3, FAKE_ENABLED, (FAKE_DOMAIN, __itt_id *id), domain, id)
FAKE(marker, FAKE_ENABLED, (FAKE_DOMAIN, __itt_id id, __itt_string_handle *name, __itt_scope scope),
     domain, id, name, scope)
