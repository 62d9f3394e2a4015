/* An ITT collector. Domains and strings that were made before it was loaded belong to the static
 * part, so names are read from the handles, and a domain is known by its name. */
#include "libclient/adapters/itt/itt.h"

#include <dlfcn.h>
#include <gpureel.h>

#include "libclient/adapters/ranges/label.h"
#include "libclient/adapters/ranges/ranges.h"
#include "libclient/adapters/ranges/registry.h"
#include "proto/base/array.h"
#include "proto/base/text.h"

const enum tracer range_tracer = TRACER_ITT;

/* Each kind of range has ids of its own within a domain. */
enum kind {
    KIND_TASK,
    KIND_FRAME,
    KIND_REGION
};

static struct registry domains, strings;

/* ITT goes on calling after a detach. */
static _Atomic bool detached;

static void domain_init(void *handle, const char *name)
{
    *(struct itt_domain *)handle = (struct itt_domain){.flags = 1, .name = name};
}

static struct itt_domain *domain_create(const char *name)
{
    return registry_get(&domains, name, sizeof(struct itt_domain), domain_init);
}

static const char *domain_name(const struct itt_domain *domain)
{
    return domain && domain->name ? domain->name : "";
}

static uint64_t domain_key(const struct itt_domain *domain)
{
    return text_hash(domain_name(domain), strlen(domain_name(domain)));
}

static void string_init(void *handle, const char *text)
{
    ((struct itt_string *)handle)->text = text;
}

static struct itt_string *string_create(const char *text)
{
    return registry_get(&strings, text, sizeof(struct itt_string), string_init);
}

static const char *event_name(struct label *label, const struct itt_domain *domain,
                              const struct itt_string *name)
{
    return label_make(label, domain_name(domain), name ? name->text : NULL);
}

static void task_begin(const struct itt_domain *domain, struct itt_id id, struct itt_id parent,
                       const struct itt_string *name)
{
    struct label label;
    (void)id, (void)parent;
    if (detached)
        stacks_clear();
    else
        stack_push(domain_key(domain), event_name(&label, domain, name), true);
}

static void task_begin_function(const struct itt_domain *domain, struct itt_id id,
                                struct itt_id parent, void *function)
{
    Dl_info found;
    struct itt_string name = {.text = dladdr(function, &found) ? found.dli_sname : NULL};
    task_begin(domain, id, parent, &name);
}

static void task_end(const struct itt_domain *domain)
{
    stack_pop(domain_key(domain));
}

static struct range_key range_key(enum kind kind, const struct itt_domain *domain, struct itt_id id)
{
    return (struct range_key){domain_key(domain) + kind, {id.d1, id.d2, id.d3}};
}

static void range_begin(enum kind kind, const struct itt_domain *domain, struct itt_id id,
                        const struct itt_string *name)
{
    struct label label;
    if (!detached)
        keyed_begin(range_key(kind, domain, id), event_name(&label, domain, name));
}

static void overlapped_begin(const struct itt_domain *domain, struct itt_id id,
                             struct itt_id parent, const struct itt_string *name)
{
    (void)parent;
    range_begin(KIND_TASK, domain, id, name);
}

static void overlapped_end(const struct itt_domain *domain, struct itt_id id)
{
    keyed_end(range_key(KIND_TASK, domain, id), false);
}

static void region_begin(const struct itt_domain *domain, struct itt_id id, struct itt_id parent,
                         const struct itt_string *name)
{
    (void)parent;
    range_begin(KIND_REGION, domain, id, name);
}

static void region_end(const struct itt_domain *domain, struct itt_id id)
{
    keyed_end(range_key(KIND_REGION, domain, id), false);
}

static void frame_begin(const struct itt_domain *domain, const struct itt_id *id)
{
    range_begin(KIND_FRAME, domain, id ? *id : (struct itt_id){0}, NULL);
}

static void frame_end(const struct itt_domain *domain, const struct itt_id *id)
{
    keyed_end(range_key(KIND_FRAME, domain, id ? *id : (struct itt_id){0}), !id);
}

static void marker(const struct itt_domain *domain, struct itt_id id, const struct itt_string *name,
                   int scope)
{
    struct label label;
    (void)id, (void)scope;
    if (!detached)
        entry_mark(event_name(&label, domain, name));
}

static void collection_pause(void)
{
    if (!detached)
        gpureel_pause();
}

static void collection_resume(void)
{
    if (!detached)
        gpureel_resume();
}

static void scope_pause(int scope)
{
    if (scope & ITT_SCOPE_OFFLOAD)
        collection_pause();
}

static void scope_resume(int scope)
{
    if (scope & ITT_SCOPE_OFFLOAD)
        collection_resume();
}

static void collection_detach(void)
{
    if (!atomic_exchange(&detached, true))
        gpureel_pause();
    stacks_clear();
}

/* Some libraries annotate only if this gives something. */
static const char *api_version(void)
{
    return "gpureel " GPUREEL_RELEASE;
}

static const struct {
    const char *name;
    itt_pointer function;
} ours[] = {
    {"__itt_api_version", (itt_pointer)api_version},
    {"__itt_detach", collection_detach},
    {"__itt_domain_create", (itt_pointer)domain_create},
    {"__itt_frame_begin_v3", (itt_pointer)frame_begin},
    {"__itt_frame_end_v3", (itt_pointer)frame_end},
    {"__itt_marker", (itt_pointer)marker},
    {"__itt_pause", collection_pause},
    {"__itt_pause_scoped", (itt_pointer)scope_pause},
    {"__itt_region_begin", (itt_pointer)region_begin},
    {"__itt_region_end", (itt_pointer)region_end},
    {"__itt_resume", collection_resume},
    {"__itt_resume_scoped", (itt_pointer)scope_resume},
    {"__itt_string_handle_create", (itt_pointer)string_create},
    {"__itt_task_begin", (itt_pointer)task_begin},
    {"__itt_task_begin_fn", (itt_pointer)task_begin_function},
    {"__itt_task_begin_overlapped", (itt_pointer)overlapped_begin},
    {"__itt_task_end", (itt_pointer)task_end},
    {"__itt_task_end_overlapped", (itt_pointer)overlapped_end},
};

static itt_pointer function_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        if (text_equal(name, ours[i].name))
            return ours[i].function;
    return NULL;
}

void __itt_api_init(const struct itt_global *global, int groups)
{
    if (!global || global->version_build <= ITT_LAST_OLD_BUILD)
        return;
    for (const struct itt_function *wanted = global->functions; wanted->name; wanted++)
        *wanted->slot =
            (wanted->group & groups ? function_find(wanted->name) : NULL) ?: wanted->fallback;
}
