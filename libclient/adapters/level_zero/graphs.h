/* The driver's graphs, which capture what is appended to immediate lists, and replay it. Use under
 * `level_zero_lock`. */
#pragma once

#include "libclient/adapters/level_zero/lists.h"

bool graphs_are_capturing(void);

/* For a command that was just appended to an immediate list. True if a graph took it, so that it
 * has not been launched. */
bool graphs_capture(ze_command_list_handle_t list, const struct level_zero_command *command);

/* Forgets the commands of a context that is about to be destroyed. */
void graphs_forget(ze_context_handle_t context);

/* extension_wrap, for the graph functions that drivers had before the specification did. */
void graphs_wrap_extension(ze_driver_handle_t driver, const char *name, void **address);
