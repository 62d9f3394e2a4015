#include "ctl/commands/run/adapters.h"

#include <glob.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>

#include "ctl/commands/cli/entry.h"
#include "ctl/render/message.h"
#include "proto/base/cleanup.h"
#include "proto/base/folder.h"
#include "proto/base/program.h"
#include "proto/base/text.h"
#include "proto/socket_path.h"

#define ANY_HOST "/"
#define FILE_NAME "libgpureel-%s.so"
#define WORD_SIZE 64
#define OWN_PREFIX "GPUREEL_"

#define TRACE_NONE "none"

/* The tools that rocprofiler-sdk loads. No default adapter is among them, since the SDK aborts if
 * it cannot load one, as in a container. */
#define ROCM_TOOLS "ROCP_TOOL_LIBRARIES"

static const struct adapter table[] = {
    {.name = "nvtx", .library = "nvtx", .variable = "NVTX_INJECTION64_PATH", .by_default = true},
    {.name = "itt", .library = "itt", .variable = "INTEL_LIBITTNOTIFY64", .by_default = true},
    /* Preloading reaches every process of the job, so it is not done where it cannot be of use. */
    {.name = "roctx",
     .library = "roctx",
     .variable = "LD_PRELOAD",
     .shared = true,
     .by_default = true,
     .device = "/dev/kfd"},
    {.name = "roctx", .library = "rocprofiler", .variable = ROCM_TOOLS, .shared = true},
    {.name = "opencl",
     .library = "opencl",
     .variable = "OPENCL_LAYERS",
     .shared = true,
     .explains = ANY_HOST,
     .needs = "the OpenCL headers (opencl-c-headers)"},
    {.name = "cuda", .library = "cuda", .variable = "CUDA_INJECTION64_PATH", .explains = ANY_HOST},
    {.name = "hip",
     .library = "roctx",
     .variable = "LD_PRELOAD",
     .shared = true,
     .explains = "/dev/kfd"},
    {.name = "hip",
     .library = "rocprofiler",
     .variable = ROCM_TOOLS,
     .shared = true,
     .explains = "/dev/kfd",
     .setting = {"GPUREEL_TRACE_HIP", "1"}},
    {.name = "level-zero",
     .library = "level-zero",
     .variable = "LD_PRELOAD",
     .shared = true,
     .explains = "/sys/module/{i915,xe}",
     .setting = {"ZE_ENABLE_TRACING_LAYER", "1"},
     .needs = "the Level Zero headers (libze-dev)"},
    {.name = "python",
     .folder = "python",
     .variable = "PYTHONPATH",
     .shared = true,
     .explains = ANY_HOST},
    {.name = "python",
     .library = "python-path",
     .variable = "LD_PRELOAD",
     .shared = true,
     .explains = ANY_HOST,
     .optional = true},
    {.name = "calls", .setting = {"GPUREEL_TRACE_CALLS", "1"}},
};

const adapter_list adapters = {table, COUNT_OF(table)};

char *adapter_path(const struct adapter *adapter)
{
    char relative[PATH_MAX];
    if (adapter->folder)
        snprintf(relative, sizeof(relative), GPUREEL_ADAPTER_DIR "/%s", adapter->folder);
    else
        snprintf(relative, sizeof(relative), GPUREEL_ADAPTER_DIR "/" FILE_NAME, adapter->library);
    return program_path(relative);
}

bool adapter_is_built(const struct adapter *adapter)
{
    if (!adapter->variable)
        return true;
    AUTO_FREE char *path = adapter_path(adapter);
    return path && access(path, R_OK) == 0;
}

bool adapter_is_default(const struct adapter *adapter)
{
    return adapter->by_default && (!adapter->device || access(adapter->device, F_OK) == 0);
}

static bool adapter_explains(const struct adapter *adapter)
{
    glob_t found;
    if (!adapter->explains || glob(adapter->explains, GLOB_BRACE, NULL, &found) != 0)
        return false;
    globfree(&found);
    return true;
}

/* Whether a path of `length` bytes names this adapter's library, in any tree. */
static bool adapter_is_at(const struct adapter *adapter, const char *path, size_t length)
{
    char name[NAME_MAX];
    size_t size =
        adapter->folder
            ? (size_t)snprintf(name, sizeof(name), GPUREEL_ADAPTER_DIR "/%s", adapter->folder)
            : (size_t)snprintf(name, sizeof(name), FILE_NAME, adapter->library);
    return length >= size && memcmp(path + length - size, name, size) == 0 &&
           (length == size || path[length - size - 1] == '/');
}

const char *adapter_rival(const struct adapter *adapter)
{
    const char *value = adapter->library && !adapter->shared ? getenv(adapter->variable) : NULL;
    return value && *value && !adapter_is_at(adapter, value, strlen(value)) ? value : NULL;
}

