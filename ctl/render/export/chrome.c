/* Chrome's Trace Event JSON, an event a line. */
#include <inttypes.h>

#include "ctl/render/export/formats.h"
#include "ctl/render/json.h"
#include "ctl/render/trace/trace.h"
#include "proto/base/text.h"

#define OPENING "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"

/* Microseconds, to the nanosecond. */
#define TIME_FORMAT "%" PRId64 ".%03d"
#define TIME_PARTS(ns) (ns) / NS_PER_US, (int)((ns) % NS_PER_US)

struct chrome {
    FILE *out;
    bool begun;
    struct texts texts;
    ARRAY_OF(char *) quoted; /* each of `texts` as a JSON string */
};

static const char *chrome_quote(struct chrome *chrome, const char *text)
{
    int number = texts_add(&chrome->texts, text);
    if ((size_t)number == chrome->quoted.count) {
        json_auto_t *string = json_text(text);
        ARRAY_PUSH(&chrome->quoted, json_dumps(string, JSON_ENCODE_ANY | JSON_ENSURE_ASCII));
    }
    return chrome->quoted.items[number];
}

/* Leaves the event's object open. */
static void chrome_event(struct chrome *chrome, char phase, const char *name, int32_t pid)
{
    fprintf(chrome->out, "%s{\"ph\":\"%c\",\"name\":%s,\"pid\":%" PRId32,
            chrome->begun ? ",\n" : OPENING, phase, chrome_quote(chrome, name), pid);
    chrome->begun = true;
}

static void chrome_metadata(struct chrome *chrome, const char *kind, int32_t pid, int32_t tid,
                            const char *key, const char *text)
{
    chrome_event(chrome, 'M', kind, pid);
    fprintf(chrome->out, ",\"tid\":%" PRId32 ",\"args\":{\"%s\":%s}}", tid, key,
            chrome_quote(chrome, text));
}

static void chrome_group(void *chrome, const struct group *group)
{
    chrome_metadata(chrome, "process_name", group->pid, group->pid, "name", group->name);
    if (group->content)
        chrome_metadata(chrome, "process_labels", group->pid, group->pid, "labels", group->content);
}

static void chrome_lane(void *chrome, const struct lane *lane)
{
    if (!lane_has_points(lane))
        chrome_metadata(chrome, "thread_name", lane->group->pid, lane->tid, "name", lane->name);
}

static void chrome_details(struct chrome *chrome, const struct detail *details)
{
    bool any = false;
    for (const struct detail *at = details; at < details + DETAILS_MAX; at++) {
        if (!at->text)
            continue;
        fprintf(chrome->out, "%s\"%s\":%s", any ? "," : ",\"args\":{", at->key,
                chrome_quote(chrome, at->text));
        any = true;
    }
    fputs(any ? "}}" : "}", chrome->out);
}

/* Perfetto multiplies a duration as a double, and truncates. Where that would lose a nanosecond,
 * and with it the nesting, the next double up is given. */
static void duration_print(FILE *out, int64_t ns)
{
    double us = (double)ns / NS_PER_US;
    if ((int64_t)(us * NS_PER_US) < ns)
        fprintf(out, ",\"dur\":%.17g", nextafter(us, INFINITY));
    else
        fprintf(out, ",\"dur\":" TIME_FORMAT, TIME_PARTS(ns));
}

static void chrome_slice(void *context, const struct lane *lane, const struct slice *slice)
{
    struct chrome *chrome = context;
    bool instant = lane_has_instants(lane);
    chrome_event(chrome, instant ? 'i' : 'X', slice->name, lane->group->pid);
    fprintf(chrome->out, ",\"tid\":%" PRId32 ",\"ts\":" TIME_FORMAT, lane->tid,
            TIME_PARTS(slice->start));
    if (instant)
        fputs(",\"s\":\"t\"", chrome->out);
    else
        duration_print(chrome->out, slice->end - slice->start);
    chrome_details(chrome, slice->details);
}

/* Viewers put the argument's key after the counter's name, so the key is its unit. */
static void chrome_point(void *context, const struct lane *lane, const struct point *point)
{
    struct chrome *chrome = context;
    bool has_unit = lane->unit && *lane->unit && !text_equal(lane->unit, "1");
    const char *key = chrome_quote(chrome, has_unit ? lane->unit : "value");
    chrome_event(chrome, 'C', lane->name, lane->group->pid);
    fprintf(chrome->out, ",\"ts\":" TIME_FORMAT ",\"args\":{%s:%.15g}}", TIME_PARTS(point->time),
            key, point->value);
}

static void chrome_deinit(struct chrome *chrome)
{
    ARRAY_FOREACH(quoted, &chrome->quoted)
        free(*quoted);
    ARRAY_FREE(&chrome->quoted);
    texts_deinit(&chrome->texts);
}

static int chrome_write(const opened_reels *reels, struct cut cut, const struct output_file *output)
{
    static const struct trace_writer writer = {chrome_group, chrome_lane, chrome_slice,
                                               .point = chrome_point};
    CLEANUP(chrome_deinit) struct chrome chrome = {.out = output->stream};
    int r = trace_write(reels, cut, output, &writer, &chrome);
    if (r == 0)
        fprintf(chrome.out, "%s\n]}\n", chrome.begun ? "" : OPENING);
    return r;
}

const struct format format_chrome = {.name = "chrome", .extension = ".json", .write = chrome_write};
