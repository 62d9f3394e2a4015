#include "ctl/figures/own/own_energy.h"

#include "ctl/figures/aggregation.h"
#include "ctl/figures/report.h"

/* The own power is divided among ranges once it has this many pieces and all GPUs have come as far,
 * or at four times as many. */
#define HELD_PIECES (1 << 18)

/* A difference below this share of the whole is rounding. */
#define ROUNDING 1e-9

/* People are shown the own energy of ranges if it lies this much below the whole for any. */
#define NOTABLE_SHARE 0.02

/* One GPU's time and processes in earlier runs. Times are Unix times. */
struct own_claim {
    windows recorded;
    struct map processes; /* from a pid to the int64_t time until which some run had it */
    size_t place;         /* in the report's `gpus`, where that time's energy is */
};

/* Divides what one GPU's meter books. */
struct gpu_divider {
    struct ledger_listener listener; /* first, as its callback gets it in place of this */
    struct own_division *division;
    size_t gpu, claim;
    const segment_array *segments; /* that the meter is booking */
    windows claimed; /* the run's recording time that earlier runs had, on its own clock */
};

static void division_add_piece(struct own_division *division, size_t gpu, int64_t start,
                               struct power_piece piece)
{
    size_t count = division->power.piece_count;
    if (count >= HELD_PIECES && (gpu < division->latest_gpu || count >= 4 * (size_t)HELD_PIECES))
        range_parts_take(&division->parts, &division->power);
    division->latest_gpu = gpu;
    own_power_add(&division->power, gpu, start, piece);
}

/* Adds energy to the bin that it lies in, and gives the session's part of it. */
static struct power_piece bin_take(struct usage_bin *bin, const struct tenant_gpu *gpu,
                                   double watts, double length_s)
{
    double joules = watts * length_s;
    struct allocation part = {0};
    struct power_piece piece = {0};
    if (bin->users == USERS_NO_OTHERS) {
        part.own = joules;
    } else if (bin->users == USERS_ONLY_OTHERS) {
        part.error = bin->ambiguous ? joules : 0;
    } else if (bin->users == USERS_BOTH_RESTING) {
        part.idle = joules;
    } else {
        part = tenant_allocate(&gpu->card, bin->share, joules, length_s);
        double above = (joules - part.idle) / length_s;
        double lesser = fminf(bin->usual_part, 1 - bin->usual_part);
        piece.movable_watts = lesser > 0 ? (float)((1 - lesser) * above) : 0;
        piece.edge_joules = (float)(lesser * above * gpu->blur_s / 2);
    }
    bin->joules += joules;
    bin->allocated.own += part.own;
    bin->allocated.error += part.error;
    bin->allocated.variance += part.variance;
    bin->allocated.idle += part.idle;
    piece.watts = part.own / length_s;
    piece.error_watts = (float)(part.error / length_s);
    piece.variance_rate = (float)(part.variance / length_s);
    return piece;
}

static void divider_spread(const struct gpu_divider *divider, int64_t start, int64_t end,
                           double joules)
{
    struct own_division *division = divider->division;
    const struct tenant_gpu *gpu = &division->tenants.gpus.items[divider->gpu];
    const struct channel_means *means = &division->tenants.means;
    double watts = joules / seconds(end - start);
    while (start < end) {
        struct power_piece piece = {.watts = watts};
        int64_t until = end;
        if (gpu->bins) {
            size_t bin = means_bin(means, start);
            until = bin + 1 < means->bin_count ? MIN(end, means_time(means, bin + 1)) : end;
            piece = bin_take(&gpu->bins[bin], gpu, watts, seconds(until - start));
        }
        piece.end = until;
        if (division->divides_ranges)
            division_add_piece(division, divider->gpu, start, piece);
        start = until;
    }
}

/* The ledger books all the segments between two edges as one. They are taken apart again here, into
 * steps of a bin. */
static void divider_take(struct ledger_listener *listener, int64_t start, int64_t end,
                         double joules)
{
    const struct gpu_divider *divider = (struct gpu_divider *)listener;
    const segment_array *segments = divider->segments;
    double step_joules = 0;
    size_t first = end - start > LOAD_BIN_NS
                       ? ARRAY_BISECT(segment, segments, segment->end <= start)
                       : segments->count;
    for (size_t i = first; i < segments->count && segments->items[i].end < end; i++) {
        const struct segment *segment = &segments->items[i];
        step_joules += MAX(segment->watts, 0) * seconds(segment->end - MAX(segment->start, start));
        if (segment->end - start < LOAD_BIN_NS)
            continue;
        step_joules = fmin(step_joules, joules);
        divider_spread(divider, start, segment->end, step_joules);
        joules -= step_joules;
        start = segment->end;
        step_joules = 0;
    }
    divider_spread(divider, start, end, joules);
}