const struct option_info option_trace = {
    "--trace", NULL, "LIST", "add python, cuda, hip, level-zero, opencl, calls; none: no defaults"};

const struct option_info option_include_kernels = {
    "--include-kernels", NULL, "LIST", "trace only kernels whose names contain one of these"};
const struct option_info option_exclude_kernels = {
    "--exclude-kernels", NULL, "LIST", "trace no kernels whose names contain one of these"};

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
    return fail(-ENOENT, "--trace %s: %s is missing; install gpureel again", word,
                path ?: missing->name);
}

static bool kernels_are_listed(const struct invocation *invocation)
{
    bool listed = false;
    for (enum tracer tracer = TRACER_OPENCL; tracer <= TRACER_HIP; tracer++)
        listed |= word_is_listed(invocation, tracer_words[tracer]);
    return listed;
}

int injection_check(const struct invocation *invocation)
{
    char word[WORD_SIZE];
    const char *filter = NULL;
    ARRAY_FOREACH(given, &invocation->options) {
        if (given->option == &option_include_kernels || given->option == &option_exclude_kernels) {
            filter = given->option->name;
            if (given->value[strspn(given->value, ",")] == '\0')
                return fail_usage("%s needs a part of a kernel's name, such as 'gemm'", filter);
        }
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
    if (filter && !kernels_are_listed(invocation))
        return fail_usage("%s needs --trace with cuda, hip, level-zero or opencl", filter);
    return 0;
}

static const char *adapter_separators(const struct adapter *adapter)
{
    return text_equal(adapter->variable, "LD_PRELOAD") ? ": " : adapter->shared ? ":" : "";
}

/* Takes every copy of the adapter out of its variable, and adds `path` unless that is NULL. It goes
 * last, since a sanitizer's runtime or an allocator must stay first. */
static void variable_rewrite(const struct adapter *adapter, const char *path)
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
    if (changed && value.size > 0)
        setenv(adapter->variable, buffer_text(&value), 1);
    else if (changed)
        unsetenv(adapter->variable);
}

/* Python takes the first folder that has a module, and an empty entry for the working folder. So
 * ours goes first, and the rest stays exactly as it is. `path` may be NULL. */
static void search_path_rewrite(const struct adapter *adapter, const char *path)
{
    CLEANUP(buffer_deinit) struct buffer value = {0};
    const char *at = getenv(adapter->variable);
    size_t entries = path != NULL;
    bool changed = path != NULL;
    buffer_printf(&value, "%s", path ?: "");
    for (at = at && *at ? at : NULL; at; at = strchr(at, ':') ? strchr(at, ':') + 1 : NULL) {
        size_t length = strcspn(at, ":");
        if (adapter_is_at(adapter, at, length))
            changed = true;
        else
            buffer_printf(&value, "%s%.*s", entries++ > 0 ? ":" : "", (int)length, at);
    }
    if (changed && entries > 0)
        setenv(adapter->variable, buffer_text(&value), 1);
    else if (changed)
        unsetenv(adapter->variable);
}

static void adapter_withdraw(const struct adapter *adapter)
{
    /* A vendor's setting may be the user's own. */
    const char *key = adapter->setting.key;
    if (key && text_after(key, OWN_PREFIX))
        unsetenv(key);
    if (adapter->folder)
        search_path_rewrite(adapter, NULL);
    else if (adapter->library)
        variable_rewrite(adapter, NULL);
}

static void variable_extend(const struct adapter *adapter, const char *path)
{
    variable_rewrite(adapter, path);

    /* A program built with AddressSanitizer refuses to start behind a preloaded library. Our
     * library turns that check off by default, but a program's own defaults replace ours. */
    const char *options = getenv("ASAN_OPTIONS") ?: "";
    if (text_equal(adapter->variable, "LD_PRELOAD") && !strstr(options, "verify_asan_link_order")) {
        AUTO_FREE char *extended =
            text_format("verify_asan_link_order=0%s%s", *options ? ":" : "", options);
        setenv("ASAN_OPTIONS", extended, 1);
    }

    /* A tool in the list makes rocprofiler-register load the SDK or abort, unless it is told not
     * to. Our preloaded library loads the SDK where there is one. Another tool keeps its forced
     * load. */
    if (text_equal(adapter->variable, ROCM_TOOLS) && text_equal(getenv(ROCM_TOOLS), path))
        setenv("ROCPROFILER_REGISTER_FORCE_LOAD", "0", 0);
}

static bool adapter_can_hold(const struct adapter *adapter, const char *path)
{
    return !strpbrk(path, adapter_separators(adapter));
}

/* The path to put into the adapter's variable, which the caller frees. A tree whose path has a
 * space or a colon is reached through a link beside the private daemons' folders. */
