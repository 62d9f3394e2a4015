#include "ctl/commands/reel_options.h"

#include "ctl/render/message.h"

const struct option_info option_from = {"--from", NULL, "TIME",
                                        "begin at 10s from the start, -5m from the end, or 14:05"};
const struct option_info option_to = {"--to", NULL, "TIME", "end at such a time"};
const struct option_info option_steady = {"--steady", NULL, NULL,
                                          "leave out start-up and wind-down"};

static int bound_parse(const char *option, const char *text, int64_t *ns, enum bound_kind *kind)
{
    if (!text)
        return 0;
    if (strchr(text, ':'))
        return wall_time_parse(text, ns, kind)
                   ? 0
                   : fail_usage("%s: '%s' is no time of the clock; give one such as 14:05, "
                                "14:05:30 or 2026-03-01T14:05Z",
                                option, text);
    *kind = text[0] == '-' ? BOUND_BEFORE_END : BOUND_SINCE_START;
    return duration_parse(option, text + (text[0] == '-'), ns);
}

int cut_parse(const struct invocation *invocation, struct cut *cut)
{
    const char *from = invocation_value(invocation, &option_from);
    const char *to = invocation_value(invocation, &option_to);
    *cut = CUT_NONE;
    cut->steady = invocation_has(invocation, &option_steady);
    int r = bound_parse(option_from.name, from, &cut->from, &cut->from_kind)
                ?: bound_parse(option_to.name, to, &cut->to, &cut->to_kind);

    /* An earlier time of day is on the next day. */
    if (r < 0 || !to || cut->from_kind != cut->to_kind ||
        (cut->to_kind == BOUND_TIME_OF_DAY && cut->to != cut->from))
        return r;
    if (cut->to_kind == BOUND_BEFORE_END ? cut->to < cut->from : cut->to > cut->from)
        return 0;
    return fail_usage("--to %s is not after --from %s%s", to, from ?: "0",
                      cut->to_kind == BOUND_SINCE_START ? "; both count from the run's start" : "");
}

static void bound_count_from_now(int64_t *ns, enum bound_kind *kind, int64_t now)
{
    if (*kind == BOUND_BEFORE_END) {
        *ns = MAX(now - *ns, 0);
        *kind = BOUND_UNIX;
    }
}

/* The whole host has a run for each boot, so its window is set by the wall clock. */
static int history_open_cut(struct connection *connection, struct cut *cut, opened_reels *reels)
{
    int64_t now = clock_read(CLOCK_REALTIME);
    bound_count_from_now(&cut->from, &cut->from_kind, now);
    bound_count_from_now(&cut->to, &cut->to_kind, now);
    *cut = cut_choose_days(*cut, 0, now);
    if (cut->from_kind != BOUND_UNIX || (cut->to_kind != BOUND_UNIX && cut->to != TIME_LIMIT))
        return fail_usage("without a REF there is no start to count from; give times such as "
                          "--from -10m or --from 14:05");
    return history_open(connection, cut->from, reels);
}

int operands_open(const struct invocation *invocation, struct cut *cut, opened_reels *reels)
{
    CLEANUP(connection_deinit) struct connection connection = connection_for(invocation);
    if (invocation->operands.count == 0)
        return history_open_cut(&connection, cut, reels);
    return refs_open(&connection, invocation->operands.items, invocation->operands.count, reels);
}
