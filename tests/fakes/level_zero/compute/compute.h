/* A Level Zero driver that runs commands, in the order of their submission, when something is
 * waited for. It aborts at a call that the specification forbids, and at a wait that would never
 * end. It has enough for the Unified Runtime, and follows Intel's driver where the specification is
 * silent. It takes one call at a time. */
#pragma once

#include <level_zero/ze_ddi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TICKS_PER_S 19200000
#define TIMESTAMP_BITS 32

#define UNUSED __attribute__((unused))

#define EXPECT(condition)                                                                          \
    ((condition) ? (void)0 : (fprintf(stderr, "the driver expects %s\n", #condition), abort()))

/* Objects are never freed, so that one that is used after its end is noticed. */
#define NEW(handle) ((handle) = calloc(1, sizeof(*(handle))))

/* Defines a table's getter; `pDdiTable` is the table. */
#define TABLE(Name, name)                                                                          \
    ze_result_t zeGet##Name##ProcAddrTable(UNUSED ze_api_version_t version,                        \
                                           ze_##name##_dditable_t *pDdiTable)

/* The same for a table that our headers lack. */
#define LATER_TABLE(Name)                                                                          \
    ZE_DLLEXPORT ze_result_t table_##Name(int version,                                             \
                                          void *pDdiTable) __asm__("zeGet" #Name "ProcAddrTable"); \
    ze_result_t table_##Name(int version, void *pDdiTable)

/* Fills a slot that our headers lack, if the loader's API is 1.`minor` or later and so has it. */
#define LATER_SLOT(slot, minor, function)                                                          \
    ((int)version >= ZE_MAKE_VERSION(1, minor) ? ((void **)pDdiTable)[slot] = (void *)(function)   \
                                               : NULL)

/* For a call that needs no work, whatever its arguments. */
ze_result_t call_succeed(void);
#define SUCCEED ((void *)call_succeed)

/* Its low TIMESTAMP_BITS wrap 25 ms after the first reading. */
uint64_t device_ticks(void);

struct _ze_kernel_handle_t {
    char *name;
    bool has_size;
};

struct _ze_event_handle_t {
    ze_event_pool_handle_t pool; /* NULL for most counter-based events */
    bool destroyed, host_visible, timed, counter_based;
    bool signalled;
    unsigned uses; /* a counter-based event stands only for the last command that was given it */
    ze_kernel_timestamp_data_t ticks;
    ze_command_list_handle_t capturer; /* the list into whose capture it was last recorded */
};

struct command {
    ze_kernel_handle_t kernel;
    ze_event_handle_t event;
    bool resets; /* the event, and does nothing else */
    unsigned use;
    uint32_t wait_count;
    ze_event_handle_t *waits;
};

struct commands {
    struct command *items;
    size_t count;
};

struct _ze_command_list_handle_t {
    bool immediate, in_order;
    struct commands commands;          /* also those of a capture that this list began */
    ze_command_list_handle_t capturer; /* the list that began the capture which this one is in */
};

/* Adds a command that signals `event` after the events in `waits`. */
ze_result_t list_append(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                        ze_event_handle_t event, uint32_t wait_count, ze_event_handle_t *waits);
void commands_submit(const struct commands *commands);
ze_result_t commands_run(void);

/* The functions that the driver offers by name; NULL for another name. */
void *events_extension(const char *name);
void *graphs_extension(const char *name);

void graphs_fill_list_table(ze_api_version_t version, void *pDdiTable);
void events_expect_none(void);
