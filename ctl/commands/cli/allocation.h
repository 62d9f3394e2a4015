/* In the control tool's programs, a failed allocation ends the process here.
 *
 * They are linked with --wrap, so malloc, calloc, realloc, reallocarray, strdup and strndup never
 * give NULL, neither in ctl/ nor in the arrays, buffers and maps of proto/. Nor do
 * jansson and setenv run out of memory. Other libraries, and asprintf, still report their failures
 * to the caller. */
#pragma once

/* Sets what is done before the message is printed. `finish` gives the exit status. It must not
 * allocate, and may be called on any thread, but is not called in a forked child. */
void allocation_on_failure(int (*finish)(void *context), void *context);
