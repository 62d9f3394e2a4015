#include "daemon/hardware/strikes.h"

#include <stdio.h>

#include "proto/base/text.h"

#define STRIKES_ALLOWED 2
#define ASIDE_FIRST_NS (60 * NS_PER_S)
#define ASIDE_DOUBLINGS_MAX 6
#define FORGIVEN_AFTER_NS (7200 * NS_PER_S) /* longer than any time aside */

void strikes_add(struct strikes *strikes, const struct board_slot *slot, const char *failure,
                 int64_t now)
{
    struct strike fresh = {0};
    memcpy(fresh.gpu, slot->gpu, BOARD_KEY_MAX - 1);
    memcpy(fresh.source, slot->source, BOARD_KEY_MAX - 1);

    struct strike *strike = NULL;
    ARRAY_FOREACH(known, &strikes->all)
        if (strcmp(known->gpu, fresh.gpu) == 0 && strcmp(known->source, fresh.source) == 0)
            strike = known;
    if (!strike) {
        if (ARRAY_PUSH(&strikes->all, fresh) < 0)
            return;
        strike = &strikes->all.items[strikes->all.count - 1];
    }

    strike->count = now - strike->last > FORGIVEN_AFTER_NS ? 1 : strike->count + 1;
    strike->last = now;
    if (strike->count < STRIKES_ALLOWED)
        return;

    int64_t aside = ASIDE_FIRST_NS << MIN(strike->count - STRIKES_ALLOWED, ASIDE_DOUBLINGS_MAX);
    strike->aside_until = now + aside;
    snprintf(strike->reason, sizeof(strike->reason),
             "set aside because the sampler %s in %s %u times; it is tried again after %d min",
             failure, fresh.source, strike->count, (int)(aside / (60 * NS_PER_S)));
}

bool strikes_name(const struct strikes *strikes, const char *gpu, int64_t now)
{
    ARRAY_FOREACH(strike, &strikes->all)
        if (text_equal(strike->gpu, gpu) && now - strike->last <= FORGIVEN_AFTER_NS)
            return true;
    return false;
}

bool strikes_expire(struct strikes *strikes, int64_t now)
{
    bool expired = false;
    ARRAY_FOREACH(strike, &strikes->all) {
        if (strike->aside_until && strike->aside_until <= now) {
            strike->aside_until = 0;
            expired = true;
        }
    }
    return expired;
}

set_aside_list strikes_list(struct strikes *strikes)
{
    strikes->listed.count = 0;
    ARRAY_FOREACH(strike, &strikes->all)
        if (strike->aside_until)
            (void)ARRAY_PUSH(&strikes->listed,
                             (struct set_aside){strike->gpu, strike->source, strike->reason});
    return (set_aside_list){strikes->listed.items, strikes->listed.count};
}

void strikes_deinit(struct strikes *strikes)
{
    ARRAY_FREE(&strikes->all);
    ARRAY_FREE(&strikes->listed);
}
