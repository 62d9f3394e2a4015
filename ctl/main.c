#include "ctl/commands/cli/entry.h"
#include "ctl/commands/verbs.h"

/* In the order of --help. */
/* clang-format off */
static const struct verb *const verbs[] = {
    &verb_run,
    &verb_explain,
    &verb_start,
    &verb_pause,
    &verb_resume,
    &verb_mark,
    &verb_set,
    &verb_stop,
    &verb_list,
    &verb_top,
    &verb_follow,
    &verb_report,
    &verb_compare,
    &verb_export,
    &verb_rm,
    &verb_serve,
    &verb_gpus,
    &verb_metrics,
    &verb_calibrate,
    &verb_doctor,
    NULL,
};
/* clang-format on */

int main(int argc, char **argv)
{
    return entry_main(verbs, argc, argv);
}
