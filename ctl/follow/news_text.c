#include <inttypes.h>

#include "ctl/cli/quantity.h"
#include "ctl/cli/table.h"
#include "ctl/follow/news.h"
#include "ctl/report/drops.h"

/* The metrics of a GPU's line. */
static const enum metric shown[] = {METRIC_POWER, METRIC_BUSY, METRIC_MEMORY_USED,
                                    METRIC_TEMPERATURE, METRIC_CLOCK};

struct gpu_latest {
    int64_t time;
    double sums[METRIC_COUNT], counts[METRIC_COUNT];
};

/* What happened under one name since the last lull. */
struct name_latest {
    int64_t not_finite, turned_at; /* values and counts, and the first of them */
    double turned_to;
    int64_t time;
    int64_t ranges, values, counts;
    double range_s, value, total;
    const char *activity; /* a kernel, a copy or a call */
    int64_t activities;
    double activity_s;
};

#define SAY(printer, run, time, format, ...)                                                       \
    line_print((printer)->out, "%9.2f s  " format, seconds((time) - (run)->start), __VA_ARGS__)

void news_printer_deinit(struct news_printer *printer)
{
    ARRAY_FREE(&printer->gpus);
    ARRAY_FREE(&printer->names);
}

static void printer_gather_activity(struct news_printer *printer, const char *activity,
                                    uint32_t name, int64_t start, int64_t end)
{
    struct name_latest *latest = &printer->names.items[name];
    latest->time = end;
    latest->activity = activity;
    latest->activities++;
    latest->activity_s += seconds(end - start);
}

static void printer_gather(struct news_printer *printer, const struct news *news)
{
    if (news->kind == NEWS_RANGE) {
        struct name_latest *latest = &printer->names.items[news->range->name];
        latest->time = news->range->end;
        latest->ranges++;
        latest->range_s += seconds(news->range->end - news->range->start);
    } else if (news->kind == NEWS_NUMBER) {
        struct name_latest *latest = &printer->names.items[news->number->name];
        latest->time = news->number->time;
        ++*(news->number->is_count ? &latest->counts : &latest->values);
        if (!isfinite(news->number->value) && latest->not_finite++ == 0) {
            latest->turned_at = news->number->time;
            latest->turned_to = news->number->value;
        }
        if (!news->number->is_count)
            latest->value = news->number->value;
        else if (isfinite(news->number->value))
            latest->total += news->number->value;
    } else if (news->sample.channel->known >= 0) {
        struct gpu_latest *latest = &printer->gpus.items[news->sample.channel->gpu];
        latest->time = MAX(latest->time, news->sample.time);
        latest->sums[news->sample.channel->known] += news->sample.value;
        latest->counts[news->sample.channel->known]++;
    }
}

static void printer_say_gpu(struct news_printer *printer, const struct run *run, size_t gpu)
{
    CLEANUP(buffer_deinit) struct buffer line = {0};
    struct gpu_latest *latest = &printer->gpus.items[gpu];
    for (size_t i = 0; i < COUNT_OF(shown); i++)
        if (latest->counts[shown[i]] > 0)
            buffer_printf(&line, "  %s %s", catalogue[shown[i]].name,
                          quantity(latest->sums[shown[i]] / latest->counts[shown[i]],
                                   catalogue[shown[i]].unit)
                              .text);
    if (line.size > 0)
        SAY(printer, run, latest->time, "%s%s", run_gpu_label(run, (int)gpu), buffer_text(&line));
    *latest = (struct gpu_latest){0};
}

static void printer_say_name(struct news_printer *printer, const struct run *run, size_t number)
{
    struct name_latest *latest = &printer->names.items[number];
    const char *name = texts_get(&run->names, number);
    if (latest->ranges > 0)
        SAY(printer, run, latest->time, "range %s: %" PRId64 " × %s", name, latest->ranges,
            quantity(latest->range_s / (double)latest->ranges, "s").text);
    if (latest->activities > 0)
        SAY(printer, run, latest->time, "%s %s: %" PRId64 " × %s", latest->activity, name,
            latest->activities,
            quantity(latest->activity_s / (double)latest->activities, "s").text);
    if (latest->not_finite > 0)
        SAY(printer, run, latest->turned_at, "not finite %s: %" PRId64 " × %s", name,
            latest->not_finite, not_finite_word(latest->turned_to));
    if (latest->values > 0 && isfinite(latest->value))
        SAY(printer, run, latest->time, "value %s: %s", name, quantity(latest->value, "").text);
    if (latest->counts > 0)
        SAY(printer, run, latest->time, "count %s: +%s", name, quantity(latest->total, "").text);
    *latest = (struct name_latest){0};
}

