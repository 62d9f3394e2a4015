#include "ctl/figures/overlap.h"

#include "ctl/figures/aggregation.h"
#include "ctl/figures/report.h"
#include "proto/base/text.h"

/* No text of a reel has this byte, since it is not UTF-8. */
#define RESERVED "\xff"

static struct overlap_run *split_own(const struct overlap_split *split)
{
    return &split->report->builder.overlaps.runs.items[report_latest(split->report)];
}

static struct overlap_part *split_part(const struct overlap_split *split)
{
    return &split_own(split)->parts.items[split->filter.part];
}

static bool use_holds(const struct report *report, const struct overlap_use *use, int64_t time)
{
    return time >= use->from && time < use->until &&
           windows_hold(&report->runs.items[use->run].recording, time);
}

/* Removes from `time` all that the use recorded, or only what lies in `within` if that is set. */
static void use_subtract(const struct report *report, const struct overlap_use *use,
                         const windows *within, windows *time)
{
    windows span = {&(struct window){use->from, use->until, 0}, 1, 1};
    CLEANUP(array_cleanup) windows had = windows_select(time, &span, true);
    windows_keep(&had, &report->runs.items[use->run].recording, true);
    if (within)
        windows_keep(&had, within, true);
    windows_keep(time, &had, false);
}

static bool uses_are_equal(const overlap_uses *a, const overlap_uses *b)
{
    for (size_t i = 0; i < MIN(a->count, b->count); i++)
        if (a->items[i].run != b->items[i].run || a->items[i].from != b->items[i].from ||
            a->items[i].until != b->items[i].until)
            return false;
    return a->count == b->count;
}

/* Gives the number of the part with these earlier uses, which it takes. */
static int overlap_place_part(struct overlap_run *own, overlap_uses *earlier)
{
    ARRAY_FOREACH(part, &own->parts)
        if (uses_are_equal(&part->earlier, earlier))
            return (int)(part - own->parts.items);
    ARRAY_PUSH(&own->parts, (struct overlap_part){.earlier = *earlier});
    *earlier = (overlap_uses){0};
    return (int)own->parts.count - 1;
}

/* Gives the part of a GPU's metric, and notes when the run had it, which is never if `from` is not
 * before `until`. */
static int split_add_use(struct overlap_split *split, int gpu, const char *metric, int64_t from,
                         int64_t until)
{
    struct report *report = split->report;
    struct overlaps *overlaps = &report->builder.overlaps;
    const struct run *run = split->run;
    AUTO_FREE char *key = text_format("%s" RESERVED "%s" RESERVED "%s", run_machine(run),
                                      run->gpus.items[gpu].id, metric);
    int place = texts_add(&overlaps->keys, key);
    ARRAY_EXTEND(&overlaps->uses, (size_t)place + 1);

    overlap_uses *uses = &overlaps->uses.items[place];
    CLEANUP(array_cleanup) overlap_uses earlier = {0};
    const windows *recording = &report->runs.items[report_latest(report)].recording;
    ARRAY_FOREACH(use, uses)
        if (windows_overlap(recording, use->from, use->until) > 0)
            ARRAY_PUSH(&earlier, *use);
    ARRAY_KEEP(use, uses, use->until > run->header->start_unix_ns);

    struct overlap_use use = {report_latest(report), MAX(from, run->from) + run_unix_offset(run),
                              MIN(until, run->to) + run_unix_offset(run)};
    if (use.from < use.until)
        ARRAY_PUSH(uses, use);
    return overlap_place_part(split_own(split), &earlier);
}

static void split_add_uses(struct overlap_split *split)
{
    const struct aggregation *whole = split->whole;
    for (size_t gpu = 0; gpu < whole->gpu_count; gpu++) {
        const struct meter *meter = &whole->meters[gpu];
        int64_t until = meter->result.account.covered_s > 0 ? meter->until : meter->from;
        split->filter.gpus[gpu] = split_add_use(split, (int)gpu, "", meter->from, until);
    }
    for (size_t i = 0; i < whole->channel_count; i++) {
        const struct channel *channel = split->run->channels.items[i];
        int64_t until = tally_is_empty(&whole->channels[i]) ? channel->from : channel->until;
        int *part = &split->filter.channels[i];
        if (channel->pid != 0)
            *part = -1;
        else if (channel_is_metered(channel))
            *part = split->filter.gpus[channel->gpu];
        else
            *part =
                split_add_use(split, channel->gpu, texts_get(&split->run->metrics, channel->metric),
                              channel->from, until);
    }
}

