#include "ctl/figures/report_parts.h"
#include "ctl/reel/name_folding.h"
#include "ctl/reel/slices.h"

static int report_place_range(struct report *report, const struct run *run, const char *name)
{
    int place = texts_add(&report->range_keys, name);
    if ((size_t)place == report->ranges.count) {
        struct report_range added = {.name = texts_get(&report->range_keys, place),
                                     .flood_sample = name_folding_is_sample(run->folding, name),
                                     .parent = NO_PARENT};
        ARRAY_PUSH(&report->ranges, added);
    }
    struct report_range *range = &report->ranges.items[place];
    report_begin_share(report, range);
    run_set_add(&range->runs, report_latest(report));
    return place;
}

/* Boyer and Moore's vote, which finds a majority if there is one. */
static void range_vote_for_parent(struct report_range *range, int parent)
{
    if (range->parent_lead == 0)
        range->parent = parent;
    range->parent_lead += range->parent == parent ? 1 : -1;
}

/* Backward through the file, a parent comes before its children. */
static void report_add_nesting(struct report *report, const struct slice_reader *slice,
                               const int *places)
{
    const struct run *run = slice->run;
    AUTO_FREE const struct range **latest = calloc(run->stack_levels.count + 1, sizeof(*latest));
    for (size_t i = slice->ranges->count; i-- > 0;) {
        const struct range *range = &slice->ranges->items[i];
        const struct stack_level *stack_level = run->stack_levels.items[range->stack_level];
        const struct range *above = stack_level->above ? latest[stack_level->above->number] : NULL;
        bool inside = above && above->start <= range->start && above->end >= range->end;
        latest[stack_level->place->number] = range;
        if (i < slice->ending && (!inside || above->name != range->name))
            range_vote_for_parent(&report->ranges.items[places[range->name]],
                                  inside ? places[above->name] : NO_PARENT);
    }
}

static void range_add_instance(struct report_range *figures, const struct report *report,
                               const struct run *run, const struct range *range)
{
    struct host_share *share = &figures->hosts.items[figures->hosts.count - 1];
    int64_t duration = windows_overlap(&run->recording, range->start, range->end);
    int64_t counted = run->counted ? windows_overlap(run->counted, range->start, range->end) : 0;
    share->total_ns += (double)duration;
    if (counted > 0 && share->count > 0) {
        distribution_lengthen(&figures->durations, counted, duration);
        return;
    }
    share->count++;
    figures->unfinished += run->stack_levels.items[range->stack_level]->unfinished;
    distribution_add(&figures->durations, duration);
    if (report->wants_noise && run->work.launched_ns)
        distribution_add(&figures->launched, run->work.launched_ns[range - run->ranges.items]);
}

int report_add_ranges(struct report *report, struct run *run, int *places)
{
    for (size_t name = 0; name < run->names.all.count; name++)
        places[name] = -1;

    CLEANUP(slice_reader_deinit) struct slice_reader slice = {.run = run};
    while (slice_reader_next(&slice)) {
        ARRAY_FOREACH(range, slice.ranges) {
            int *place = &places[range->name];
            if (*place < 0)
                *place = report_place_range(report, run, texts_get(&run->names, range->name));
            if (*place < 0)
                return *place;
            if (range < slice.ranges->items + slice.ending)
                range_add_instance(&report->ranges.items[*place], report, run, range);
        }
        report_add_nesting(report, &slice, places);
    }
    return 0;
}

int report_add_wall_times(struct report *report, const struct run *run, const edge_array *edges,
                          const int *places)
{
    AUTO_FREE struct {
        int64_t since, total;
    } *names = calloc(run->names.all.count + 1, sizeof(*names));
    struct edge edge;
    for (size_t i = 0; (edge = edges_at(edges, i)).time != TIME_NEVER; i++) {
        if (edge.opens)
            names[edge.name].since = edge.time;
        else
            names[edge.name].total +=
                windows_overlap(&run->recording, names[edge.name].since, edge.time);
    }
    for (size_t name = 0; name < run->names.all.count; name++)
        if (places[name] >= 0)
            report->ranges.items[places[name]].wall_s += seconds(names[name].total);
    return 0;
}
