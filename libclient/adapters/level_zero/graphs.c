#include "libclient/adapters/level_zero/graphs.h"

#include "libclient/adapters/level_zero/newer_api.h"
#include "libclient/adapters/level_zero/submissions.h"

typedef ze_result_t capture_query(ze_command_list_handle_t list);

/* What one capture took. Its graph shares it with the executable graphs that are made of that. */
struct capture {
    struct command_list list;
    unsigned holders;
    capture_query *query;
    void *graph;     /* if the application gave one to capture into */
    bool incomplete; /* it may have taken commands that are not in `list` */
};

/* A list that is capturing, a graph or an executable graph. Programs have few of each. */
struct holder {
    const void *handle;
    struct capture *capture;
};

typedef ARRAY_OF(struct holder) holder_array;

static holder_array capturing, graphs;
ZEROED_AT_FORK(capturing);
ZEROED_AT_FORK(graphs);

/* The driver's functions that the wrappers below stand in for. */
static struct {
    ze_result_t (*begin)(ze_command_list_handle_t, void *);
    ze_result_t (*begin_into)(ze_command_list_handle_t, void *, void *);
    ze_result_t (*end)(ze_command_list_handle_t, void **, void *);
    ze_result_t (*instantiate)(void *, void **, void *);
    ze_result_t (*append)(ze_command_list_handle_t, void *, void *, ze_event_handle_t, uint32_t,
                          ze_event_handle_t *);
    ze_result_t (*destroy)(void *), (*destroy_executable)(void *);
    capture_query *query;
} real;

static struct capture *holders_find(const holder_array *holders, const void *handle)
{
    ARRAY_FOREACH(holder, holders)
        if (holder->handle == handle)
            return holder->capture;
    return NULL;
}

static void holders_remove(holder_array *holders, const void *handle)
{
    ARRAY_FOREACH(holder, holders) {
        struct capture *capture = holder->capture;
        if (holder->handle != handle)
            continue;
        ARRAY_REMOVE(holders, (size_t)(holder - holders->items), 1);
        if (--capture->holders == 0) {
            submissions_end(&capture->list);
            list_clear(&capture->list);
            free(capture);
        }
        return;
    }
}

static bool holders_add(holder_array *holders, const void *handle, struct capture *capture)
{
    if (!capture || !handle || ARRAY_PUSH(holders, (struct holder){handle, capture}) < 0)
        return false;
    capture->holders++;
    return true;
}

bool graphs_are_capturing(void)
{
    return capturing.count > 0;
}

/* A list joins a capture by waiting for one of its events, and only the driver knows which. */
bool graphs_capture(ze_command_list_handle_t list, const struct level_zero_command *command)
{
    if (capturing.count == 0)
        return false;
    uint32_t answer = capturing.items[0].capture->query(list);
    if (answer != ZE_ANSWER_YES && answer != ZE_ANSWER_YES_EXP)
        return false;

    bool is_clear = capturing.count == 1 || holders_find(&capturing, list);
    ARRAY_FOREACH(holder, &capturing) {
        struct capture *capture = holder->capture;
        if (!is_clear)
            capture->incomplete = true;
        else if (capturing.count == 1 || holder->handle == list)
            capture->incomplete |= ARRAY_PUSH(&capture->list.commands, *command) < 0;
    }
    return true;
}

static void holders_forget(const holder_array *holders, ze_context_handle_t context)
{
    ARRAY_FOREACH(holder, holders)
        if (holder->capture->list.context == context)
            ARRAY_FREE(&holder->capture->list.commands);
}

void graphs_forget(ze_context_handle_t context)
{
    holders_forget(&capturing, context);
    holders_forget(&graphs, context);
}

static ze_result_t capture_begin(ze_result_t result, ze_command_list_handle_t handle, void *graph,
                                 capture_query *query)
{
    LOCKED(&level_zero_lock);
    const struct command_list *list =
        result == ZE_RESULT_SUCCESS && query ? lists_find(handle) : NULL;
    struct capture *capture = list ? malloc(sizeof(*capture)) : NULL;
    if (capture)
        *capture = (struct capture){{.context = list->context}, .query = query, .graph = graph};
    if (!holders_add(&capturing, handle, capture))
        free(capture);
    return result;
}

static ze_result_t capture_end(ze_result_t result, ze_command_list_handle_t handle, void **graph)
{
    LOCKED_OUTSIDE_HOOK;
    struct capture *capture = holders_find(&capturing, handle);
    if (capture && result == ZE_RESULT_SUCCESS)
        holders_add(&graphs, graph ? *graph : capture->graph, capture);
    holders_remove(&capturing, handle);
    return result;
}

static ze_result_t graph_instantiate(ze_result_t result, void *graph, void **executable)
{
    LOCKED(&level_zero_lock);
    if (result == ZE_RESULT_SUCCESS)
        holders_add(&graphs, *executable, holders_find(&graphs, graph));
    return result;
}

/* Before the call, since another thread may get the same handle right after it. */
static void graph_destroy(void *graph)
{
    LOCKED_OUTSIDE_HOOK;
    holders_remove(&graphs, graph);
}