static void process_say_drops(const struct process *process, FILE *out)
{
    struct report_drops drops = process_drops(process);
    for (size_t i = 0; i < drops.count; i++)
        line_print(out, "Process %" PRId64 " has dropped %.0f events: %s", process->pid,
                   drops.items[i].count, drops.items[i].reason);
}

static void printer_describe(struct news_printer *printer, const struct news *news)
{
    const struct run *run = news->run;
    const struct header_record *header = run->header;
    FILE *out = printer->out;
    if (news->kind == NEWS_RUN)
        line_print(out, "%s@%" PRId64 " on %s, started %s%s", header->name, header->run,
                   header->host, quantity_date(header->start_unix_ns).text,
                   header->simulated ? "; the GPUs are simulated" : "");
    else if (news->kind == NEWS_GPU)
        line_print(out, "GPU %s: %s%s%s", gpu_label(news->gpu->id, news->gpu->pci),
                   news->gpu->name ?: "unnamed", news->gpu->reason ? ", " : "",
                   news->gpu->reason ?: "");
    else if (news->kind == NEWS_DEVICE)
        line_print(out, "GPU %s: %s, " DEVICE_NOT_SAMPLED, news->device->id,
                   news->device->name ?: "unnamed");
    else if (news->kind == NEWS_METRIC && news->channel->reason)
        line_print(out, "GPU %s has no %s: %s", run_gpu_label(run, news->channel->gpu),
                   texts_get(&run->metrics, news->channel->metric), news->channel->reason);
    else if (news->kind == NEWS_PROCESS)
        line_print(out, "Process %" PRId64 ": %s", news->process->pid,
                   news->process->name ?: "unnamed");
    else if (news->kind == NEWS_NAME)
        line_print(out, "Name: %s", news->name);
    else if (news->kind == NEWS_DROPPED)
        process_say_drops(news->process, out);
}

static void printer_say(struct news_printer *printer, const struct news *news)
{
    const struct run *run = news->run;
    switch (news->kind) {
    case NEWS_RANGE:
    case NEWS_NUMBER:
    case NEWS_SAMPLE:
        printer_gather(printer, news);
        break;
    case NEWS_KERNEL:
        printer_gather_activity(printer, news->kernel->is_copy ? "copy" : "kernel",
                                news->kernel->name, news->kernel->start, news->kernel->end);
        break;
    case NEWS_CALL:
        printer_gather_activity(printer, "call", news->call->name, news->call->start,
                                news->call->end);
        break;
    case NEWS_STATE:
        SAY(printer, run, news->change->time, "%s", run_state_name(news->change->state));
        break;
    case NEWS_OPEN:
        SAY(printer, run, news->range->start, "range %s is open",
            texts_get(&run->names, news->range->name));
        break;
    case NEWS_MARK:
        SAY(printer, run, news->mark->time, "mark: %s", news->mark->text);
        break;
    case NEWS_EVENT:
        SAY(printer, run, news->event->time, "%s  %s %" PRId64 ": %s",
            run_gpu_label(run, news->event->gpu), news->event->name, news->event->code,
            news->event->text);
        break;
    case NEWS_GAP:
        SAY(printer, run, news->gap->start, "gap of %s in %s of %s: %s",
            quantity(seconds(news->gap->end - news->gap->start), "s").text,
            gap_metric(run, news->gap) ?: "all metrics",
            news->gap->gpu == GAP_ALL ? "all GPUs" : run_gpu_label(run, news->gap->gpu),
            news->gap->reason);
        break;
    default:
        printer_describe(printer, news);
    }
}

int news_print_text(void *context, const struct news *news)
{
    struct news_printer *printer = context;
    const struct run *run = news->run;
    if (ARRAY_EXTEND(&printer->gpus, run->gpus.count) < 0 ||
        ARRAY_EXTEND(&printer->names, run->names.all.count) < 0)
        return -ENOMEM;
    if (news->kind != NEWS_LULL) {
        printer_say(printer, news);
        return 0;
    }

    for (size_t name = 0; name < run->names.all.count; name++)
        printer_say_name(printer, run, name);
    for (size_t gpu = 0; gpu < printer->gpus.count; gpu++)
        printer_say_gpu(printer, run, gpu);
    return news_flush(printer->out);
}
