/* What Level Zero has gained since release 1.8, whose headers we build with. A structure of a
 * call's arguments is cut short after the last one that the adapter needs. */
#pragma once

#include <level_zero/ze_api.h>

#define ZE_QUEUE_IN_ORDER (1u << 1)
#define ZE_LIST_IN_ORDER (1u << 3)

/* It gives timestamps too, and excludes the older flag. */
#define ZE_POOL_FLAG_MAPPED_TIMESTAMP (1u << 3)
#define ZE_COUNTER_POOL_TYPE 0x00020014
#define ZE_COUNTER_DEVICE_TIMESTAMP (1u << 4)
#define ZE_COUNTER_HOST_TIMESTAMP (1u << 5)

#define ZE_MUTABLE_SIGNAL_EVENT (1u << 4)

#define ZE_ANSWER_YES 0x78000022
#define ZE_ANSWER_YES_EXP 0x7fff0000

/* The descriptions of a counter-based event and of a mutable command both begin so. */
struct ze_flags_desc {
    ze_structure_type_t stype;
    const void *pNext;
    uint32_t flags;
};

struct ze_counter_event_create {
    ze_context_handle_t *phContext;
    ze_device_handle_t *phDevice;
    const struct ze_flags_desc **pdesc;
    ze_event_handle_t **pphEvent;
};

struct ze_launch_with_arguments {
    ze_command_list_handle_t *phCommandList;
    ze_kernel_handle_t *phKernel;
    const ze_group_count_t *pgroupCounts;
    const void *pgroupSizes; /* three uint32_t: along x, y and z */
    void ***ppArguments;
    const void **ppNext;
    ze_event_handle_t *phSignalEvent;
};

struct ze_launch_with_parameters {
    ze_command_list_handle_t *phCommandList;
    ze_kernel_handle_t *phKernel;
    const ze_group_count_t **ppGroupCounts;
    const void **ppNext;
    ze_event_handle_t *phSignalEvent;
};

struct ze_copy_with_parameters {
    ze_command_list_handle_t *phCommandList;
    void **pdstptr;
    const void **psrcptr;
    size_t *psize;
    const void **ppNext;
    ze_event_handle_t *phSignalEvent;
};

struct ze_fill_with_parameters {
    ze_command_list_handle_t *phCommandList;
    void **pptr;
    const void **ppattern;
    size_t *ppattern_size, *psize;
    const void **ppNext;
    ze_event_handle_t *phSignalEvent;
};

struct ze_append_host_function {
    ze_command_list_handle_t *phCommandList;
    void *ppfnHostFunction, *ppUserData;
    const void **ppNext;
    ze_event_handle_t *phSignalEvent;
};

struct ze_append_lists {
    ze_command_list_handle_t *phCommandListImmediate;
    uint32_t *pnumCommandLists;
    ze_command_list_handle_t **pphCommandLists;
    ze_event_handle_t *phSignalEvent;
};

struct ze_append_lists_with_parameters {
    ze_command_list_handle_t *phCommandListImmediate;
    uint32_t *pnumCommandLists;
    ze_command_list_handle_t **pphCommandLists;
    const void **ppNext;
    ze_event_handle_t *phSignalEvent;
};

struct ze_next_command_id {
    ze_command_list_handle_t *phCommandList;
    const struct ze_flags_desc **pdesc;
    uint64_t **ppCommandId;
};

struct ze_next_command_id_with_kernels {
    ze_command_list_handle_t *phCommandList;
    const struct ze_flags_desc **pdesc;
    uint32_t *pnumKernels;
    ze_kernel_handle_t **pphKernels;
    uint64_t **ppCommandId;
};

struct ze_update_commands {
    ze_command_list_handle_t *phCommandList;
};

struct ze_update_kernels {
    ze_command_list_handle_t *phCommandList;
    uint32_t *pnumKernels;
    uint64_t **ppCommandId;
    ze_kernel_handle_t **pphKernels;
};

/* Graphs and executable graphs are both `void *` here. */
struct ze_begin_capture {
    ze_command_list_handle_t *phCommandList;
};

struct ze_end_capture {
    ze_command_list_handle_t *phCommandList;
    const void **ppNext;
    void ***pphGraph;
};

struct ze_begin_capture_into {
    ze_command_list_handle_t *phCommandList;
    void **phGraph;
};

struct ze_instantiate_graph {
    void **phGraph;
    const void **ppNext;
    void ***pphExecutableGraph;
};

struct ze_append_graph {
    ze_command_list_handle_t *phCommandList;
    void **phGraph;
    const void **ppNext;
    ze_event_handle_t *phSignalEvent;
};

struct ze_destroy_graph {
    void **phGraph;
};
