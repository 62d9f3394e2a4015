#include "ctl/render/html/block_labels.h"

#include "ctl/render/json.h"
#include "proto/base/text.h"

#define NO_TEXT (-1)

/* A frame of the program's own code. It goes with the flags of slices, as in page/model.js. */
#define LABEL_OWN_CODE (SLICE_UNFINISHED << 1)

struct block_label {
    int name, range; /* numbers in `texts`; `range` is the one that launched a kernel */
    unsigned flags;
    struct block_label *caller; /* of a stack's frame */
    size_t number;              /* from 1, in the order of adding */
    size_t place;               /* from 1 in `used`, or 0 */
};

/* A label has a range or a caller, never both. The budget for memory keeps numbers to 28 bits. */
static struct block_label *block_labels_keep(struct block_labels *labels, struct block_label wanted)
{
    uint64_t other = wanted.caller ? wanted.caller->number : (uint64_t)(wanted.range - NO_TEXT);
    uint64_t key = (uint64_t)wanted.flags << 57 | (uint64_t)(wanted.caller != NULL) << 56 |
                   other << 28 | (uint64_t)wanted.name;
    struct block_label *label = map_get(&labels->by_parts, key);
    if (!label) {
        label = map_add_new(&labels->by_parts, key, sizeof(*label));
        *label = wanted;
        label->number = labels->by_parts.count;
    }
    return label;
}

static struct block_label *block_labels_add_frame(struct block_labels *labels,
                                                  const struct stacks *stacks, uint32_t number)
{
    const struct stack_frame *frame = stacks_frame(stacks, number);
    struct block_label *label = map_get(&labels->by_frame, number);
    if (label || !frame)
        return label;

    AUTO_FREE char *text = frame_text(frame);
    struct block_label wanted = {texts_add(&labels->texts, text), NO_TEXT,
                                 .flags = frame->own ? LABEL_OWN_CODE : 0};
    wanted.caller = block_labels_add_frame(labels, stacks, frame->caller);
    label = block_labels_keep(labels, wanted);
    map_put(&labels->by_frame, number, label);
    return label;
}

static const char *slice_detail(const struct slice *slice, const char *key)
{
    for (size_t i = 0; i < DETAILS_MAX; i++)
        if (text_equal(slice->details[i].key, key))
            return slice->details[i].text;
    return NULL;
}

struct block_label *block_labels_add(struct block_labels *labels, const struct stacks *stacks,
                                     const struct lane *lane, const struct slice *slice)
{
    if (lane->kind == LANE_STACK)
        return block_labels_add_frame(labels, stacks, slice->frame);

    /* A gap's metric and an event's text become part of the name. */
    const char *more =
        lane->kind == LANE_GAPS || lane->kind == LANE_EVENTS ? slice->details[0].text : NULL;
    const char *range = lane->kind == LANE_KERNELS || lane->kind == LANE_COPIES
                            ? slice_detail(slice, "range")
                            : NULL;
    AUTO_FREE char *name = more ? text_format("%s (%s)", slice->name, more) : NULL;
    struct block_label wanted = {texts_add(&labels->texts, name ?: slice->name),
                                 .flags = slice->flags};
    wanted.range = range ? texts_add(&labels->texts, range) : NO_TEXT;
    return block_labels_keep(labels, wanted);
}

void block_labels_end_run(struct block_labels *labels)
{
    map_deinit(&labels->by_frame);
}

size_t block_labels_use(struct block_labels *labels, struct block_label *label)
{
    if (label->place == 0) {
        ARRAY_PUSH(&labels->used, label);
        label->place = labels->used.count;
        if (label->caller)
            block_labels_use(labels, label->caller);
    }
    return label->place - 1;
}

/* Each is its name, its flags, and then its range or the place of its caller, or null. */
void block_labels_print(const struct block_labels *labels, FILE *out)
{
    fputc('[', out);
    ARRAY_FOREACH(slot, &labels->used) {
        const struct block_label *label = *slot;
        json_t *other = label->caller ? json_integer((json_int_t)label->caller->place - 1)
                        : label->range == NO_TEXT
                            ? json_null()
                            : json_text(texts_get(&labels->texts, (size_t)label->range));
        fputs(slot == labels->used.items ? "" : ",", out);
        json_print_part(out,
                        json_pack("[oio]",
                                  json_text(texts_get(&labels->texts, (size_t)label->name)),
                                  (int)label->flags, other),
                        JSON_COMPACT);
    }
    fputc(']', out);
}

void block_labels_deinit(struct block_labels *labels)
{
    texts_deinit(&labels->texts);
    map_free_all(&labels->by_parts);
    map_deinit(&labels->by_frame);
    ARRAY_FREE(&labels->used);
}