/* Finds the time that earlier runs had of a GPU, and claims the rest. */
static void divider_claim(struct gpu_divider *divider, struct own_claims *claims,
                          const struct run *run)
{
    AUTO_FREE char *key = text_format("%zu %s%s", strlen(run_machine(run)), run_machine(run),
                                      run->gpus.items[divider->gpu].id);
    divider->claim = (size_t)texts_add(&claims->keys, key);
    ARRAY_EXTEND(&claims->all, divider->claim + 1);
    windows_unite(&divider->claimed, &claims->all.items[divider->claim].recorded,
                  -run_unix_offset(run));
    windows_keep(&divider->claimed, &run->recording, true);
}

int own_division_begin(struct own_division *division, struct report *report, struct run *run)
{
    *division = (struct own_division){.report = report,
                                      .parts = {.run = run, .name_count = run->names.all.count}};
    tenants_init(&division->tenants, run);
    bool has_neighbours = false;
    ARRAY_FOREACH(gpu, &division->tenants.gpus) {
        struct gpu_divider divider = {{divider_take}, division, .gpu = division->dividers.count};
        if (run->overlapped)
            divider_claim(&divider, &report->builder.own_claims, run);
        gpu->wanted |= divider.claimed.count > 0 && !gpu->unknown;
        has_neighbours |= gpu->has_neighbours;
        ARRAY_PUSH(&division->dividers, divider);
    }
    bool has_ranges = run->ranges.count > 0 || run->slices.count > 0;
    division->divides_ranges = has_ranges && (has_neighbours || ranges_may_overlap(run));
    return tenants_measure(&division->tenants);
}

void own_division_listen(struct own_division *division, struct meter *meters, size_t count)
{
    ARRAY_FOREACH(divider, &division->dividers) {
        if (divider->gpu < count &&
            (division->divides_ranges || division->tenants.gpus.items[divider->gpu].bins)) {
            meters[divider->gpu].ledger.listener = &divider->listener;
            divider->segments = &meters[divider->gpu].booked;
        }
    }
}

/* The share of a bin's recording time that earlier runs had. */
static double divider_claimed_share(const struct gpu_divider *divider, size_t bin)
{
    const struct tenants *tenants = &divider->division->tenants;
    int64_t start = means_time(&tenants->means, bin), end = start + tenants->means.bin_ns;
    int64_t claimed = windows_overlap(&divider->claimed, start, end);
    return claimed > 0
               ? (double)claimed / (double)windows_overlap(&tenants->run->recording, start, end)
               : 0;
}

/* The loads of all the session's processes in a bin, and how many those are. */
struct resident_total {
    float load, count;
};

static struct resident_total *gpu_total_residents(const struct tenant_gpu *gpu,
                                                  const struct tenants *tenants)
{
    const struct channel_means *means = &tenants->means;
    struct resident_total *totals = calloc(means->bin_count, sizeof(*totals));
    ARRAY_FOREACH(resident, &gpu->residents) {
        for (size_t i = means_bin(means, resident->from); i <= means_bin(means, resident->until);
             i++) {
            totals[i].load += (float)resident_load(tenants, gpu, resident, i);
            totals[i].count++;
        }
    }
    return totals;
}

/* Divides each bin's own energy by load, or evenly if there is none. Adds the process's part of
 * the time that earlier runs had to `claimed`. */
static struct own_energy resident_divide(const struct resident *resident,
                                         const struct gpu_divider *divider,
                                         const struct resident_total *totals,
                                         struct own_energy *claimed)
{
    const struct tenants *tenants = &divider->division->tenants;
    const struct tenant_gpu *gpu = &tenants->gpus.items[divider->gpu];
    struct own_energy own = {0};
    for (size_t i = means_bin(&tenants->means, resident->from);
         i <= means_bin(&tenants->means, resident->until); i++) {
        const struct usage_bin *bin = &gpu->bins[i];
        double load = resident_load(tenants, gpu, resident, i);
        double part = totals[i].load > 0 ? fmin(load / totals[i].load, 1) : 1 / totals[i].count;
        struct allocation alone = bin->allocated;
        if (totals[i].count > 1 && bin->joules > 0)
            alone = tenant_allocate(&gpu->card, resident_share(tenants, gpu, resident, i),
                                    bin->joules, seconds(tenants->means.bin_ns));
        double error = fmax(alone.error, part * bin->allocated.error);
        if (totals[i].count > 1 && (bin->unread || resident->slice))
            error += fmax(part, 1 - part) * bin->allocated.own;
        own.variance += alone.variance;
        own.joules += part * bin->allocated.own;
        own.error += error;
        claimed->joules += divider_claimed_share(divider, i) * part * bin->allocated.own;
        claimed->error += divider_claimed_share(divider, i) * part * bin->allocated.error;
        claimed->variance += divider_claimed_share(divider, i) * alone.variance;
    }
    return own;
}

