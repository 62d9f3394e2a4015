#include "proto/records.h"

/* Two schemas share a list of fields that begins with `gpu` and ends with DEVICE_FIELD. */
/* clang-format off */
#define DEVICE_FIELD(structure) {"device", FIELD_TEXT, offsetof(struct structure, gpu), NULL}
#define GPU_SCHEMA(type, structure, fields)                                                        \
    {type, sizeof(struct structure), fields, COUNT_OF(fields) - 1}
#define DEVICE_SCHEMA(type, structure, fields)                                                     \
    {type, sizeof(struct structure), (fields) + 1, COUNT_OF(fields) - 1}
/* clang-format on */

const char *const incident_cause_names[INCIDENT_CAUSES] = {
    [INCIDENT_LOST] = "lost",       [INCIDENT_FAULT] = "fault", [INCIDENT_MEMORY] = "memory",
    [INCIDENT_FAILURE] = "failure", [INCIDENT_STALL] = "stall",
};

static const struct field keep_fields[] = {
    FIELD(keep, age_ns),
    FIELD(keep, size),
    FIELD(keep, stall_ns),
};
const struct schema keep_schema = SCHEMA(NULL, keep, keep_fields);

static const struct field incident_fields[] = {
    FIELD(incident, cause),       FIELD(incident, time),    FIELD(incident, text),
    FIELD(incident, session),     FIELD(incident, gpu),     FIELD(incident, pid),
    FIELD(incident, exit_status), FIELD(incident, unix_ns), FIELD(incident, uid),
};
const struct schema incident_schema = SCHEMA(NULL, incident, incident_fields);

static const struct field options_fields[] = {
    FIELD(options, gpus),
    FIELD(options, metrics),
    FIELD(options, interval_ns),
    FIELD(options, labels),
    FIELD_NESTED(options, keep, keep_schema),
    FIELD(options, counters),
    FIELD(options, counter_set),
    FIELD(options, counter_interval_ns),
};
const struct schema options_schema = SCHEMA(NULL, options, options_fields);

static const struct field sensor_profile_fields[] = {
    FIELD(sensor_profile, name),      FIELD(sensor_profile, driver),
    FIELD(sensor_profile, metric),    FIELD(sensor_profile, source),
    FIELD(sensor_profile, period_ns), FIELD(sensor_profile, window_ns),
    FIELD(sensor_profile, lag_ns),    FIELD(sensor_profile, smoothing),
};
const struct schema sensor_profile_schema = SCHEMA(NULL, sensor_profile, sensor_profile_fields);

static const struct field header_fields[] = {
    FIELD(header_record, format),
    FIELD(header_record, version),
    FIELD(header_record, release),
    FIELD(header_record, id),
    FIELD(header_record, name),
    FIELD(header_record, run),
    FIELD(header_record, user),
    FIELD(header_record, host),
    FIELD(header_record, boot),
    FIELD(header_record, start),
    FIELD(header_record, start_unix_ns),
    FIELD(header_record, simulated),
    FIELD(header_record, origin),
    FIELD(header_record, locked),
    FIELD(header_record, until_pid),
    FIELD(header_record, until_pid_started),
    FIELD(header_record, command),
    FIELD(header_record, next_id),
    FIELD(header_record, started_paused),
    FIELD(header_record, until_pid_foreign),
    FIELD_LIST(header_record, profiles, sensor_profile_schema),
    FIELD(header_record, whole_host),
    FIELD_NESTED(header_record, incident, incident_schema),
    FIELD(header_record, dropped_ns),
    FIELD(header_record, dropped_bytes),
};
const struct schema header_schema = SCHEMA("header", header_record, header_fields);

static const struct field clock_fields[] = {
    FIELD(clock_record, time),
    FIELD(clock_record, unix_ns),
};
const struct schema clock_schema = SCHEMA("clock", clock_record, clock_fields);

static const struct field options_record_fields[] = {
    FIELD(options_record, time),   FIELD_NESTED(options_record, options, options_schema),
    FIELD(options_record, chosen), FIELD(options_record, deferred),
    FIELD(options_record, leases), FIELD(options_record, partitions),
};
const struct schema options_record_schema =
    SCHEMA("options", options_record, options_record_fields);

static const struct field warning_fields[] = {
    FIELD(warning_record, time),
    FIELD(warning_record, text),
    FIELD(warning_record, lacks),
};
const struct schema warning_schema = SCHEMA("warning", warning_record, warning_fields);

static const struct field state_fields[] = {
    FIELD(state_record, time),
    FIELD(state_record, state),
    FIELD(state_record, reason),
    FIELD(state_record, exit_status),
};
const struct schema state_schema = SCHEMA("state", state_record, state_fields);

static const struct field progress_fields[] = {
    FIELD(progress_record, time),
};
const struct schema progress_schema = SCHEMA("progress", progress_record, progress_fields);
const struct schema revised_schema = SCHEMA("revised", progress_record, progress_fields);
const struct schema snapshot_schema = SCHEMA("snapshot", progress_record, progress_fields);

