#include "ctl/commands/serve/peaks.h"

#include <math.h>

#define SLACK_NS NS_PER_S

int peaks_add(peak_array *peaks, int64_t now, double value)
{
    while (peaks->count > 0 && peaks->items[peaks->count - 1].value <= value)
        peaks->count--;
    while (peaks->count > 0 && peaks->items[0].arrived < now - PEAKS_INTERVAL_MAX_NS - SLACK_NS)
        ARRAY_REMOVE(peaks, 0, 1);
    if (peaks->count > 0 && peaks->items[peaks->count - 1].arrived == now)
        return 0;
    return ARRAY_PUSH(peaks, (struct peak){now, value});
}

double peaks_highest(const peak_array *peaks, int64_t now, int64_t interval_ns)
{
    ARRAY_FOREACH(peak, peaks)
        if (peak->arrived >= now - interval_ns - SLACK_NS)
            return peak->value;
    return NAN;
}