/* Whether an earlier run had the process, which this run has now too. */
static bool claim_has_process(struct own_claim *claim, const struct resident *resident,
                              const struct run *run)
{
    int64_t *until = map_get(&claim->processes, (uint64_t)resident->pid)
                         ?: map_add_new(&claim->processes, (uint64_t)resident->pid, sizeof(*until));
    bool had = *until > MAX(resident->from, run->from) + run_unix_offset(run);
    *until = MAX(*until, MIN(resident->until, run->to) + run_unix_offset(run));
    return had;
}

/* The processes' parts add up to `whole`, so they also share the time in which the GPU had none. In
 * time that an earlier run had, only a process that it did not have adds to the report's GPU. */
static void divider_add_processes(const struct gpu_divider *divider, const struct own_energy *whole,
                                  struct report_gpu *figures, const struct map *places)
{
    struct report *report = divider->division->report;
    const struct tenants *tenants = &divider->division->tenants;
    const struct tenant_gpu *gpu = &tenants->gpus.items[divider->gpu];
    AUTO_FREE struct resident_total *totals = gpu->bins ? gpu_total_residents(gpu, tenants) : NULL;
    AUTO_FREE struct own_energy *owns = calloc(gpu->residents.count + 1, sizeof(*owns));
    double sum = 0;
    for (size_t i = 0; i < gpu->residents.count; i++) {
        struct own_energy claimed = {0};
        owns[i] =
            totals ? resident_divide(&gpu->residents.items[i], divider, totals, &claimed) : *whole;
        sum += owns[i].joules;
        struct own_claim *claim =
            tenants->run->overlapped ? &report->builder.own_claims.all.items[divider->claim] : NULL;
        if (claim && !claim_has_process(claim, &gpu->residents.items[i], tenants->run)) {
            report->gpus.items[claim->place].own.joules += claimed.joules;
            report->gpus.items[claim->place].own.error += claimed.error;
            report->gpus.items[claim->place].own.variance += claimed.variance;
        }
    }

    double scale = sum > 0 ? whole->joules / sum : 0;
    for (size_t i = 0; i < gpu->residents.count; i++) {
        const size_t *place =
            map_get(places, process_key(gpu->residents.items[i].pid, (int)divider->gpu));
        if (place)
            figures->processes.items[*place].own = (struct own_energy){
                owns[i].joules * scale, allocation_error(owns[i].error, owns[i].variance),
                .unknown = gpu->unknown, .divided = whole->divided || gpu->residents.count > 1};
    }
}

/* Gives all that falls to the run. The report's GPU gets what no earlier run had. */
static struct own_energy divider_add_gpu(const struct gpu_divider *divider,
                                         const struct energy_account *energy,
                                         struct own_energy *total)
{
    const struct tenants *tenants = &divider->division->tenants;
    const struct tenant_gpu *gpu = &tenants->gpus.items[divider->gpu];
    struct own_energy whole = {.joules = gpu->bins ? 0 : energy->joules};
    total->joules += whole.joules;
    for (size_t i = 0; gpu->bins && i < tenants->means.bin_count; i++) {
        const struct usage_bin *bin = &gpu->bins[i];
        double fresh = 1 - divider_claimed_share(divider, i);
        whole.joules += bin->allocated.own;
        whole.divided |= bin->users != USERS_NO_OTHERS && bin->joules > 0;
        total->joules += fresh * bin->allocated.own;
        total->error += fresh * bin->allocated.error;
        total->variance += fresh * bin->allocated.variance;
        total->idle_j += fresh * bin->allocated.idle;
    }
    total->divided |= whole.divided;
    whole.unknown = energy->covered_s > 0 ? gpu->unknown : NULL;
    total->unknown = total->unknown ?: whole.unknown;
    return whole;
}

/* A range that was timed on a GPU's clock gets the same share of its spans' energy as of its time
 * on the host. */