static const struct field spool_fields[] = {
    FIELD(spool_record, offset),
};
const struct schema spool_schema = SCHEMA("spool", spool_record, spool_fields);

static const struct field gpu_fields[] = {
    FIELD(gpu_record, id),     FIELD(gpu_record, pci),       FIELD(gpu_record, vendor),
    FIELD(gpu_record, name),   FIELD(gpu_record, driver),    FIELD(gpu_record, node),
    FIELD(gpu_record, parts),  FIELD(gpu_record, rank),      FIELD(gpu_record, tiles),
    FIELD(gpu_record, reason), FIELD(gpu_record, former_id), FIELD(gpu_record, kind),
    FIELD(gpu_record, parent), FIELD(gpu_record, cpus),      FIELD(gpu_record, allowed_cpus),
    FIELD(gpu_record, chosen),
};
const struct schema gpu_schema = SCHEMA("gpu", gpu_record, gpu_fields);
const struct schema component_schema = SCHEMA("component", gpu_record, gpu_fields);

static const struct field workload_fields[] = {
    FIELD(workload, namespace), FIELD(workload, pod),          FIELD(workload, container),
    FIELD(workload, pod_uid),   FIELD(workload, container_id), FIELD(workload, slurm_job),
};
static const struct schema workload_schema = SCHEMA(NULL, workload, workload_fields);

static const struct field series_fields[] = {
    FIELD(series_record, gpu),
    FIELD(series_record, id),
    FIELD(series_record, metric),
    FIELD(series_record, unit),
    FIELD(series_record, pid),
    FIELD(series_record, process),
    FIELD(series_record, source),
    FIELD(series_record, reason),
    FIELD(series_record, kind),
    FIELD(series_record, decimals),
    FIELD(series_record, wrap),
    FIELD(series_record, rate_max),
    FIELD(series_record, interval_ns),
    FIELD(series_record, period_ns),
    FIELD(series_record, window_ns),
    FIELD(series_record, lag_ns),
    FIELD(series_record, smoothing),
    FIELD(series_record, characterised),
    FIELD(series_record, buffered),
    FIELD(series_record, from),
    FIELD(series_record, until),
    FIELD(series_record, counter_set),
    FIELD(series_record, parent_pid),
    FIELD(series_record, uid),
    FIELD_NESTED(series_record, workload, workload_schema),
    DEVICE_FIELD(series_record),
};
const struct schema series_schema = GPU_SCHEMA("series", series_record, series_fields);
const struct schema device_series_schema =
    DEVICE_SCHEMA("device_series", series_record, series_fields);

static const struct field samples_fields[] = {
    FIELD(samples_record, time),   FIELD(samples_record, step_ns), FIELD(samples_record, series),
    FIELD(samples_record, counts), FIELD(samples_record, steps),   FIELD(samples_record, values),
};
const struct schema samples_schema = SCHEMA("samples", samples_record, samples_fields);
const struct schema device_samples_schema =
    SCHEMA("device_samples", samples_record, samples_fields);

static const struct field gap_fields[] = {
    FIELD(gap_record, gpu),    FIELD(gap_record, start),  FIELD(gap_record, end),
    FIELD(gap_record, metric), FIELD(gap_record, reason), DEVICE_FIELD(gap_record),
};
const struct schema gap_schema = GPU_SCHEMA("gap", gap_record, gap_fields);
const struct schema device_gap_schema = DEVICE_SCHEMA("device_gap", gap_record, gap_fields);

static const struct field event_fields[] = {
    FIELD(event_record, time), FIELD(event_record, gpu),  FIELD(event_record, name),
    FIELD(event_record, code), FIELD(event_record, text),
};
const struct schema event_schema = SCHEMA("event", event_record, event_fields);

static const struct field shared_fields[] = {
    FIELD(shared_record, time),
    FIELD(shared_record, gpu),
    FIELD(shared_record, unsure),
};
const struct schema shared_schema = SCHEMA("shared", shared_record, shared_fields);

static const struct field process_fields[] = {
    FIELD(process_record, id),          FIELD(process_record, pid),
    FIELD(process_record, name),        FIELD(process_record, token),
    FIELD(process_record, joined),      FIELD(process_record, left),
    FIELD(process_record, rank),        FIELD(process_record, world_size),
    FIELD(process_record, exit_status), FIELD(process_record, abrupt),
};
const struct schema process_schema = SCHEMA("process", process_record, process_fields);

static const struct field drop_fields[] = {FIELD(drop_count, cause), FIELD(drop_count, count)};
static const struct schema drop_schema = SCHEMA(NULL, drop_count, drop_fields);

static const struct field schedule_fields[] = {
    FIELD(trace_schedule, spent),
    FIELD(trace_schedule, stretch),
    FIELD(trace_schedule, length_ns),
    FIELD(trace_schedule, period_ns),
};
static const struct schema schedule_schema = SCHEMA(NULL, trace_schedule, schedule_fields);

