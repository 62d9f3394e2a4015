#include "daemon/hardware/quarantine.h"

#include <stdio.h>

#include "proto/base/text.h"

#define FAILURES_ALLOWED 2
#define ASIDE_FIRST_NS (60 * NS_PER_S)
#define ASIDE_DOUBLINGS_MAX 6
#define FORGOTTEN_AFTER_NS (7200 * NS_PER_S) /* longer than any time aside */

void quarantine_add(quarantine_array *quarantine, const struct watchdog_slot *slot, bool at_once,
                    int64_t now)
{
    struct quarantine_entry fresh = {0};
    memcpy(fresh.gpu, slot->gpu, WATCHDOG_KEY_MAX - 1);
    memcpy(fresh.source, slot->source, WATCHDOG_KEY_MAX - 1);

    struct quarantine_entry *entry = NULL;
    ARRAY_FOREACH(known, quarantine)
        if (strcmp(known->gpu, fresh.gpu) == 0 && strcmp(known->source, fresh.source) == 0)
            entry = known;
    if (!entry) {
        if (ARRAY_PUSH(quarantine, fresh) < 0)
            return;
        entry = &quarantine->items[quarantine->count - 1];
    }

    entry->count = now - entry->last > FORGOTTEN_AFTER_NS ? 1 : entry->count + 1;
    entry->last = now;
    if (entry->count < FAILURES_ALLOWED && !at_once)
        return;

    unsigned doublings = MAX(entry->count, FAILURES_ALLOWED) - FAILURES_ALLOWED;
    int64_t aside = ASIDE_FIRST_NS << MIN(doublings, ASIDE_DOUBLINGS_MAX);
    entry->aside_until = now + aside;
    snprintf(entry->reason, sizeof(entry->reason),
             "set aside because the sampler %s in %s %u time%s; it is tried again after %d min",
             slot->crashed ? "crashed" : "hung", fresh.source, entry->count,
             entry->count == 1 ? "" : "s", (int)(aside / (60 * NS_PER_S)));
}

bool quarantine_has_gpu(const quarantine_array *quarantine, const char *gpu, int64_t now)
{
    ARRAY_FOREACH(entry, quarantine)
        if (text_equal(entry->gpu, gpu) && now - entry->last <= FORGOTTEN_AFTER_NS)
            return true;
    return false;
}

bool quarantine_expire(quarantine_array *quarantine, int64_t now)
{
    bool expired = false;
    ARRAY_FOREACH(entry, quarantine) {
        if (entry->aside_until && entry->aside_until <= now) {
            entry->aside_until = 0;
            expired = true;
        }
    }
    return expired;
}

int quarantine_list(const quarantine_array *quarantine, set_aside_array *list)
{
    int r = 0;
    ARRAY_FOREACH(entry, quarantine)
        if (entry->aside_until)
            r = r ?: ARRAY_PUSH(list, (struct set_aside){entry->gpu, entry->source, entry->reason});
    return r;
}