static void split_keep_ranges(struct overlap_split *split)
{
    const edge_array *edges = split->whole->edges;
    __auto_type ranges = &split_own(split)->ranges;
    AUTO_FREE int64_t *since = calloc(split->name_count + 1, sizeof(*since));
    ARRAY_EXTEND(ranges, split->report->ranges.count);
    struct edge edge;
    for (size_t i = 0; (edge = edges_at(edges, i)).time != TIME_NEVER; i++) {
        int64_t time = edge.time + run_unix_offset(split->run);
        if (edge.opens)
            since[edge.name] = time;
        else
            windows_add(&ranges->items[split->places[edge.name]], since[edge.name], time);
    }
}

static void overlap_run_forget_ranges(struct overlap_run *run)
{
    ARRAY_FOREACH(time, &run->ranges)
        ARRAY_FREE(time);
    ARRAY_FREE(&run->ranges);
}

void overlap_split(struct overlap_split *split)
{
    const struct run *run = split->run;
    struct overlaps *overlaps = &split->report->builder.overlaps;
    if (!run->overlapped)
        return;
    ARRAY_FOREACH(earlier, &overlaps->runs)
        if (earlier->end <= run->header->start_unix_ns)
            overlap_run_forget_ranges(earlier);

    split->filter.channel_count = split->whole->channel_count;
    split->filter.gpu_count = split->whole->gpu_count;
    split->filter.channels = calloc(split->whole->channel_count + 1, sizeof(int));
    split->filter.gpus = calloc(split->whole->gpu_count + 1, sizeof(int));
    ARRAY_EXTEND(&overlaps->runs, split->report->runs.count);

    struct overlap_run *own = split_own(split);
    own->end = run->to + run_unix_offset(run);
    split_add_uses(split);
    split_keep_ranges(split);
    ARRAY_FOREACH(part, &own->parts)
        if (part->earlier.count > 0)
            split->part_count = (int)own->parts.count;
}

void overlap_split_deinit(struct overlap_split *split)
{
    free(split->filter.channels);
    free(split->filter.gpus);
}

void overlap_find_new_time(const struct overlap_split *split, windows *time)
{
    const struct report *report = split->report;
    CLEANUP(array_cleanup)
    windows left = windows_copy(&report->runs.items[report_latest(report)].recording);
    ARRAY_FOREACH(use, &split_part(split)->earlier)
        use_subtract(report, use, NULL, &left);
    windows_unite(time, &left, -run_unix_offset(split->run));
}

void overlap_add_new_energy(const struct overlap_split *split, const struct energy_account *energy)
{
    account_add(&split_part(split)->new_energy, energy);
}

static void split_add_range(const struct overlap_split *split, range_array *ranges, uint32_t name,
                            int64_t start, int64_t end)
{
    int64_t offset = run_unix_offset(split->run);
    ARRAY_PUSH(ranges, (struct range){start - offset, end - offset, name, 0});
}

static void split_list_new_ranges(const struct overlap_split *split, uint32_t name,
                                  range_array *ranges)
{
    size_t place = (size_t)split->places[name];
    CLEANUP(array_cleanup) windows left = windows_copy(&split_own(split)->ranges.items[place]);
    ARRAY_FOREACH(use, &split_part(split)->earlier) {
        const struct overlap_run *earlier = &split->report->builder.overlaps.runs.items[use->run];
        if (place < earlier->ranges.count)
            use_subtract(split->report, use, &earlier->ranges.items[place], &left);
    }
    ARRAY_FOREACH(window, &left)
        split_add_range(split, ranges, name, window->start, window->end);
}

