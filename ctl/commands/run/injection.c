#include "ctl/commands/run/injection.h"

#include "ctl/commands/run/adapters.h"
#include "ctl/render/message.h"
#include "proto/base/cleanup.h"
#include "proto/base/program.h"
#include "proto/base/text.h"

#define WORD_SIZE 64
#define OWN_PREFIX "GPUREEL_"

const struct option_info option_trace = {
    "--trace", NULL, "LIST", "add opencl, cuda, hip, level-zero, calls; none drops the defaults"};

static bool word_is_listed(const struct invocation *invocation, const char *word)
{
    ARRAY_FOREACH(given, &invocation->options)
        if (given->option == &option_trace && text_list_has(given->value, word))
            return true;
    return false;
}

static int word_check(const char *word)
{
    if (text_equal(word, TRACE_NONE))
        return 0;

    struct nearest nearest = {.word = word};
    const struct adapter *missing = NULL;
    nearest_offer(&nearest, TRACE_NONE);
    ARRAY_FOREACH(adapter, &adapters) {
        nearest_offer(&nearest, adapter->name);
        if (!text_equal(word, adapter->name))
            continue;
        if (adapter_is_built(adapter))
            return 0;
        missing = adapter;
    }
    if (!missing)
        return fail_usage("--trace: unknown word '%s'; did you mean '%s'?", word, nearest.best);
    if (missing->needs)
        return fail(-ENOENT, "--trace %s: this gpureel was built without it; build again with %s",
                    word, missing->needs);
    AUTO_FREE char *path = adapter_path(missing);
    return path ? fail(-ENOENT, "--trace %s: %s is missing; install gpureel again", word, path)
                : -ENOMEM;
}

int injection_check(const struct invocation *invocation)
{
    char word[WORD_SIZE];
    ARRAY_FOREACH(given, &invocation->options) {
        if (given->option != &option_trace)
            continue;
        const char *list = given->value;
        if (!text_list_next(&list, word, sizeof(word)))
            return fail_usage("--trace needs a word, such as 'cuda' or '" TRACE_NONE "'");
        do {
            int r = word_check(word);
            if (r < 0)
                return r;
        } while (text_list_next(&list, word, sizeof(word)));
    }
    return 0;
}

static const char *adapter_separators(const struct adapter *adapter)
{
    return text_equal(adapter->variable, "LD_PRELOAD") ? ": " : adapter->shared ? ":" : "";
}

/* Takes every copy of the adapter out of its variable, and adds `path` unless that is NULL. It goes
 * last, since a sanitizer's runtime or an allocator must stay first. */
static int variable_rewrite(const struct adapter *adapter, const char *path)
{
    CLEANUP(buffer_deinit) struct buffer value = {0};
    const char *separators = adapter_separators(adapter);
    bool changed = path != NULL;
    for (const char *at = getenv(adapter->variable) ?: ""; *(at += strspn(at, separators));) {
        size_t length = strcspn(at, separators);
        if (adapter_is_at(adapter, at, length))
            changed = true;
        else
            buffer_printf(&value, "%s%.*s", value.size > 0 ? ":" : "", (int)length, at);
        at += length;
    }
    if (path)
        buffer_printf(&value, "%s%s", value.size > 0 ? ":" : "", path);

    /* rocprofiler-sdk drops what follows the last colon of a list. */
    if (text_equal(adapter->variable, ROCM_TOOLS) && strchr(buffer_text(&value), ':'))
        buffer_printf(&value, ":");
    if (value.failed)
        return -ENOMEM;
    if (!changed)
        return 0;
    int r = value.size > 0 ? setenv(adapter->variable, buffer_text(&value), 1)
                           : unsetenv(adapter->variable);
    return r < 0 ? -ENOMEM : 0;
}

static int adapter_withdraw(const struct adapter *adapter)
{
    /* A vendor's setting may be the user's own. */
    const char *key = adapter->setting.key;
    if (key && text_after(key, OWN_PREFIX))
        unsetenv(key);
    return adapter->library ? variable_rewrite(adapter, NULL) : 0;
}

/* A program built with AddressSanitizer refuses to start behind a preloaded library. Ours has a
 * default against that, but a program's own defaults replace it. */
