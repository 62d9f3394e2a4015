#include "ctl/commands/client/session_status.h"

#include <inttypes.h>

#include "ctl/render/message.h"
#include "ctl/stats/quantity.h"
#include "proto/base/text.h"

static json_t *keep_json(const struct keep *keep)
{
    if (!keep_rolls(keep))
        return json_null();
    return json_pack("{so so}", "age_s",
                     keep->age_ns ? json_real((double)keep->age_ns / NS_PER_S) : json_null(),
                     "size_bytes", keep->size ? json_integer(keep->size) : json_null());
}

static json_t *incident_json(const struct incident *incident)
{
    const struct maybe_int *status = &incident->exit_status;
    if (!incident->cause)
        return json_null();
    return json_pack("{ss ss? so ss? ss? so so}", "cause", incident->cause, "text", incident->text,
                     "time", json_date(incident->unix_ns), "session", incident->session, "gpu",
                     incident->gpu, "pid",
                     incident->pid ? json_integer(incident->pid) : json_null(), "exit_status",
                     status->set ? json_integer(status->value) : json_null());
}

json_t *session_status_json(const struct run_status *run, bool simulated)
{
    json_t *object = json_pack("{ss? sI ss? ss? sb sI so ss?}", "name", run->name, "run",
                               (json_int_t)run->run, "state", run->state, "user", run->user,
                               "simulated", simulated, "size_bytes", (json_int_t)run->size,
                               "written", json_date(run->written_unix_ns), "warning", run->warning);

    /* Of a stopped run these are known only to its reel. */
    bool live = !text_equal(run->state, STATE_STOPPED);
    json_put(&object, "started", live ? json_date(run->start_unix_ns) : json_null());
    json_put(&object, "locked", live ? json_boolean(run->locked) : json_null());
    json_put(&object, "process_count", live ? json_integer(run->process_count) : json_null());
    json_put(&object, "gpus", live ? json_texts(run->gpus) : json_null());
    json_put(&object, "labels", live ? json_pairs(run->labels) : json_null());
    json_put(&object, "keep", keep_json(&run->keep));
    json_put(&object, "incident", incident_json(&run->incident));
    return object;
}

void session_status_warn(const struct run_status *run)
{
    if (run->warning)
        note("%s@%" PRId64 ": %s", run->name, run->run, run->warning);
}

int session_status_confirm(const struct invocation *invocation, const struct connection *connection,
                           const struct run_status *run, const char *action)
{
    bool simulated = connection_is_simulated(connection);
    session_status_warn(run);
    if (invocation_has(invocation, &option_json))
        return json_print(stdout, session_status_json(run, simulated));
    note("%s@%" PRId64 " is %s%s%s%s", run->name, run->run, run->state, action ? "; " : "",
         action ? action : "", simulated ? " (simulated GPUs)" : "");
    return 0;
}

void session_status_announce(const struct connection *connection, const struct reply *reply)
{
    const struct run_status *run = &reply->session;
    note("%s %s@%" PRId64 ", %s, with %zu %sGPU%s", reply->joined ? "joined" : "started", run->name,
         run->run, run->state, run->gpus.count,
         connection_is_simulated(connection) ? "simulated " : "", plural(run->gpus.count));
    if (text_equal(run->state, STATE_PAUSED) && !reply->joined)
        note("'gpureel resume %s' starts the recording", run->name);
    session_status_warn(run);
}