/* The first time after `time` at which the use begins, ends, pauses or resumes. */
static int64_t use_next_turn(const struct report *report, const struct overlap_use *use,
                             int64_t time)
{
    const windows *recording = &report->runs.items[use->run].recording;
    size_t i = windows_find(recording, time);
    if (time >= use->until || i == recording->count)
        return TIME_NEVER;
    if (time < use->from)
        return use->from;
    const struct window *window = &recording->items[i];
    return MIN(window->start > time ? window->start : window->end, use->until);
}

/* Lists the part's pieces as ranges. A piece's key says which of the earlier runs had its time. */
static void split_list_pieces(const struct overlap_split *split, range_array *ranges)
{
    struct overlap_part *part = split_part(split);
    const struct run *run = split->run;
    CLEANUP(texts_deinit) struct texts keys = {0};
    CLEANUP(buffer_deinit) struct buffer key = {0};
    for (int64_t time = run->from + run_unix_offset(run), next; time < split_own(split)->end;
         time = next) {
        next = split_own(split)->end;
        buffer_clear(&key);
        ARRAY_FOREACH(use, &part->earlier) {
            buffer_printf(&key, "%c", use_holds(split->report, use, time) ? '+' : '-');
            next = MIN(next, use_next_turn(split->report, use, time));
        }
        if (!strchr(buffer_text(&key), '+'))
            continue;

        size_t number = (size_t)texts_add(&keys, buffer_text(&key));
        split_add_range(split, ranges, (uint32_t)(split->name_count + number), time, next);
        if (number == part->pieces.count)
            ARRAY_PUSH(&part->pieces, (struct overlap_piece){.instant = time});
    }
}

edge_array overlap_new_edges(const struct overlap_split *split)
{
    CLEANUP(array_cleanup) range_array ranges = {0};
    split_list_pieces(split, &ranges);
    for (uint32_t name = 0; name < split->name_count; name++)
        if (split->places[name] >= 0)
            split_list_new_ranges(split, name, &ranges);
    return edges_from_ranges(&ranges, split->name_count + split_part(split)->pieces.count);
}

void overlap_add_piece_energy(const struct overlap_split *split,
                              const struct energy_account *accounts)
{
    struct overlap_part *part = split_part(split);
    for (size_t i = 0; i < part->pieces.count; i++)
        part->pieces.items[i].energy = accounts[split->name_count + i];
}

static int run_compare(const void *left, const void *right)
{
    return ORDER(*(const uint32_t *)left, *(const uint32_t *)right);
}

struct energy_account overlap_energy(const struct report *report, const uint32_t *runs,
                                     size_t index)
{
    struct energy_account energy = {0};
    bool repeats = false;
    if (runs[index] >= report->builder.overlaps.runs.count)
        return report->runs.items[runs[index]].energy;

    ARRAY_FOREACH(part, &report->builder.overlaps.runs.items[runs[index]].parts) {
        account_add(&energy, &part->new_energy);
        ARRAY_FOREACH(piece, &part->pieces) {
            bool counted = false;
            ARRAY_FOREACH(use, &part->earlier)
                counted = counted || (use_holds(report, use, piece->instant) &&
                                      bsearch(&use->run, runs, index, sizeof(*runs), run_compare));
            if (!counted)
                account_add(&energy, &piece->energy);
            repeats |= counted;
        }
    }
    return repeats ? energy : report->runs.items[runs[index]].energy;
}

void overlaps_deinit(struct overlaps *overlaps)
{
    ARRAY_FOREACH(run, &overlaps->runs) {
        overlap_run_forget_ranges(run);
        ARRAY_FOREACH(part, &run->parts) {
            ARRAY_FREE(&part->earlier);
            ARRAY_FREE(&part->pieces);
        }
        ARRAY_FREE(&run->parts);
    }
    ARRAY_FOREACH(uses, &overlaps->uses)
        ARRAY_FREE(uses);
    ARRAY_FREE(&overlaps->uses);
    ARRAY_FREE(&overlaps->runs);
    texts_deinit(&overlaps->keys);
}
