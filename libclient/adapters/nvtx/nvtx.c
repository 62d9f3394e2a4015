/* NVTX ranges and marks. Callbacks that are left unset, such as those that name things, do
 * nothing. */
#include "libclient/adapters/nvtx/nvtx.h"

#include "libclient/adapters/ranges/label.h"
#include "libclient/adapters/ranges/ranges.h"
#include "libclient/adapters/ranges/registry.h"
#include "proto/base/array.h"

const enum tracer range_tracer = TRACER_NVTX;

static struct registry registry;

/* The handle of a domain or a registered string is its text in the registry. Neither is ever freed,
 * since another library may hold the same one. */
static const char *handle_get(const char *text)
{
    return registry_get(&registry, text, 0, NULL);
}

static const char *handle_get_wide(const wchar_t *text)
{
    struct label label;
    return text ? handle_get(label_make_wide(&label, NULL, text)) : NULL;
}

static const char *string_register(const char *domain, const char *text)
{
    (void)domain;
    return handle_get(text);
}

static const char *string_register_wide(const char *domain, const wchar_t *text)
{
    (void)domain;
    return handle_get_wide(text);
}

static const char *event_name(struct label *label, const char *domain,
                              const struct nvt_attributes *event)
{
    /* A size of 0 is taken to mean that the program forgot to set it. */
    bool whole = event && (event->size == 0 || event->size >= sizeof(*event));
    switch (whole ? event->message_type : 0) {
    case NVT_MESSAGE_TYPE_ASCII:
    case NVT_MESSAGE_TYPE_REGISTERED:
        return label_make(label, domain, event->message);
    case NVT_MESSAGE_TYPE_UNICODE:
        return label_make_wide(label, domain, event->message);
    default:
        return label_make(label, domain, NULL);
    }
}

static void domain_mark(const char *domain, const struct nvt_attributes *event)
{
    struct label label;
    entry_mark(event_name(&label, domain, event));
}

static uint64_t domain_start(const char *domain, const struct nvt_attributes *event)
{
    struct label label;
    return entry_range_begin(event_name(&label, domain, event));
}

static void domain_end(const char *domain, uint64_t range)
{
    (void)domain;
    entry_range_end(range);
}

static int domain_push(const char *domain, const struct nvt_attributes *event)
{
    struct label label;
    return stack_push((uintptr_t)domain, event_name(&label, domain, event), !domain);
}

static int domain_pop(const char *domain)
{
    return stack_pop((uintptr_t)domain);
}

static void event_mark(const struct nvt_attributes *event)
{
    domain_mark(NULL, event);
}

static uint64_t event_start(const struct nvt_attributes *event)
{
    return domain_start(NULL, event);
}

static int event_push(const struct nvt_attributes *event)
{
    return domain_push(NULL, event);
}

static int text_push(const char *text)
{
    return stack_push(0, text, true);
}

static int default_pop(void)
{
    return stack_pop(0);
}

static void wide_mark(const wchar_t *text)
{
    struct label label;
    entry_mark(label_make_wide(&label, NULL, text));
}

static uint64_t wide_start(const wchar_t *text)
{
    struct label label;
    return entry_range_begin(label_make_wide(&label, NULL, text));
}

static int wide_push(const wchar_t *text)
{
    struct label label;
    return text_push(label_make_wide(&label, NULL, text));
}

static const nvt_function core[] = {
    [NVT_CBID_CORE_MarkEx] = (nvt_function)event_mark,
    [NVT_CBID_CORE_MarkA] = (nvt_function)entry_mark,
    [NVT_CBID_CORE_MarkW] = (nvt_function)wide_mark,
    [NVT_CBID_CORE_RangeStartEx] = (nvt_function)event_start,
    [NVT_CBID_CORE_RangeStartA] = (nvt_function)entry_range_begin,
    [NVT_CBID_CORE_RangeStartW] = (nvt_function)wide_start,
    [NVT_CBID_CORE_RangeEnd] = (nvt_function)entry_range_end,
    [NVT_CBID_CORE_RangePushEx] = (nvt_function)event_push,
    [NVT_CBID_CORE_RangePushA] = (nvt_function)text_push,
    [NVT_CBID_CORE_RangePushW] = (nvt_function)wide_push,
    [NVT_CBID_CORE_RangePop] = (nvt_function)default_pop,
};

static const nvt_function core2[] = {
    [NVT_CBID_CORE2_DomainMarkEx] = (nvt_function)domain_mark,
    [NVT_CBID_CORE2_DomainRangeStartEx] = (nvt_function)domain_start,
    [NVT_CBID_CORE2_DomainRangeEnd] = (nvt_function)domain_end,
    [NVT_CBID_CORE2_DomainRangePushEx] = (nvt_function)domain_push,
    [NVT_CBID_CORE2_DomainRangePop] = (nvt_function)domain_pop,
    [NVT_CBID_CORE2_DomainRegisterStringA] = (nvt_function)string_register,
    [NVT_CBID_CORE2_DomainRegisterStringW] = (nvt_function)string_register_wide,
    [NVT_CBID_CORE2_DomainCreateA] = (nvt_function)handle_get,
    [NVT_CBID_CORE2_DomainCreateW] = (nvt_function)handle_get_wide,
};

static bool module_fill(const struct nvt_callbacks *callbacks, int module,
                        const nvt_function *functions, size_t count)
{
    nvt_function **table = NULL;
    unsigned slots = 0;
    if (!callbacks->module_table(module, &table, &slots) || !table)
        return false;
    for (size_t id = 0; id < MIN(count, slots); id++)
        if (functions[id] && table[id])
            *table[id] = functions[id];
    return true;
}

int InitializeInjectionNvtx2(const void *(*export_table)(uint32_t id))
{
    const struct nvt_callbacks *callbacks = export_table(NVT_ETID_CALLBACKS);
    if (!callbacks || callbacks->size < sizeof(*callbacks) ||
        !module_fill(callbacks, NVT_CB_MODULE_CORE, core, COUNT_OF(core)))
        return false;

    /* Early clients have no domains. */
    module_fill(callbacks, NVT_CB_MODULE_CORE2, core2, COUNT_OF(core2));
    return true;
}
