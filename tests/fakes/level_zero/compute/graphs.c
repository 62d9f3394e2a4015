/* Graphs that are captured from immediate lists: those of the specification, and the driver's
 * earlier extension, which orders some arguments differently. Each kind of graph is a struct
 * commands. */
#include "tests/fakes/level_zero/compute/compute.h"

#define QUERY_TRUE 0x78000022
#define QUERY_FALSE 0x78000023
#define QUERY_TRUE_EXP 0x7fff0000
#define QUERY_FALSE_EXP 0x7fff0001

static struct commands *target; /* of the capture under way, if it was given one */

static ze_result_t graph_create_exp(UNUSED ze_context_handle_t context, struct commands **graph,
                                    UNUSED void *next)
{
    NEW(*graph);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t graph_create(ze_context_handle_t context, void *next, struct commands **graph)
{
    return graph_create_exp(context, graph, next);
}

static ze_result_t capture_begin_into(ze_command_list_handle_t list, struct commands *graph,
                                      UNUSED void *next)
{
    EXPECT(list->immediate && !list->capturer);
    list->capturer = list;
    target = graph;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t capture_begin(ze_command_list_handle_t list, void *next)
{
    return capture_begin_into(list, NULL, next);
}

static ze_result_t capture_end_exp(ze_command_list_handle_t list, struct commands **graph,
                                   UNUSED void *next)
{
    EXPECT(list->capturer == list && (graph || target));
    *(target ?: NEW(target)) = list->commands;
    list->commands = (struct commands){0};
    list->capturer = NULL;
    if (graph)
        *graph = target;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t capture_end(ze_command_list_handle_t list, void *next, struct commands **graph)
{
    return capture_end_exp(list, graph, next);
}

static ze_result_t capture_query(ze_command_list_handle_t list)
{
    return (ze_result_t)(list->capturer && list->capturer->capturer ? QUERY_TRUE : QUERY_FALSE);
}

static ze_result_t capture_query_exp(ze_command_list_handle_t list)
{
    return (ze_result_t)((int)capture_query(list) == QUERY_TRUE ? QUERY_TRUE_EXP : QUERY_FALSE_EXP);
}

static ze_result_t graph_instantiate_exp(const struct commands *graph, struct commands **executable,
                                         UNUSED void *next)
{
    *NEW(*executable) = *graph;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t graph_instantiate(const struct commands *graph, void *next,
                                     struct commands **executable)
{
    return graph_instantiate_exp(graph, executable, next);
}

static ze_result_t graph_append(ze_command_list_handle_t list, const struct commands *executable,
                                UNUSED void *next, ze_event_handle_t event, uint32_t wait_count,
                                ze_event_handle_t *waits)
{
    list_append(list, NULL, NULL, wait_count, waits);
    commands_submit(executable);
    return list_append(list, NULL, event, 0, NULL);
}

void *graphs_extension(const char *name)
{
    static const struct {
        const char *name;
        void *function;
    } functions[] = {
        {"zeCommandListAppendGraphExp", (void *)graph_append},
        {"zeCommandListBeginCaptureIntoGraphExp", (void *)capture_begin_into},
        {"zeCommandListBeginGraphCaptureExp", (void *)capture_begin},
        {"zeCommandListEndGraphCaptureExp", (void *)capture_end_exp},
        {"zeCommandListInstantiateGraphExp", (void *)graph_instantiate_exp},
        {"zeCommandListIsGraphCaptureEnabledExp", (void *)capture_query_exp},
        {"zeExecutableGraphDestroyExp", SUCCEED},
        {"zeGraphCreateExp", (void *)graph_create_exp},
        {"zeGraphDestroyExp", SUCCEED},
        {"zeGraphDumpContentsExp", SUCCEED},
        {"zeGraphIsEmptyExp", SUCCEED},
    };
    for (size_t i = 0; i < sizeof(functions) / sizeof(*functions); i++)
        if (strcmp(name, functions[i].name) == 0)
            return functions[i].function;
    return NULL;
}

void graphs_fill_list_table(ze_api_version_t version, void *pDdiTable)
{
    LATER_SLOT(45, 17, capture_begin);
    LATER_SLOT(46, 17, capture_begin_into);
    LATER_SLOT(47, 17, capture_query);
    LATER_SLOT(48, 17, capture_end);
    LATER_SLOT(50, 17, graph_append);
}

LATER_TABLE(Graph)
{
    LATER_SLOT(0, 17, graph_create);
    LATER_SLOT(3, 17, graph_instantiate);
    LATER_SLOT(6, 17, SUCCEED);
    return ZE_RESULT_SUCCESS;
}

LATER_TABLE(ExecutableGraph)
{
    LATER_SLOT(1, 17, SUCCEED);
    return ZE_RESULT_SUCCESS;
}
