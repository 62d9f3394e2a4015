#include "ctl/commands/analysed.h"

#include "ctl/commands/cli/duration.h"
#include "ctl/render/message.h"

const struct option_info option_from = {"--from", NULL, "TIME",
                                        "leave out what lies before this time since the start"};
const struct option_info option_to = {"--to", NULL, "TIME",
                                      "leave out what lies after this time since the start"};

int cut_parse(const struct invocation *invocation, struct cut *cut)
{
    const char *from = invocation_value(invocation, &option_from);
    const char *to = invocation_value(invocation, &option_to);
    *cut = CUT_NONE;
    int r = from ? duration_parse(option_from.name, from, &cut->from) : 0;
    if (r == 0 && to)
        r = duration_parse(option_to.name, to, &cut->to);
    if (r == 0 && to && cut->to <= cut->from)
        return fail_usage("--to %s is not after --from %s; both count from the run's start", to,
                          from ?: "0");
    return r;
}

int operands_open(const struct invocation *invocation, opened_reels *reels)
{
    CLEANUP(connection_deinit) struct connection connection = connection_for(invocation);
    return refs_open(&connection, invocation->operands.items, invocation->operands.count, reels);
}
