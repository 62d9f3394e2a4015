#include "ctl/figures/report_parts.h"
#include "ctl/reel/name_folding.h"

static int report_place_range(struct report *report, const struct run *run, const char *name)
{
    int place = texts_add(&report->range_keys, name);
    if (place < 0)
        return place;
    if ((size_t)place == report->ranges.count) {
        struct report_range added = {.name = texts_get(&report->range_keys, place),
                                     .flood_sample = name_folding_is_sample(run->folding, name),
                                     .parent = NO_PARENT};
        if (ARRAY_PUSH(&report->ranges, added) < 0)
            return -ENOMEM;
    }
    struct report_range *range = &report->ranges.items[place];
    int r = report_begin_share(report, range) ?: run_set_add(&range->runs, report_latest(report));
    return r ?: place;
}

/* Boyer and Moore's vote, which finds a majority if there is one. */
static void range_vote_for_parent(struct report_range *range, int parent)
{
    if (range->parent_lead == 0)
        range->parent = parent;
    range->parent_lead += range->parent == parent ? 1 : -1;
}

/* Backward through the file, a parent comes before its children. */
static int report_add_nesting(struct report *report, const struct run *run, const int *places)
{
    AUTO_FREE const struct range **latest = calloc(run->stack_levels.count + 1, sizeof(*latest));
    if (!latest)
        return -ENOMEM;

    for (size_t i = run->ranges.count; i-- > 0;) {
        const struct range *range = &run->ranges.items[i];
        const struct stack_level *stack_level = run->stack_levels.items[range->stack_level];
        const struct range *above = stack_level->above ? latest[stack_level->above->number] : NULL;
        bool inside = above && above->start <= range->start && above->end >= range->end;
        latest[stack_level->place->number] = range;
        if (!inside || above->name != range->name)
            range_vote_for_parent(&report->ranges.items[places[range->name]],
                                  inside ? places[above->name] : NO_PARENT);
    }
    return 0;
}

int report_add_ranges(struct report *report, const struct run *run, int *places)
{
    for (size_t name = 0; name < run->names.all.count; name++)
        places[name] = -1;

    ARRAY_FOREACH(range, &run->ranges) {
        int *place = &places[range->name];
        if (*place < 0 &&
            (*place = report_place_range(report, run, texts_get(&run->names, range->name))) < 0)
            return *place;

        struct report_range *figures = &report->ranges.items[*place];
        struct host_share *share = &figures->hosts.items[figures->hosts.count - 1];
        int64_t duration = windows_overlap(&run->recording, range->start, range->end);
        int64_t counted =
            run->counted ? windows_overlap(run->counted, range->start, range->end) : 0;
        share->total_ns += (double)duration;
        if (counted > 0 && share->count > 0) {
            distribution_lengthen(&figures->durations, counted, duration);
            continue;
        }
        share->count++;
        figures->unfinished += run->stack_levels.items[range->stack_level]->unfinished;
        if (distribution_add(&figures->durations, duration) < 0)
            return -ENOMEM;
        if (report->wants_noise && run->work.launched_ns &&
            distribution_add(&figures->launched, run->work.launched_ns[range - run->ranges.items]) <
                0)
            return -ENOMEM;
    }
    return report_add_nesting(report, run, places);
}

int report_add_wall_times(struct report *report, const struct run *run, const edge_array *edges,
                          const int *places)
{
    AUTO_FREE struct {
        int64_t since, total;
    } *names = calloc(run->names.all.count + 1, sizeof(*names));
    if (!names)
        return -ENOMEM;

    ARRAY_FOREACH(edge, edges) {
        if (edge->opens)
            names[edge->name].since = edge->time;
        else
            names[edge->name].total +=
                windows_overlap(&run->recording, names[edge->name].since, edge->time);
    }
    for (size_t name = 0; name < run->names.all.count; name++)
        if (places[name] >= 0)
            report->ranges.items[places[name]].wall_s += seconds(names[name].total);
    return 0;
}
