/* Perfetto's TrackEvent protobuf. The numbers are those of its protos/perfetto/trace. */
#include <endian.h>

#include "ctl/render/export/formats.h"
#include "ctl/render/trace/trace.h"

/* clang-format off */
enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_SIZED = 2 };
enum { TRACE_PACKET = 1 };
enum { PACKET_TIMESTAMP = 8, PACKET_SEQUENCE = 10, PACKET_EVENT = 11, PACKET_INTERNED = 12,
       PACKET_FLAGS = 13, PACKET_TRACK = 60 };
enum { FLAG_STATE_CLEARED = 1, FLAG_NEEDS_STATE = 2 };
enum { TRACK_UUID = 1, TRACK_NAME = 2, TRACK_PROCESS = 3, TRACK_THREAD = 4, TRACK_PARENT = 5,
       TRACK_COUNTER = 8 };
enum { PROCESS_PID = 1, PROCESS_NAME = 6, PROCESS_LABEL = 8 };
enum { THREAD_PID = 1, THREAD_TID = 2, THREAD_NAME = 5 };
enum { COUNTER_UNIT_NAME = 6 };
enum { EVENT_ANNOTATION = 4, EVENT_TYPE = 9, EVENT_NAME_ID = 10, EVENT_TRACK = 11,
       EVENT_DOUBLE = 44 };
enum { TYPE_BEGIN = 1, TYPE_END = 2, TYPE_INSTANT = 3, TYPE_COUNTER = 4 };
enum { ANNOTATION_TEXT = 6, ANNOTATION_NAME = 10 };
enum { INTERNED_EVENT_NAME = 2 };
enum { NAME_ID = 1, NAME_TEXT = 2 };
/* clang-format on */

#define SEQUENCE 1

struct perfetto {
    FILE *out;
    struct texts names;
    struct buffer trace, packet, body, part; /* messages in the making, from outer to inner */
};

static void put_varint(struct buffer *message, uint64_t value)
{
    uint8_t bytes[10];
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (uint8_t)(value | 0x80);
    bytes[size++] = (uint8_t)value;
    buffer_append(message, bytes, size);
}

static void put_number(struct buffer *message, unsigned field, uint64_t value)
{
    put_varint(message, field << 3 | WIRE_VARINT);
    put_varint(message, value);
}

static void put_double(struct buffer *message, unsigned field, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof(bits));
    bits = htole64(bits);
    put_varint(message, field << 3 | WIRE_FIXED64);
    buffer_append(message, &bits, sizeof(bits));
}

static void put_bytes(struct buffer *message, unsigned field, const void *data, size_t size)
{
    put_varint(message, field << 3 | WIRE_SIZED);
    put_varint(message, size);
    buffer_append(message, data, size);
}

static void put_text(struct buffer *message, unsigned field, const char *text)
{
    if (text)
        put_bytes(message, field, text, strlen(text));
}

/* Empties `inner`. */
static void put_message(struct buffer *message, unsigned field, struct buffer *inner)
{
    put_bytes(message, field, inner->data, inner->size);
    buffer_clear(inner);
}

/* Ends the packet, with the body as its `field`. */
static void perfetto_send(struct perfetto *perfetto, unsigned field)
{
    put_number(&perfetto->packet, PACKET_SEQUENCE, SEQUENCE);
    put_message(&perfetto->packet, field, &perfetto->body);
    put_message(&perfetto->trace, TRACE_PACKET, &perfetto->packet);
    fwrite_unlocked(perfetto->trace.data, 1, perfetto->trace.size, perfetto->out);
    buffer_clear(&perfetto->trace);
}

/* Sends the first packet. That waits until the reels have proved readable. */
static void perfetto_begin(struct perfetto *perfetto)
{
    if (perfetto->trace.data)
        return;
    put_number(&perfetto->packet, PACKET_FLAGS, FLAG_STATE_CLEARED);
    perfetto_send(perfetto, PACKET_INTERNED);
}

static uint64_t group_uuid(const struct group *group)
{
    return 2 * (uint64_t)group->pid;
}

static uint64_t lane_uuid(const struct lane *lane)
{
    return 2 * (uint64_t)lane->number + 1;
}

static void perfetto_group(void *context, const struct group *group)
{
    struct perfetto *perfetto = context;
    perfetto_begin(perfetto);
    put_number(&perfetto->body, TRACK_UUID, group_uuid(group));
    put_number(&perfetto->part, PROCESS_PID, (uint64_t)group->pid);
    put_text(&perfetto->part, PROCESS_NAME, group->name);
    put_text(&perfetto->part, PROCESS_LABEL, group->content);
    put_message(&perfetto->body, TRACK_PROCESS, &perfetto->part);
    perfetto_send(perfetto, PACKET_TRACK);
}

