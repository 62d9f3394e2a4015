/* A zone with a fixed name, which is Tracy's fastest form. */
#include <tracy/TracyC.h>

#include "tests/bench/hot_path/calls.h"

static void push(int count)
{
    for (int i = 0; i < count; i++) {
        TracyCZoneN(zone, "forward", 1);
        TracyCZoneEnd(zone);
    }
}

const struct call calls[] = {{"push", push}, {0}};
