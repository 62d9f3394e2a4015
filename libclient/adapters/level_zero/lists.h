/* Devices, their command lists, and the commands in those. Use under `level_zero_lock`. */
#pragma once

#include "libclient/adapters/level_zero/loader.h"
#include "proto/base/array.h"

struct level_zero_device {
    ze_device_handle_t handle;
    struct pool_device description;
    double tick_ns;
    uint64_t mask;         /* of a kernel timestamp's valid bits */
    uint64_t anchor_ticks; /* one instant on both clocks */
    int64_t anchor_time;
};

/* NULL if the driver does not describe the device. The result lasts as long as the process. */
struct level_zero_device *device_get(ze_device_handle_t handle);

/* Sets the times of work that was launched at `launched`; false if the clock cannot be read. */
bool device_place(struct level_zero_device *device, const ze_kernel_timestamp_data_t *ticks,
                  int64_t launched, struct work *work);

struct level_zero_command {
    const char *name; /* lasts as long as the process */
    struct level_zero_device *device;
    ze_event_handle_t event; /* that it signals; NULL if it cannot be timed */
    bool own;                /* the event is the adapter's */
    bool is_copy;
    bool is_filtered;          /* a kernel that is left out for its name */
    struct transfer transfer;  /* of a copy */
    struct kernel_shape shape; /* of a kernel */
    uint64_t id; /* by which the application may change it later; else NO_COMMAND_ID */
};

#define NO_COMMAND_ID UINT64_MAX

struct command_list {
    ze_context_handle_t context; /* NULL once the list is destroyed */
    struct level_zero_device *device;
    bool immediate, in_order;
    ARRAY_OF(struct level_zero_command) commands; /* of a list that is not immediate */

    /* Of the command that is appended next. */
    uint64_t next_id;
    bool next_event_may_change;
};

/* Takes the members from `context` to `in_order` from `list`. */
void lists_add(ze_command_list_handle_t handle, struct command_list list);

/* NULL for an unknown list. */
struct command_list *lists_find(ze_command_list_handle_t handle);

/* Forgets the commands, and takes back their events. */
void list_clear(struct command_list *list);

/* Forgets the lists of a context that is about to be destroyed. */
void lists_forget(ze_context_handle_t context);

/* Forgets what was known of an earlier kernel with this handle. */
void kernels_add(ze_kernel_handle_t handle);
void kernel_set_block(ze_kernel_handle_t handle, const uint32_t block[static 3]);

/* These describe a command, but for its device, event and id. `grid` may be NULL. */
struct level_zero_command command_of_kernel(ze_kernel_handle_t handle,
                                            const ze_group_count_t *grid);
struct level_zero_command command_of_copy(const struct command_list *list, const void *destination,
                                          const void *source, int64_t bytes);
struct level_zero_command command_of_transfer(const char *name, int64_t bytes);
