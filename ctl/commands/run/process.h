/* What /proc says about another process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct process_status {
    bool alive; /* neither a zombie nor gone */
    bool stopped;
    pid_t parent;
    int64_t started_unix_ns; /* rounded up to the kernel's tick */
};

struct process_status process_status_read(pid_t pid);

bool process_has_stopped_child(pid_t pid);

/* Whether the process was started with this variable in its environment. */
bool process_has_variable(pid_t pid, const char *name);