static void division_add_range(const struct own_division *division, size_t name, double joules,
                               bool spanned, struct report_range *range)
{
    const struct name_part *part = division->parts.names ? &division->parts.names[name] : NULL;
    double share = 1, error = 0;
    if (part && joules > 0) {
        share = fmin(fmin(part->joules, part->whole) / joules, 1);
        error = name_part_error(part, &division->power) / joules;
    }
    if (spanned) {
        joules = range->span_energy.joules - range->own.span_j;
        range->own.span_j = range->span_energy.joules;
    }
    range->own.joules += fmax(share, 0) * joules;
    range->own.error += error * joules;
}

void own_division_end(struct own_division *division, const struct aggregation *aggregation,
                      const int *gpus, const int *ranges, const bool *spanned,
                      const struct map *processes)
{
    struct report *report = division->report;
    const struct run *run = division->tenants.run;
    range_parts_take(&division->parts, &division->power);
    const char *unknown = NULL;
    ARRAY_FOREACH(divider, &division->dividers) {
        struct report_gpu *figures = &report->gpus.items[gpus[divider->gpu]];
        const struct energy_account *energy = &aggregation->meters[divider->gpu].result.account;
        if (run->overlapped) {
            struct own_claim *claim = &report->builder.own_claims.all.items[divider->claim];
            claim->place = divider->claimed.count > 0 ? claim->place : (size_t)gpus[divider->gpu];
            if (energy->covered_s > 0)
                windows_unite(&claim->recorded, &run->recording, run_unix_offset(run));
        }
        struct own_energy whole = divider_add_gpu(divider, energy, &figures->own);
        divider_add_processes(divider, &whole, figures, processes);
        unknown = unknown ?: whole.unknown;
    }

    for (size_t name = 0; name < division->parts.name_count; name++) {
        if (ranges[name] < 0)
            continue;
        struct report_range *range = &report->ranges.items[ranges[name]];
        range->own.unknown = range->own.unknown ?: unknown;
        division_add_range(division, name, aggregation->accounts[name].joules, spanned[name],
                           range);
    }
}

void own_division_deinit(struct own_division *division)
{
    tenants_deinit(&division->tenants);
    ARRAY_FOREACH(divider, &division->dividers)
        ARRAY_FREE(&divider->claimed);
    ARRAY_FREE(&division->dividers);
    range_parts_deinit(&division->parts);
    own_power_deinit(&division->power);
}

/* Bounds the part by the whole that it is of, and gives it its share of that one's error. */
static void own_finish(struct own_energy *own, const struct energy_account *whole)
{
    own->idle_j = fmin(own->idle_j, whole->joules);
    own->joules = fmin(own->joules, whole->joules - own->idle_j);
    if (own->joules >= whole->joules * (1 - ROUNDING))
        own->joules = whole->joules;

    /* The truth lies between nothing and the whole. */
    own->error = fmin(allocation_error(own->error, own->variance),
                      fmax(own->joules, whole->joules - own->joules));
    own->error += whole->joules > 0 ? whole->error * (own->joules / whole->joules) : whole->error;
}

void own_energy_finish(struct report *report)
{
    struct own_energy *total = &report->totals.own;
    ARRAY_FOREACH(gpu, &report->gpus) {
        const struct energy_account *energy = &gpu->energy.account;
        if (!gpu->own.divided)
            gpu->own.joules = energy->joules;
        total->joules += gpu->own.joules;
        total->error += gpu->own.error;
        total->variance += gpu->own.variance;
        total->idle_j += gpu->own.idle_j;
        total->divided |= gpu->own.divided;
        total->unknown = total->unknown ?: gpu->own.unknown;
        own_finish(&gpu->own, energy);
        ARRAY_FOREACH(process, &gpu->processes) {
            process->own.error +=
                energy->joules > 0 ? energy->error * (process->own.joules / energy->joules) : 0;
            report->totals.processes_divided |= process->own.divided;
        }
    }
    if (!total->divided)
        total->joules = report->totals.energy.joules;
    own_finish(total, &report->totals.energy);
    ARRAY_FOREACH(range, &report->ranges) {
        own_finish(&range->own, &range->energy);
        range->own.divided = range->own.joules < range->energy.joules * (1 - NOTABLE_SHARE);
        report->totals.ranges_divided |= range->own.divided && !range->own.unknown &&
                                         !range->folded && account_is_resolved(&range->energy);
    }
}

void own_claims_deinit(struct own_claims *claims)
{
    ARRAY_FOREACH(claim, &claims->all) {
        ARRAY_FREE(&claim->recorded);
        map_free_all(&claim->processes);
    }
    ARRAY_FREE(&claims->all);
    texts_deinit(&claims->keys);
}
