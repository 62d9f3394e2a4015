/* Cleaning up before a signal ends the program. */
#pragma once

#include <signal.h>

#include "proto/base/array.h"

/* Has each signal that usually ends a program call `handler` instead, once: the same signal again
 * ends it. A signal that is ignored or handled already stays so. */
static inline void fatal_signals_catch(void (*handler)(int number))
{
    static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXFSZ};
    struct sigaction old, once = {.sa_handler = handler, .sa_flags = SA_RESETHAND | SA_RESTART};
    for (size_t i = 0; i < COUNT_OF(fatal); i++)
        if (sigaction(fatal[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            sigaction(fatal[i], &once, NULL);
}
