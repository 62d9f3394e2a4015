/* Start-up is no part of the steady time, so it has no cost that could rank it with the rest. */
#include "ctl/findings/rule.h"

#define STARTUP_S_MIN 0.5

const char *check_startup(struct draft *draft)
{
    const struct structure *structure = draft->structure;
    if (structure->startup_s < STARTUP_S_MIN)
        return NULL;
    buffer_printf(&draft->text, "Start-up takes %s", quantity(structure->startup_s, "s").text);
    if (!isnan(structure->startup_j))
        buffer_printf(&draft->text, " and %s", quantity(structure->startup_j, "J").text);
    buffer_printf(&draft->text, " before the steady work.");
    buffer_printf(&draft->advice, "--steady leaves it out of a report or a comparison.");
    draft->finding.moment = structure->startup;
    draft_add_number(draft, "startup_s", structure->startup_s);
    draft_add_number(draft, "startup_j", structure->startup_j);
    return NULL;
}
