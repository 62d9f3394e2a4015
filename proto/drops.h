/* Why an application's event was dropped. Pools hold a count for each number, and reels for each
 * name, so a new cause goes at the end. */
#pragma once

#include <string.h>

enum drop_cause {
    DROP_RING_FULL,
    DROP_TOO_MANY_OPEN,
    DROP_TOO_DEEP,
    DROP_IN_FLIGHT,
    DROP_UNTIMED,
    DROP_TOO_MANY_DEVICES,
    DROP_REENTERED,
    DROP_CAUSES,
};

static inline const char *drop_cause_name(enum drop_cause cause)
{
    static const char *const names[DROP_CAUSES] = {
        [DROP_RING_FULL] = "ring_full", [DROP_TOO_MANY_OPEN] = "too_many_open",
        [DROP_TOO_DEEP] = "too_deep",   [DROP_IN_FLIGHT] = "in_flight",
        [DROP_UNTIMED] = "untimed",     [DROP_TOO_MANY_DEVICES] = "too_many_devices",
        [DROP_REENTERED] = "reentered",
    };
    return names[cause];
}

/* Gives DROP_CAUSES for NULL, and for a name that only a later release knows. */
static inline enum drop_cause drop_cause_find(const char *name)
{
    enum drop_cause cause = 0;
    while (cause < DROP_CAUSES && !(name && strcmp(name, drop_cause_name(cause)) == 0))
        cause++;
    return cause;
}