static char *adapter_given_path(const struct adapter *adapter)
{
    AUTO_FREE char *path = adapter->variable ? adapter_path(adapter) : NULL;
    if (!path || adapter_can_hold(adapter, path))
        return TAKE(path);

    AUTO_FREE char *state = private_daemon_state_dir(0), *tree = program_path("");
    if (!state || !tree)
        return TAKE(path);
    const char *folder = dirname(state);
    AUTO_FREE char *link = text_format("%s/tree-%" PRIx64, folder, text_hash(tree, strlen(tree)));
    bool linked = adapter_can_hold(adapter, link) && folder_make_private(folder, 0700) == 0 &&
                  (symlink(tree, link) == 0 || errno == EEXIST);
    return linked ? text_format("%s/%s", link, path + strlen(tree)) : TAKE(path);
}

/* Appends why the adapter cannot be given to the command, if it cannot. */
static void adapter_explain_obstacle(const struct adapter *adapter, struct buffer *why)
{
    AUTO_FREE char *path = adapter_given_path(adapter);
    const char *rival = adapter_rival(adapter);
    if (rival)
        buffer_printf(why, "%s belongs to another tool (%.256s); unset it to trace",
                      adapter->variable, rival);
    else if (path && !adapter->optional && !adapter_can_hold(adapter, path))
        buffer_printf(why, "%s cannot hold '%s'; move gpureel to a path with no space or colon",
                      adapter->variable, path);
}

void injection_describe(const struct invocation *invocation, struct injection_words *words)
{
    ARRAY_FOREACH(adapter, &adapters) {
        struct buffer *why = &words->obstacles[tracer_find(adapter->name)];
        if (word_is_listed(invocation, adapter->name) && why->size == 0)
            adapter_explain_obstacle(adapter, why);
    }
    size_t count = 0;
    for (enum tracer tracer = 0; tracer < TRACER_COUNT; tracer++)
        if (word_is_listed(invocation, tracer_words[tracer]))
            words->pairs[count++] =
                (struct pair){tracer_words[tracer], buffer_text(&words->obstacles[tracer])};
    words->list = (pair_list){words->pairs, count};
}

void injection_words_deinit(struct injection_words *words)
{
    for (size_t i = 0; i < COUNT_OF(words->obstacles); i++)
        buffer_deinit(&words->obstacles[i]);
}

static void adapter_inject(const struct adapter *adapter)
{
    CLEANUP(buffer_deinit) struct buffer why = {0};
    adapter_explain_obstacle(adapter, &why);
    if (why.size > 0) {
        note("%s is not traced: %s", adapter->name, buffer_text(&why));
        return;
    }
    if (adapter->setting.key)
        setenv(adapter->setting.key, adapter->setting.value, 1);
    AUTO_FREE char *path = adapter_given_path(adapter);
    if (path && adapter->folder)
        search_path_rewrite(adapter, path);
    else if (path && adapter_can_hold(adapter, path))
        variable_extend(adapter, path);
}

/* The lists of an option that is given several times add up. */
static void filter_apply(const struct invocation *invocation, const struct option_info *option,
                         const char *variable)
{
    CLEANUP(buffer_deinit) struct buffer list = {0};
    ARRAY_FOREACH(given, &invocation->options)
        if (given->option == option)
            buffer_printf(&list, "%s%s", list.size > 0 ? "," : "", given->value);
    if (list.size > 0)
        setenv(variable, buffer_text(&list), 1);
}

int injection_apply(const struct invocation *invocation, bool explains)
{
    /* The Python package is installed apart from this tree, and needs to be told of the library. */
    AUTO_FREE char *library = program_path(GPUREEL_LIBRARY_PATH);
    if (!library)
        return fail(-errno, NOT_LOCATED);
    if (!*(getenv("GPUREEL_LIBRARY") ?: "") && access(library, R_OK) == 0)
        setenv("GPUREEL_LIBRARY", library, 1);

    /* Kernels are traced for only a part of a long run, unless --trace asks for them. */
    if (explains && !kernels_are_listed(invocation))
        setenv("GPUREEL_TRACE_BUDGET", "1", 1);
    filter_apply(invocation, &option_include_kernels, INCLUDE_KERNELS_VARIABLE);
    filter_apply(invocation, &option_exclude_kernels, EXCLUDE_KERNELS_VARIABLE);

    bool none = word_is_listed(invocation, TRACE_NONE);
    ARRAY_FOREACH(adapter, &adapters)
        if (none)
            adapter_withdraw(adapter);
    ARRAY_FOREACH(adapter, &adapters) {
        bool by_default = adapter_is_default(adapter) || (explains && adapter_explains(adapter));
        bool wanted = word_is_listed(invocation, adapter->name) || (!none && by_default);
        if (wanted && adapter_is_built(adapter))
            adapter_inject(adapter);
    }
    return 0;
}