static void perfetto_lane(void *context, const struct lane *lane)
{
    struct perfetto *perfetto = context;
    struct buffer *track = &perfetto->body, *part = &perfetto->part;
    put_number(track, TRACK_UUID, lane_uuid(lane));
    put_number(track, TRACK_PARENT, group_uuid(lane->group));
    if (lane->kind == LANE_THREAD) {
        put_number(part, THREAD_PID, (uint64_t)lane->group->pid);
        put_number(part, THREAD_TID, (uint64_t)lane->tid);
        put_text(part, THREAD_NAME, lane->name);
        put_message(track, TRACK_THREAD, part);
    } else {
        put_text(track, TRACK_NAME, lane->name);
    }
    if (lane_has_points(lane)) {
        put_text(part, COUNTER_UNIT_NAME, lane->unit);
        put_message(track, TRACK_COUNTER, part);
    }
    perfetto_send(perfetto, PACKET_TRACK);
}

/* Sends the body as an event. */
static void perfetto_event(struct perfetto *perfetto, const struct lane *lane, unsigned type,
                           int64_t time)
{
    put_number(&perfetto->body, EVENT_TYPE, type);
    put_number(&perfetto->body, EVENT_TRACK, lane_uuid(lane));
    put_number(&perfetto->packet, PACKET_TIMESTAMP, (uint64_t)time);
    perfetto_send(perfetto, PACKET_EVENT);
}

/* A name's text is sent only with its first use. */
static void perfetto_name(struct perfetto *perfetto, const char *name)
{
    size_t known = perfetto->names.all.count;
    int number = texts_add(&perfetto->names, name);
    if ((size_t)number == known) {
        put_number(&perfetto->part, NAME_ID, (uint64_t)number + 1);
        put_text(&perfetto->part, NAME_TEXT, name);
        put_message(&perfetto->body, INTERNED_EVENT_NAME, &perfetto->part);
        put_message(&perfetto->packet, PACKET_INTERNED, &perfetto->body);
    }
    put_number(&perfetto->packet, PACKET_FLAGS, FLAG_NEEDS_STATE);
    put_number(&perfetto->body, EVENT_NAME_ID, (uint64_t)number + 1);
}

/* An end may precede the slices inside: Perfetto sorts by time, and keeps the order of equals. */
static void perfetto_slice(void *context, const struct lane *lane, const struct slice *slice)
{
    struct perfetto *perfetto = context;
    perfetto_name(perfetto, slice->name);
    for (const struct detail *at = slice->details; at < slice->details + DETAILS_MAX; at++) {
        if (!at->text)
            continue;
        put_text(&perfetto->part, ANNOTATION_NAME, at->key);
        put_text(&perfetto->part, ANNOTATION_TEXT, at->text);
        put_message(&perfetto->body, EVENT_ANNOTATION, &perfetto->part);
    }
    bool instant = lane_has_instants(lane);
    perfetto_event(perfetto, lane, instant ? TYPE_INSTANT : TYPE_BEGIN, slice->start);
    if (!instant)
        perfetto_event(perfetto, lane, TYPE_END, slice->end);
}

static void perfetto_point(void *context, const struct lane *lane, const struct point *point)
{
    struct perfetto *perfetto = context;
    put_double(&perfetto->body, EVENT_DOUBLE, point->value);
    perfetto_event(perfetto, lane, TYPE_COUNTER, point->time);
}

static void perfetto_deinit(struct perfetto *perfetto)
{
    texts_deinit(&perfetto->names);
    buffer_deinit(&perfetto->trace);
    buffer_deinit(&perfetto->packet);
    buffer_deinit(&perfetto->body);
    buffer_deinit(&perfetto->part);
}

static int perfetto_write(const opened_reels *reels, struct cut cut,
                          const struct output_file *output)
{
    static const struct trace_writer writer = {perfetto_group, perfetto_lane, perfetto_slice,
                                               .point = perfetto_point};
    CLEANUP(perfetto_deinit) struct perfetto perfetto = {.out = output->stream};
    int r = trace_write(reels, cut, output, &writer, &perfetto);
    if (r == 0)
        perfetto_begin(&perfetto);
    return r;
}

const struct format format_perfetto = {
    .name = "perfetto", .extension = ".pftrace", .binary = true, .write = perfetto_write};
