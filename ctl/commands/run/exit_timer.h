/* Ends the process at a deadline, whatever its main thread is computing or waiting for. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Call it once. The exit has this status, or is by SIGINT if the command was `interrupted`. */
int exit_timer_start(int64_t deadline, int status, bool interrupted);

/* Sets the note that the timer prints before it exits, if stderr can take it. Give NULL before
 * printing something else: the timer then waits a moment longer. If the timer has begun to print,
 * this does not return. */
void exit_timer_set_line(const char *line);