static void replay_prepare(ze_command_list_handle_t list, void *graph, ze_event_handle_t signal,
                           submission_array *prepared)
{
    LOCKED_OUTSIDE_HOOK;
    struct capture *capture = holders_find(&graphs, graph);
    submissions_collect(true);
    submissions_yield_event(signal);
    if (capture)
        submissions_prepare_list(&capture->list, list, prepared);
    if (!capture || capture->incomplete)
        submissions_prepare_list(NULL, list, prepared);
}

static ze_result_t replay_finish(ze_result_t result, submission_array *prepared)
{
    LOCKED(&level_zero_lock);
    submissions_add_prepared(prepared, result);
    return result;
}

/* The functions of the specification, which the layer traces. */

static capture_query *loader_query;

static void capture_begun(HOOK_PARAMETERS(struct ze_begin_capture))
{
    capture_begin(result, *call->phCommandList, NULL, loader_query);
}

static void capture_begun_into(HOOK_PARAMETERS(struct ze_begin_capture_into))
{
    capture_begin(result, *call->phCommandList, *call->phGraph, loader_query);
}

static void capture_ended(HOOK_PARAMETERS(struct ze_end_capture))
{
    capture_end(result, *call->phCommandList, *call->pphGraph);
}

static void graph_instantiated(HOOK_PARAMETERS(struct ze_instantiate_graph))
{
    graph_instantiate(result, *call->phGraph, *call->pphExecutableGraph);
}

static void graph_destroying(HOOK_PARAMETERS(struct ze_destroy_graph))
{
    graph_destroy(*call->phGraph);
}

static _Thread_local submission_array replay;

static void graph_appending(HOOK_PARAMETERS(struct ze_append_graph))
{
    replay_prepare(*call->phCommandList, *call->phGraph, *call->phSignalEvent, &replay);
}

static void graph_appended(HOOK_PARAMETERS(void))
{
    replay_finish(result, &replay);
}

void graphs_register(zel_tracer_handle_t tracer)
{
    static const struct hook hooks[] = {
        {"CommandListAppendGraphExt", HOOK(graph_appending), HOOK(graph_appended)},
        {"CommandListBeginCaptureIntoGraphExt", NULL, HOOK(capture_begun_into)},
        {"CommandListBeginGraphCaptureExt", NULL, HOOK(capture_begun)},
        {"CommandListEndGraphCaptureExt", NULL, HOOK(capture_ended)},
        {"ExecutableGraphDestroyExt", HOOK(graph_destroying), NULL},
        {"GraphDestroyExt", HOOK(graph_destroying), NULL},
        {"GraphInstantiateExt", NULL, HOOK(graph_instantiated)},
    };
    loader_query = (capture_query *)loader_find("zeCommandListIsGraphCaptureEnabledExt");
    loader_register(tracer, hooks, COUNT_OF(hooks));
}

/* The driver's extension. */

static ze_result_t wrap_begin(ze_command_list_handle_t list, void *next)
{
    return capture_begin(real.begin(list, next), list, NULL, real.query);
}

static ze_result_t wrap_begin_into(ze_command_list_handle_t list, void *graph, void *next)
{
    return capture_begin(real.begin_into(list, graph, next), list, graph, real.query);
}

static ze_result_t wrap_end(ze_command_list_handle_t list, void **graph, void *next)
{
    return capture_end(real.end(list, graph, next), list, graph);
}

static ze_result_t wrap_instantiate(void *graph, void **executable, void *next)
{
    return graph_instantiate(real.instantiate(graph, executable, next), graph, executable);
}

static ze_result_t wrap_append(ze_command_list_handle_t list, void *graph, void *next,
                               ze_event_handle_t signal, uint32_t count, ze_event_handle_t *waits)
{
    replay_prepare(list, graph, signal, &replay);
    return replay_finish(real.append(list, graph, next, signal, count, waits), &replay);
}

static ze_result_t wrap_destroy(void *graph)
{
    graph_destroy(graph);
    return real.destroy(graph);
}

static ze_result_t wrap_destroy_executable(void *graph)
{
    graph_destroy(graph);
    return real.destroy_executable(graph);
}

void graphs_wrap_extension(ze_driver_handle_t driver, const char *name, void **address)
{
#define WRAP(function, member)                                                                     \
    extension_wrap(name, address, function, &real.member, HOOK(wrap_##member))
    WRAP("zeCommandListAppendGraphExp", append);
    WRAP("zeCommandListBeginCaptureIntoGraphExp", begin_into);
    WRAP("zeCommandListBeginGraphCaptureExp", begin);
    WRAP("zeCommandListEndGraphCaptureExp", end);
    WRAP("zeCommandListInstantiateGraphExp", instantiate);
    WRAP("zeExecutableGraphDestroyExp", destroy_executable);
    WRAP("zeGraphDestroyExp", destroy);
    if ((real.begin || real.begin_into) && !real.query)
        ze.zeDriverGetExtensionFunctionAddress(driver, "zeCommandListIsGraphCaptureEnabledExp",
                                               (void **)&real.query);
}
