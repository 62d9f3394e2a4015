#include "proto/control.h"

#include "proto/base/clock.h"
#include "proto/base/text.h"

static const struct field pool_offer_fields[] = {
    FIELD(pool_offer, version), FIELD(pool_offer, token), FIELD(pool_offer, cycles),
    FIELD(pool_offer, tick),    FIELD(pool_offer, time),
};
static const struct schema pool_offer_schema = SCHEMA(NULL, pool_offer, pool_offer_fields);

static const struct field request_fields[] = {
    FIELD(request, type),
    FIELD(request, version),
    FIELD(request, unix_offset_ns),
    FIELD(request, time_namespace),
    FIELD(request, name),
    FIELD(request, run),
    FIELD(request, user),
    FIELD(request, relayed),
    FIELD_NESTED(request, options, options_schema),
    FIELD(request, environment),
    FIELD(request, devices),
    FIELD(request, proves),
    FIELD(request, origin),
    FIELD(request, join),
    FIELD(request, unique),
    FIELD(request, paused),
    FIELD(request, locked),
    FIELD(request, whole_host),
    FIELD(request, until_pid),
    FIELD(request, start_by),
    FIELD(request, command),
    FIELD(request, traces),
    FIELD_NESTED(request, pool, pool_offer_schema),
    FIELD(request, rank),
    FIELD(request, world_size),
    FIELD(request, text),
    FIELD(request, exit_status),
    FIELD(request, ranks),
    FIELD(request, size),
    FIELD(request, since_unix_ns),
    FIELD(request, cpu),
    FIELD(request, pods),
    FIELD_NESTED(request, profile, sensor_profile_schema),
    FIELD(request, forget),
};
const struct schema request_schema = SCHEMA(NULL, request, request_fields);

static const struct field backend_status_fields[] = {
    FIELD(backend_status, vendor),
    FIELD(backend_status, library),
    FIELD(backend_status, reason),
    FIELD(backend_status, failed),
};
const struct schema backend_status_schema =
    SCHEMA("backend", backend_status, backend_status_fields);

static const struct field counter_set_fields[] = {
    FIELD(counter_set, gpu),
    FIELD(counter_set, name),
    FIELD(counter_set, summary),
    FIELD(counter_set, counters),
};
const struct schema counter_set_schema = SCHEMA(NULL, counter_set, counter_set_fields);

static const struct field run_status_fields[] = {
    FIELD(run_status, name),
    FIELD(run_status, run),
    FIELD(run_status, user),
    FIELD(run_status, state),
    FIELD(run_status, locked),
    FIELD(run_status, start_unix_ns),
    FIELD(run_status, written_unix_ns),
    FIELD(run_status, size),
    FIELD(run_status, process_count),
    FIELD(run_status, gpus),
    FIELD(run_status, labels),
    FIELD_NESTED(run_status, keep, keep_schema),
    FIELD_NESTED(run_status, incident, incident_schema),
    FIELD(run_status, warning),
    FIELD(run_status, range),
};
const struct schema run_status_schema = SCHEMA(NULL, run_status, run_status_fields);

static const struct field service_totals_fields[] = {
    FIELD(service_totals, gaps),
    FIELD(service_totals, dropped_events),
    FIELD(service_totals, sampler_restarts),
};
static const struct schema service_totals_schema =
    SCHEMA(NULL, service_totals, service_totals_fields);

static const struct field reply_fields[] = {
    FIELD(reply, type),
    FIELD(reply, code),
    FIELD(reply, message),
    FIELD(reply, version),
    FIELD(reply, release),
    FIELD(reply, host),
    FIELD(reply, simulated_gpus),
    FIELD_NESTED(reply, session, run_status_schema),
    FIELD(reply, joined),
    FIELD(reply, outlasted),
    FIELD(reply, notes),
    FIELD(reply, prove),
    FIELD_LIST(reply, gpus, gpu_schema),
    FIELD_LIST(reply, backends, backend_status_schema),
    FIELD_LIST(reply, metrics, series_schema),
    FIELD_LIST(reply, sets, counter_set_schema),
    FIELD_LIST(reply, runs, run_status_schema),
    FIELD(reply, time),
    FIELD_NESTED(reply, samples, samples_schema),
    FIELD_LIST(reply, events, event_schema),
    FIELD_NESTED(reply, totals, service_totals_schema),
    FIELD(reply, all_users),
};
const struct schema reply_schema = SCHEMA(NULL, reply, reply_fields);

static const struct {
    int error;
    const char *code;
} error_codes[] = {
    {-EINVAL, "invalid"},    {-EPROTONOSUPPORT, "unsupported"},
    {-ENOENT, "not_found"},  {-EEXIST, "live"},
    {-ESHUTDOWN, "stopped"}, {-EPERM, "denied"},
    {-EDQUOT, "limit"},      {-ENOSPC, "no_space"},
    {-EBUSY, "busy"},
};

const char *control_error_code(int error)
{
    for (size_t i = 0; i < COUNT_OF(error_codes); i++)
        if (error_codes[i].error == error)
            return error_codes[i].code;
    return "failed";
}

int control_error_number(const char *code)
{
    for (size_t i = 0; i < COUNT_OF(error_codes); i++)
        if (text_equal(error_codes[i].code, code))
            return error_codes[i].error;
    return -EIO;
}

struct request control_hello(void)
{
    return (struct request){
        .type = "hello",
        .version = PROTOCOL_VERSION,
        .unix_offset_ns = clock_unix_offset(),
        .time_namespace = clock_namespace(),
    };
}
