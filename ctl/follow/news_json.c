#include "ctl/cli/json.h"
#include "ctl/follow/news.h"
#include "ctl/report/json.h"

static json_t *pid_json(int64_t pid)
{
    return pid ? json_integer(pid) : json_null();
}

/* An object of that type, at that time. Takes over `rest`. */
static json_t *timed_json(const struct run *run, const char *type, int64_t time, json_t *rest)
{
    json_t *object = json_pack("{ss sf}", "type", type, "time_s", seconds(time - run->start));
    if (json_object_update_new(object, rest) < 0)
        json_decref(TAKE(object));
    return object;
}

static json_t *run_json(const struct news *news)
{
    const struct header_record *header = news->run->header;
    const struct options_record *options = news->run->options;
    return json_pack("{ss ss sI ss ss? so sb so}", "type", "run", "name", header->name, "run",
                     (json_int_t)header->run, "host", header->host, "user", header->user, "started",
                     json_date(header->start_unix_ns), "simulated", header->simulated, "labels",
                     json_pairs(options ? options->options.labels : (pair_list){0}));
}

static json_t *gpu_json(const struct news *news)
{
    const struct gpu *gpu = news->gpu;
    return json_pack("{ss ss ss? ss? ss? ss?}", "type", "gpu", "id", gpu->id, "pci", gpu->pci,
                     "vendor", gpu->vendor, "name", gpu->name, "reason", gpu->reason);
}

static json_t *device_json(const struct news *news)
{
    const struct device *device = news->device;
    return json_pack("{ss ss ss? sn ss? ss}", "type", "gpu", "id", device->id, "pci", device->pci,
                     "vendor", "name", device->name, "reason", DEVICE_NOT_SAMPLED);
}

static json_t *metric_json(const struct news *news)
{
    const struct channel *channel = news->channel;
    return json_pack("{ss ss so ss ss ss?}", "type", "metric", "gpu",
                     news->run->gpus.items[channel->gpu].id, "pid", pid_json(channel->pid), "name",
                     texts_get(&news->run->metrics, channel->metric), "unit", channel->unit,
                     "reason", channel->reason);
}

static json_t *process_json(const struct news *news)
{
    return json_pack("{ss so ss?}", "type", "process", "pid", pid_json(news->process->pid), "name",
                     news->process->name);
}

static json_t *name_json(const struct news *news)
{
    return json_pack("{ss ss}", "type", "name", "name", news->name);
}

static json_t *state_json(const struct news *news)
{
    const struct state_record *stop = news->change->state == RUN_STOPPED ? news->run->stop : NULL;
    bool exited = stop && stop->exit_status.set;
    return timed_json(news->run, "state", news->change->time,
                      json_pack("{ss ss? so}", "state", run_state_name(news->change->state),
                                "stop_reason", stop ? stop->reason : NULL, "exit_status",
                                exited ? json_integer(stop->exit_status.value) : json_null()));
}

static json_t *range_json(const struct news *news)
{
    const struct run *run = news->run;
    const struct range *range = news->range;
    const struct track *track = run->tracks.items[range->track];
    json_t *object =
        json_pack("{ss ss so sI sI sf}", "type", news->kind == NEWS_OPEN ? "open" : "range", "name",
                  texts_get(&run->names, range->name), "pid", pid_json(track->process->pid),
                  "thread", (json_int_t)track->thread, "depth", (json_int_t)track->depth, "start_s",
                  seconds(range->start - run->start));
    if (news->kind == NEWS_RANGE) {
        json_put(&object, "end_s", json_figure(seconds(range->end - run->start)));
        json_put(&object, "unfinished", json_boolean(track->unfinished));
    }
    return object;
}

static json_t *span_json(const struct run *run, const char *type, uint32_t name, uint32_t number,
                         int64_t start, int64_t end)
{
    const struct track *track = run->tracks.items[number];
    return json_pack("{ss ss so sI sf sf}", "type", type, "name", texts_get(&run->names, name),
                     "pid", pid_json(track->process->pid), "thread", (json_int_t)track->thread,
                     "start_s", seconds(start - run->start), "end_s", seconds(end - run->start));
}

