/* A file that appears whole or not at all, and replaces another only when forced. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* A zeroed one is closed. */
struct output_file {
    FILE *stream; /* write here; output_file_commit notices any failure */

    const char *name; /* as the user gave it */
    char *target;     /* NULL when writing straight to stdout, a pipe or a device */
    char *temporary;  /* NULL while the file has no name */
    bool force;
};

/* Call it before the work, so that a refusal comes early. NULL and "-" mean stdout. */
int output_file_open(struct output_file *file, const char *path, bool force);

/* Syncs the file and gives it its name. */
int output_file_commit(struct output_file *file);

/* The two halves of that, which give an unprinted errno. Without `replace`, the second gives
 * -EEXIST for a file that has appeared meanwhile, and may be called again. */
int output_file_sync(struct output_file *file);
int output_file_publish(struct output_file *file, bool replace);

/* Prints why it cannot be written, and gives the error. */
int output_file_fail(const struct output_file *file, int error);

/* Discards a file that was not committed. */
void output_file_deinit(struct output_file *file);

/* For a process that is about to exit without its clean-ups. Safe in a signal handler. */
void output_file_remove_temporary(void);

/* Has each signal that usually ends a program call `handler` instead, once: the same signal again
 * ends it. A signal that is ignored or handled already stays so. */
void fatal_signals_catch(void (*handler)(int number));

#define COPY_ALL INT64_MAX

/* Writes a file's first `size` bytes. Gives 0 or an unprinted errno. */
int stream_copy(FILE *out, int fd, int64_t size);
