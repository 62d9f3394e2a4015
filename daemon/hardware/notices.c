#include "daemon/hardware/notices.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "proto/base/clock.h"
#include "proto/base/text.h"
#include "proto/health/events.h"

/* A failing GPU can raise thousands of errors a second. */
#define EVENTS_WAITING_MAX 4096

static void notice_deinit(struct notice *notice)
{
    codec_free(notice->gap);
    codec_free(notice->event);
}

static struct notice *notices_find_open(struct inventory *inventory, const struct gpu *gpu,
                                        const char *metric)
{
    ARRAY_FOREACH(notice, &inventory->notices)
        if (notice->gpu == gpu && notice_goes_on(notice) && text_equal(notice->gap->metric, metric))
            return notice;
    return NULL;
}

void notices_note_fault(struct inventory *inventory, struct gpu *gpu, int64_t time,
                        const char *format, ...)
{
    if (gpu->record->kind)
        return;
    gpu->fault = (struct gpu_fault){.number = ++inventory->faults, .time = time};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(gpu->fault.text, sizeof(gpu->fault.text), format, arguments);
    va_end(arguments);
}

/* A full list drops only repeats, so a flood of one code hides no other. */
static bool notices_have_room(const struct inventory *inventory, const struct gpu *gpu,
                              const struct event_record *event)
{
    if (inventory->notices.count < EVENTS_WAITING_MAX)
        return true;
    for (size_t i = inventory->notices.count; i-- > 0;) {
        const struct notice *notice = &inventory->notices.items[i];
        if (notice->gpu == gpu && notice->event && notice->event->code == event->code &&
            text_equal(notice->event->name, event->name))
            return false;
    }
    return inventory->notices.count < (size_t)2 * EVENTS_WAITING_MAX;
}

void notices_add(struct inventory *inventory, struct gpu *gpu, const struct gap_record *gap,
                 const struct event_record *event)
{
    if (event && event_meaning(event->name, event->code).level == HEALTH_CRITICAL)
        notices_note_fault(inventory, gpu, event->time, "%s %" PRId64 ": %s", event->name,
                           event->code, event_meaning(event->name, event->code).text);
    if (event && !notices_have_room(inventory, gpu, event))
        return;
    inventory->gaps_opened += gap != NULL;

    struct notice notice = {
        .gpu = gpu,
        .gap = gap ? codec_clone(&gap_schema, gap) : NULL,
        .event = event ? codec_clone(&event_schema, event) : NULL,
        .changed = clock_now(),
    };
    if ((!notice.gap && !notice.event) || ARRAY_PUSH(&inventory->notices, notice) < 0)
        notice_deinit(&notice);
}

void notices_open_gap(struct inventory *inventory, struct gpu *gpu, const char *metric,
                      int64_t start, const char *reason)
{
    const struct notice *open = notices_find_open(inventory, gpu, metric);
    if (open && text_equal(open->gap->reason, reason))
        return;
    if (open) {
        start = clock_now();
        notices_close_gap(inventory, gpu, metric, start);
    }

    struct gap_record gap = {
        .start = start, .gpu = gpu->record->id, .metric = metric, .reason = reason};
    notices_add(inventory, gpu, &gap, NULL);
}

void notices_close_gap(struct inventory *inventory, const struct gpu *gpu, const char *metric,
                       int64_t end)
{
    struct notice *open = notices_find_open(inventory, gpu, metric);
    if (!open)
        return;
    open->gap->end = MAX(end, open->gap->start + 1);
    open->changed = clock_now();
}

void notices_prune(struct inventory *inventory, int64_t time)
{
    size_t kept = 0;
    ARRAY_FOREACH(notice, &inventory->notices) {
        if (time != TIME_NEVER && (notice_goes_on(notice) || notice->changed >= time))
            inventory->notices.items[kept++] = *notice;
        else
            notice_deinit(notice);
    }
    inventory->notices.count = kept;
}
