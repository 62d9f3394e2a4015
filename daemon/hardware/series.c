#include "daemon/hardware/series.h"

#include <stdio.h>

#include "daemon/hardware/notices.h"
#include "proto/base/text.h"
#include "proto/health/symptoms.h"

struct series *series_ref(struct series *series)
{
    series->references++;
    return series;
}

void series_unref(struct series *series)
{
    if (--series->references > 0)
        return;
    codec_free(series->record);
    ARRAY_FREE(&series->history);
    free(series->process_info);
    free(series->names);
    free(series);
}

bool series_is_of_host(const struct series *series)
{
    return text_equal(series->gpu->record->kind, DEVICE_HOST);
}

struct workload series_workload(const struct series *series)
{
    const struct process_info *process = series->process_info;
    if (!process || !process->known || series_is_of_host(series))
        return (struct workload){0};
    const struct container_names *names = series->names;
    return (struct workload){
        .namespace = names ? text_or_null(names->namespace) : NULL,
        .pod = names ? text_or_null(names->pod) : NULL,
        .container = names ? text_or_null(names->container) : NULL,
        .pod_uid = text_or_null(process->container.pod_uid),
        .container_id = text_or_null(process->container.id),
        .slurm_job = process->job,
    };
}

bool series_lacks_pod_names(const struct series *series)
{
    return !series->names && series_workload(series).pod_uid;
}

void series_name_pod(struct series *series, const struct container *container,
                     const struct container_names *names)
{
    if (!series_lacks_pod_names(series) ||
        !text_equal(series->process_info->container.pod_uid, container->pod_uid) ||
        !text_equal(series->process_info->container.id, container->id) ||
        !(series->names = malloc(sizeof(*series->names))))
        return;
    *series->names = *names;
    series->renamings++;
}

int64_t series_sampled_until(const struct series *series)
{
    return series->history.count > 0 ? series->history.items[series->history.count - 1].time : 0;
}

void series_end(struct inventory *inventory, struct series *series, int64_t time)
{
    if (series->record->pid == 0)
        notices_close_gap(inventory, series->gpu, series->record->metric, time);
    series->ended = time;
    series->sampler_id = 0;
    inventory->generation++;
}

/* Whether samples described by `new` can go on under the description `old`. */
static bool series_continues(const struct series_record *old, const struct series_record *new)
{
    return text_equal(old->source, new->source) && text_equal(old->kind, new->kind) &&
           old->decimals == new->decimals && old->wrap == new->wrap &&
           old->interval_ns == new->interval_ns && old->window_ns == new->window_ns &&
           old->lag_ns == new->lag_ns && old->smoothing == new->smoothing;
}

/* Readers place a sample in the middle of its window, and there it must follow the one before. */
static int64_t series_followed_after(const struct series *old, const struct series_record *new)
{
    int64_t shift =
        new->lag_ns - old->record->lag_ns + (new->window_ns - old->record->window_ns) / 2;
    return MAX(series_sampled_until(old), old->follows) + MAX(shift, 0);
}

struct series *series_find(struct gpu *gpu, const struct series_record *record)
{
    ARRAY_FOREACH(series, &gpu->series)
        if (!(*series)->ended && (*series)->record->pid == record->pid &&
            text_equal((*series)->record->metric, record->metric) &&
            text_equal((*series)->record->counter_set, record->counter_set))
            return *series;
    return NULL;
}

/* A process on the host has several series, whose `from` tells it from others with its number. */
static void gpu_look_up_process(const struct gpu *gpu, const struct series_record *record,
                                struct process_info *process)
{
    ARRAY_FOREACH(other, &gpu->series)
        if (record->from && !(*other)->ended && (*other)->record->pid == record->pid &&
            (*other)->record->from == record->from) {
            *process = *(*other)->process_info;
            return;
        }
    process_info_read(process, (pid_t)record->pid);
}

static struct series *gpu_add_series(struct gpu *gpu, const struct series_record *record)
{
    struct series *series = calloc(1, sizeof(*series));
    if (!series)
        return NULL;