static int sanitizer_allow_preloading(void)
{
    const char *options = getenv("ASAN_OPTIONS") ?: "";
    AUTO_FREE char *extended = NULL;
    if (strstr(options, "verify_asan_link_order"))
        return 0;
    if (asprintf(&extended, "verify_asan_link_order=0%s%s", *options ? ":" : "", options) < 0)
        return -ENOMEM;
    return setenv("ASAN_OPTIONS", extended, 1) < 0 ? -ENOMEM : 0;
}

/* A tool in the list makes rocprofiler-register load the SDK or abort, unless it is told not to.
 * Our preloaded library then loads the SDK where there is one. Another tool keeps its forced load.
 */
static int rocm_forbid_forced_load(const char *path)
{
    bool alone = text_equal(getenv(ROCM_TOOLS), path);
    return alone && setenv("ROCPROFILER_REGISTER_FORCE_LOAD", "0", 0) < 0 ? -ENOMEM : 0;
}

static int variable_extend(const struct adapter *adapter, const char *path)
{
    int r = variable_rewrite(adapter, path);
    if (r == 0 && text_equal(adapter->variable, "LD_PRELOAD"))
        return sanitizer_allow_preloading();
    if (r == 0 && text_equal(adapter->variable, ROCM_TOOLS))
        return rocm_forbid_forced_load(path);
    return r;
}

/* Appends why the adapter cannot be given to the command, if it cannot. */
static int adapter_explain_obstacle(const struct adapter *adapter, struct buffer *why)
{
    AUTO_FREE char *path = adapter->library ? adapter_path(adapter) : NULL;
    const char *rival = adapter_rival(adapter);
    if (rival)
        buffer_printf(why, "%s belongs to another tool (%.256s); unset it to trace",
                      adapter->variable, rival);
    else if (path && strpbrk(path, adapter_separators(adapter)))
        buffer_printf(why, "%s cannot hold '%s'; move gpureel to a path with no space or colon",
                      adapter->variable, path);
    return why->failed || (adapter->library && !path) ? -ENOMEM : 0;
}

int injection_describe(const struct invocation *invocation, struct injection_words *words)
{
    ARRAY_FOREACH(adapter, &adapters) {
        struct buffer *why = &words->obstacles[tracer_find(adapter->name)];
        if (word_is_listed(invocation, adapter->name) && why->size == 0 &&
            adapter_explain_obstacle(adapter, why) < 0)
            return -ENOMEM;
    }
    size_t count = 0;
    for (enum tracer tracer = 0; tracer < TRACER_COUNT; tracer++)
        if (word_is_listed(invocation, tracer_words[tracer]))
            words->pairs[count++] =
                (struct pair){tracer_words[tracer], buffer_text(&words->obstacles[tracer])};
    words->list = (pair_list){words->pairs, count};
    return 0;
}

void injection_words_deinit(struct injection_words *words)
{
    for (size_t i = 0; i < COUNT_OF(words->obstacles); i++)
        buffer_deinit(&words->obstacles[i]);
}

static int adapter_inject(const struct adapter *adapter)
{
    CLEANUP(buffer_deinit) struct buffer why = {0};
    if (adapter_explain_obstacle(adapter, &why) < 0)
        return -ENOMEM;
    if (why.size > 0) {
        note("%s is not traced: %s", adapter->name, buffer_text(&why));
        return 0;
    }
    if (adapter->setting.key && setenv(adapter->setting.key, adapter->setting.value, 1) < 0)
        return -ENOMEM;
    if (!adapter->library)
        return 0;
    AUTO_FREE char *path = adapter_path(adapter);
    return path ? variable_extend(adapter, path) : -ENOMEM;
}

/* For the Python package, which is installed apart from this tree. */
static int library_announce(void)
{
    AUTO_FREE char *path = program_path(GPUREEL_LIBRARY_PATH);
    const char *named = getenv("GPUREEL_LIBRARY");
    if (path && ((named && *named) || access(path, R_OK) < 0))
        return 0;
    return path && setenv("GPUREEL_LIBRARY", path, 1) == 0 ? 0 : -ENOMEM;
}

int injection_apply(const struct invocation *invocation)
{
    bool none = word_is_listed(invocation, TRACE_NONE);
    int r = library_announce();
    ARRAY_FOREACH(adapter, &adapters)
        if (r == 0 && none)
            r = adapter_withdraw(adapter);
    ARRAY_FOREACH(adapter, &adapters) {
        bool wanted =
            word_is_listed(invocation, adapter->name) || (!none && adapter_is_default(adapter));
        if (r == 0 && wanted && adapter_is_built(adapter))
            r = adapter_inject(adapter);
    }
    return r;
}
