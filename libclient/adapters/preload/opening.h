/* What the shim libgpureel-preload.so calls in its adapter. The first process that is preloaded for
 * a session opens it. Its descendants join only when they annotate, so the many small commands of a
 * script get no thread. */
#pragma once

#define OPENING_ADAPTER "libgpureel-opening.so"

#pragma GCC visibility push(default)

void gpureel_opening_begin(void);

/* The kernel refuses some changes of namespace to a process with a second thread, with EINVAL. This
 * takes such a failed call, and if the library's thread may be the reason, leaves the session for
 * the time of a second attempt. */
int gpureel_opening_retry(int (*call)(int, int), int first, int second);

#pragma GCC visibility pop