static json_t *kernel_json(const struct news *news)
{
    const struct run *run = news->run;
    const struct kernel *kernel = news->kernel;
    json_t *object = span_json(run, kernel->is_copy ? "copy" : "kernel", kernel->name,
                               kernel->track, kernel->start, kernel->end);
    json_put(&object, "launch_s", json_figure(seconds(kernel->launch - run->start)));
    json_put(&object, "gpu", json_text(run->work.devices.items[kernel->device].id));
    return object;
}

static json_t *call_json(const struct news *news)
{
    const struct api_call *call = news->call;
    json_t *object = span_json(news->run, "call", call->name, call->track, call->start, call->end);
    json_put(&object, "result", json_integer(call->result));
    return object;
}

static json_t *sample_json(const struct news *news)
{
    const struct channel *channel = news->sample.channel;
    return timed_json(news->run, "sample", news->sample.time,
                      json_pack("{ss so ss so}", "gpu", news->run->gpus.items[channel->gpu].id,
                                "pid", pid_json(channel->pid), "metric",
                                texts_get(&news->run->metrics, channel->metric), "value",
                                json_figure(news->sample.value)));
}

static json_t *number_json(const struct news *news)
{
    const struct number *number = news->number;
    return timed_json(news->run, number->is_count ? "count" : "value", number->time,
                      json_pack("{ss so so}", "name", texts_get(&news->run->names, number->name),
                                "pid", pid_json(number->process->pid), "value",
                                json_figure(number->value)));
}

static json_t *mark_json(const struct news *news)
{
    const struct mark *mark = news->mark;
    return timed_json(news->run, "mark", mark->time,
                      json_pack("{ss so}", "text", mark->text, "pid",
                                pid_json(mark->process ? mark->process->pid : 0)));
}

static json_t *event_json(const struct news *news)
{
    const struct event *event = news->event;
    return timed_json(news->run, "event", event->time,
                      json_pack("{ss ss sI ss}", "gpu", news->run->gpus.items[event->gpu].id,
                                "name", event->name, "code", (json_int_t)event->code, "text",
                                event->text));
}

static json_t *gap_json(const struct news *news)
{
    const struct run *run = news->run;
    const struct gap *gap = news->gap;
    return json_pack("{ss sf sf ss? ss? ss}", "type", "gap", "start_s",
                     seconds(gap->start - run->start), "end_s", seconds(gap->end - run->start),
                     "gpu", gap_gpu(run, gap), "metric", gap_metric(run, gap), "reason",
                     gap->reason);
}

static json_t *dropped_json(const struct news *news)
{
    return json_pack("{ss so sI so}", "type", "dropped", "pid", pid_json(news->process->pid),
                     "dropped_events", (json_int_t)news->process->dropped, "drops",
                     drops_json(process_drops(news->process)));
}

int news_print_json(void *context, const struct news *news)
{
    static json_t *(*const makers[])(const struct news *news) = {
        [NEWS_RUN] = run_json,         [NEWS_GPU] = gpu_json,         [NEWS_METRIC] = metric_json,
        [NEWS_PROCESS] = process_json, [NEWS_NAME] = name_json,       [NEWS_STATE] = state_json,
        [NEWS_OPEN] = range_json,      [NEWS_RANGE] = range_json,     [NEWS_SAMPLE] = sample_json,
        [NEWS_NUMBER] = number_json,   [NEWS_MARK] = mark_json,       [NEWS_EVENT] = event_json,
        [NEWS_GAP] = gap_json,         [NEWS_DROPPED] = dropped_json, [NEWS_DEVICE] = device_json,
        [NEWS_KERNEL] = kernel_json,   [NEWS_CALL] = call_json,
    };
    FILE *out = ((struct news_printer *)context)->out;
    return news->kind == NEWS_LULL ? news_flush(out)
                                   : json_print_line(out, makers[news->kind](news));
}
