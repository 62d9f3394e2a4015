#include "ctl/reel/run.h"

#include <stdarg.h>
#include <stdio.h>

#include "ctl/reel/names/name_folding.h"

const char *run_state_name(enum run_state state)
{
    static const char *const names[] = {[RUN_PAUSED] = STATE_PAUSED,
                                        [RUN_RECORDING] = STATE_RECORDING,
                                        [RUN_STOPPED] = STATE_STOPPED};
    return names[state];
}

void run_warn_of(struct run *run, unsigned losses, const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);

    const char *warning = texts_keep(&run->texts, text);
    run->losses |= losses;
    ARRAY_FOREACH(earlier, &run->warnings)
        if (*earlier == warning)
            return;
    ARRAY_PUSH(&run->warnings, warning);
}

const char *run_folding_note(const struct run *run)
{
    if (!run->folding || !run->folding->folds)
        return NULL;
    return "there are too many names to show each, so most that are alike count together under a "
           "name with a *, or as " NAME_OF_THE_REST "; the reel has them all, and a short time "
           "chosen with --from and --to shows them";
}

static int change_compare(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    return ORDER(a->time, b->time) ?: ORDER(a->order, b->order);
}

void run_settle_states(struct run *run)
{
    ARRAY_SORT(&run->changes, change_compare);
    run->recording.count = 0;
    run->state = RUN_PAUSED;
    for (size_t i = 0; i < run->changes.count && run->state != RUN_STOPPED; i++) {
        const struct change *change = &run->changes.items[i];
        int64_t until = i + 1 < run->changes.count ? MIN(change[1].time, run->to) : run->to;
        run->state = change->state;
        if (change->state != RUN_RECORDING)
            continue;
        run->ever_recorded = true;
        windows_add(&run->recording, MAX(change->time, run->from), until);
    }
}

int64_t run_unix_ns(const struct run *run, int64_t time)
{
    size_t earlier = ARRAY_BISECT(clock, &run->clocks, clock->time <= time);
    if (earlier == 0)
        return time + run_unix_offset(run);
    return run->clocks.items[earlier - 1].unix_ns + (time - run->clocks.items[earlier - 1].time);
}