    *series = (struct series){.references = 1, .gpu = gpu, .began = clock_now()};
    series->record = codec_clone(&series_schema, record);
    series->symptom = symptom_of(catalogue_find(record->metric));
    if (record->pid && (series->process_info = malloc(sizeof(*series->process_info))))
        gpu_look_up_process(gpu, record, series->process_info);
    ARRAY_FOREACH(other, &gpu->series)
        if ((*other)->names)
            series_name_pod(series, &(*other)->process_info->container, (*other)->names);
    if (!series->record || (record->pid && !series->process_info) ||
        ARRAY_PUSH(&gpu->series, series) < 0) {
        series_unref(series);
        return NULL;
    }
    return series;
}

static int series_set_reason(struct inventory *inventory, struct series *series, const char *reason)
{
    struct series_record changed = *series->record;
    changed.reason = reason;
    struct series_record *copy = codec_clone(&series_schema, &changed);
    if (!copy)
        return -ENOMEM;
    codec_free(series->record);
    series->record = copy;

    if (series->history.count > 0 && !copy->pid && !series->gpu->record->reason)
        notices_open_gap(inventory, series->gpu, copy->metric, series_sampled_until(series),
                         reason);
    return 0;
}

int series_put(struct inventory *inventory, struct gpu *gpu, const struct series_record *record)
{
    struct series *series = series_find(gpu, record);
    if (series && record->until)
        series_end(inventory, series, record->until);
    if (record->until)
        return 0;

    /* A series that fails keeps its description, whatever the sampler now knows of its source. */
    int64_t follows = 0;
    if (series && !record->reason && !series_continues(series->record, record)) {
        follows = series_followed_after(series, record);
        series_end(inventory, TAKE(series), clock_now());
    }
    if (!series) {
        series = gpu_add_series(gpu, record);
        if (!series)
            return -ENOMEM;
        series->follows = follows;
        series->serial = (int64_t)++inventory->generation;
    }
    if (record->process && series->process_info && series_is_of_host(series) &&
        !text_equal(record->process, series->process_info->name)) {
        snprintf(series->process_info->name, sizeof(series->process_info->name), "%s",
                 record->process);
        series->renamings++;
    }
    series->sampler_id = record->id;
    series->available = !record->reason;
    return record->reason ? series_set_reason(inventory, series, record->reason) : 0;
}

static void series_watch_health(struct inventory *inventory, const struct series *series,
                                const struct sample *sample)
{
    const struct symptom *symptom = series->symptom;
    if (!symptom || symptom->level != HEALTH_CRITICAL || series->history.count == 0)
        return;
    int64_t before = series->history.items[series->history.count - 1].value;
    if (symptom_worsening(symptom, (double)before, (double)sample->value) > 0)
        notices_note_fault(inventory, series->gpu, sample->time, "%s", symptom->text);
}

int series_append(struct inventory *inventory, struct series *series, const sample_array *samples)
{
    /* A new sampler delivers a driver's backlog again, with times a little off. */
    int64_t repeated =
        series->record->buffered ? sampling_repeat_tolerance(series->record->period_ns) : 0;

    ARRAY_FOREACH(sample, samples) {
        if (sample->time <= MAX(series_sampled_until(series), series->follows) + repeated)
            continue;
        series_watch_health(inventory, series, sample);
        if (ARRAY_PUSH(&series->history, *sample) < 0)
            return -ENOMEM;
        if (series->record->reason && !series->record->pid)
            notices_close_gap(inventory, series->gpu, series->record->metric, sample->time);
        series->record->reason = NULL;
        series->available = true;
    }
    if (!series->record->counter_set)
        series->gpu->sampled_until = MAX(series->gpu->sampled_until, series_sampled_until(series));
    return 0;
}

void series_prune(struct series *series, int64_t time)
{
    size_t stale = 0;
    while (stale + 1 < series->history.count && series->history.items[stale + 1].time < time)
        stale++;
    ARRAY_REMOVE(&series->history, 0, stale);
}
