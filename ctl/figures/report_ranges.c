#include "ctl/figures/report_ranges.h"

#include "ctl/figures/frameworks.h"
#include "ctl/figures/kernels/activities.h"
#include "ctl/reel/names/name_folding.h"
#include "ctl/reel/slices.h"

static int report_place_range(struct report *report, const struct run *run, const char *name)
{
    int place = texts_add(&report->range_keys, name);
    if ((size_t)place == report->ranges.count) {
        struct report_range added = {.name = texts_get(&report->range_keys, place),
                                     .flood_sample = name_folding_is_sample(run->folding, name),
                                     .parent = NO_PARENT,
                                     .framework = framework_of(name),
                                     .holder = NO_PARENT};
        report->totals.has_frameworks |= added.framework != NULL;
        ARRAY_PUSH(&report->ranges, added);
    }
    struct report_range *range = &report->ranges.items[place];

    /* The host of this run goes last in `hosts`. */
    struct host_share share = {.host = report->runs.items[report_latest(report)].host};
    ARRAY_FOREACH(known, &range->hosts)
        share = known->host == share.host ? *known : share;
    ARRAY_KEEP(other, &range->hosts, other->host != share.host);
    ARRAY_PUSH(&range->hosts, share);
    run_set_add(&range->runs, report_latest(report));
    return place;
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
        struct report_range *figures = &report->ranges.items[places[range->name]];
        if (i < slice->ending && (!inside || above->name != range->name))
            vote_add(&figures->parent, &figures->parent_lead,
                     inside ? places[above->name] : NO_PARENT);
    }
}

/* The result moves when another is added. */
static struct range_rank *report_range_rank(struct report *report, size_t range, int64_t rank)
{
    uint64_t key = (uint64_t)range << 32 | (uint32_t)rank;
    size_t place = map_number(&report->builder.rank_places, key, report->range_ranks.count);
    if (place == report->range_ranks.count)
        ARRAY_PUSH(&report->range_ranks, (struct range_rank){.range = range, .rank = rank});
    return &report->range_ranks.items[place];
}

/* Notes when and on which rank an instance ran. Another excerpt has added `counted` of it. */
static void range_place_instance(struct report_range *figures, struct report *report,
                                 const struct run *run, const struct range *range, int64_t duration,
                                 int64_t counted)
{
    int64_t rank = run_process_at(run, range->stack_level)->rank;
    if (figures->durations.count == 0 || counted + duration > figures->durations.max) {
        figures->longest = moment_of_thread(run, report_latest(report), range->stack_level,
                                            range->start, range->end);
        figures->longest_start_s = seconds(MAX(range->start, run->start) - run->start);
        figures->longest_rank = rank;
    }
    if (rank == NO_RANK || figures->framework)
        return;
    struct range_rank *own =
        report_range_rank(report, (size_t)(figures - report->ranges.items), rank);
    if (own->count == 0 || counted + duration > own->max_ns)
        own->longest = moment_of_thread(run, report_latest(report), range->stack_level,
                                        range->start, range->end);
    own->count += counted == 0 || own->count == 0;
    own->total_ns += (double)duration;
    own->max_ns = MAX(own->max_ns, counted + duration);
}

static void range_add_instance(struct report_range *figures, struct report *report,
                               const struct run *run, const struct range *range)
{
    struct host_share *share = &figures->hosts.items[figures->hosts.count - 1];
    int64_t duration = windows_overlap(&run->recording, range->start, range->end);
    int64_t counted = run->counted ? windows_overlap(run->counted, range->start, range->end) : 0;
    share->total_ns += (double)duration;
    if (run->work.is_partial)
        figures->gpu_partial |= run->work.is_filtered ||
                                windows_touch(&run_process_at(run, range->stack_level)->untraced,
                                              range->start, range->end);
    range_place_instance(figures, report, run, range, duration, counted);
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

void report_add_ranges(struct report *report, struct run *run, int *places)
{
    for (size_t name = 0; name < run->names.all.count; name++)
        places[name] = -1;

    CLEANUP(slice_reader_deinit) struct slice_reader slice = {.run = run};
    while (slice_reader_next(&slice)) {
        ARRAY_FOREACH(range, slice.ranges) {
            int *place = &places[range->name];
            if (*place < 0)
                *place = report_place_range(report, run, texts_get(&run->names, range->name));
            if (range < slice.ranges->items + slice.ending)
                range_add_instance(&report->ranges.items[*place], report, run, range);
        }
        report_add_nesting(report, &slice, places);
        frameworks_add(report, &slice, places);
    }

    /* A window may hold a span, and not its range's time on the host. */
    ARRAY_FOREACH(span, &run->work.spans)
        if (places[span->name] < 0)
            places[span->name] =
                report_place_range(report, run, texts_get(&run->names, span->name));
}

void report_add_wall_times(struct report *report, const struct run *run, const edge_array *edges,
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
}

void report_add_occupancy(struct report *report, const struct occupancy *occupancy,
                          const int *places, bool repeats)
{
    ARRAY_FOREACH(occupied, &occupancy->all) {
        struct report_range *range = &report->ranges.items[places[(*occupied)->name]];
        struct energy_account energy = occupancy_energy(occupancy, *occupied);
        range->gpu_upper_bound |= repeats && range->runs.count > 1;
        range->gpu_s += seconds((*occupied)->length);
        range->gpu_upper_bound |=
            device_has_tenants(occupancy->run, (*occupied)->device, (*occupied)->until);
        account_add(&range->gpu_energy, &energy);
    }
}