static const struct field cursor_fields[] = {
    FIELD(cursor_record, process),
    FIELD(cursor_record, dropped),
    FIELD(cursor_record, requests),
    FIELD(cursor_record, rings),
    FIELD(cursor_record, shared),
    FIELD(cursor_record, traced),
    FIELD_NESTED(cursor_record, schedule, schedule_schema),
    FIELD(cursor_record, unlisted),
    FIELD_LIST(cursor_record, drops, drop_schema),
};
const struct schema cursor_schema = SCHEMA("cursor", cursor_record, cursor_fields);

static const struct field trace_fields[] = {
    FIELD(trace_record, word),
    FIELD(trace_record, reason),
};
const struct schema trace_schema = SCHEMA("trace", trace_record, trace_fields);

static const struct field refusal_fields[] = {
    FIELD(refusal_record, time),
    FIELD(refusal_record, pid),
    FIELD(refusal_record, name),
    FIELD(refusal_record, reason),
};
const struct schema refusal_schema = SCHEMA("refusal", refusal_record, refusal_fields);

static const struct field names_fields[] = {
    FIELD(names_record, process),
    FIELD(names_record, first),
    FIELD(names_record, names),
};
const struct schema names_schema = SCHEMA("names", names_record, names_fields);

static const struct field ranges_fields[] = {
    FIELD(ranges_record, process),   FIELD(ranges_record, unfinished),
    FIELD(ranges_record, threads),   FIELD(ranges_record, depths),
    FIELD(ranges_record, names),     FIELD(ranges_record, ends),
    FIELD(ranges_record, durations),
};
const struct schema ranges_schema = SCHEMA("ranges", ranges_record, ranges_fields);

static const struct field weights_fields[] = {
    FIELD(weights_record, process),
    FIELD(weights_record, threads),
    FIELD(weights_record, ends),
    FIELD(weights_record, weights),
};
const struct schema weights_schema = SCHEMA("weights", weights_record, weights_fields);

static const struct field open_fields[] = {
    FIELD(open_record, process), FIELD(open_record, threads), FIELD(open_record, depths),
    FIELD(open_record, names),   FIELD(open_record, starts),  FIELD(open_record, partial),
};
const struct schema open_schema = SCHEMA("open", open_record, open_fields);

static const struct field numbers_fields[] = {
    FIELD(numbers_record, process),
    FIELD(numbers_record, names),
    FIELD(numbers_record, times),
    FIELD(numbers_record, numbers),
};
const struct schema values_schema = SCHEMA("values", numbers_record, numbers_fields);
const struct schema counts_schema = SCHEMA("counts", numbers_record, numbers_fields);

static const struct field device_fields[] = {
    FIELD(device_record, process), FIELD(device_record, number), FIELD(device_record, uuid),
    FIELD(device_record, pci),     FIELD(device_record, name),
};
const struct schema device_schema = SCHEMA("device", device_record, device_fields);

#define WORK_FIELDS                                                                                \
    FIELD(kernels_record, process), FIELD(kernels_record, threads), FIELD(kernels_record, roles),  \
        FIELD(kernels_record, names), FIELD(kernels_record, devices),                              \
        FIELD(kernels_record, queues), FIELD(kernels_record, launches),                            \
        FIELD(kernels_record, starts), FIELD(kernels_record, durations)

static const struct field kernels_fields[] = {
    WORK_FIELDS,
    FIELD(kernels_record, grid_x),
    FIELD(kernels_record, grid_y),
    FIELD(kernels_record, grid_z),
    FIELD(kernels_record, block_x),
    FIELD(kernels_record, block_y),
    FIELD(kernels_record, block_z),
};
const struct schema kernels_schema = SCHEMA("kernels", kernels_record, kernels_fields);

static const struct field copies_fields[] = {WORK_FIELDS, FIELD(kernels_record, bytes),
                                             FIELD(kernels_record, pinned)};
const struct schema copies_schema = SCHEMA("copies", kernels_record, copies_fields);

static const struct field spans_fields[] = {WORK_FIELDS};
const struct schema spans_schema = SCHEMA("spans", kernels_record, spans_fields);

static const struct field calls_fields[] = {
    FIELD(calls_record, process), FIELD(calls_record, threads),   FIELD(calls_record, names),
    FIELD(calls_record, ends),    FIELD(calls_record, durations), FIELD(calls_record, results),
};
const struct schema calls_schema = SCHEMA("calls", calls_record, calls_fields);

static const struct field stacks_fields[] = {
    FIELD(stacks_record, process), FIELD(stacks_record, time),      FIELD(stacks_record, span),
    FIELD(stacks_record, main),    FIELD(stacks_record, texts),     FIELD(stacks_record, callers),
    FIELD(stacks_record, files),   FIELD(stacks_record, functions), FIELD(stacks_record, lines),
    FIELD(stacks_record, own),     FIELD(stacks_record, threads),   FIELD(stacks_record, frames),
    FIELD(stacks_record, starts),  FIELD(stacks_record, durations),
};
const struct schema stacks_schema = SCHEMA("stacks", stacks_record, stacks_fields);

static const struct field mark_fields[] = {
    FIELD(mark_record, time),
    FIELD(mark_record, text),
    FIELD(mark_record, process),
    FIELD(mark_record, thread),
};
const struct schema mark_schema = SCHEMA("mark", mark_record, mark_fields);
