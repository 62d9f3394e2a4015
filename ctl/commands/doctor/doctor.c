#include "ctl/commands/doctor/checkup.h"
#include "ctl/commands/verbs.h"

static int doctor_run(const struct invocation *invocation)
{
    CLEANUP(connection_deinit) struct connection connection = connection_for(invocation);
    json_t *checkup = checkup_make(&connection);
    if (!checkup)
        return -ENOMEM;
    if (invocation_has(invocation, &option_json))
        return json_print(stdout, checkup);
    checkup_print(checkup);
    json_decref(checkup);
    return 0;
}

const struct verb verb_doctor = {
    .name = "doctor",
    .summary = "Explain why a GPU is not sampled, in words fit for a bug report",
    .example = "gpureel doctor",
    .run = doctor_run,
};
