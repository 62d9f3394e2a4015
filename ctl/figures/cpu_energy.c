#include "ctl/figures/cpu_energy.h"

#include "ctl/figures/report.h"

/* The sampler reads at its own pace, so a run's first and last moments lie beyond its readings. */
#define EXTENSION_MAX_NS NS_PER_S

/* The error allows for the CPU to draw from nothing up to this many times its highest reading. */
#define PEAK_FACTOR 4

/* Readings are whole joules. */
#define GRAIN_J 1

struct cpu_timeline {
    const struct cpu_readings *cpu;
    const windows *recording;
    double peak_watts;
    double unseen_watts; /* of a sampled sensor: the mean change between two readings */
};

/* The energy of stretches of time that come in order. */
struct booking {
    struct energy_account account;
    size_t interval; /* the latest that the stretches reach into, whose error is yet to add */
    int64_t held;    /* how much of it they cover */
    int64_t opened;  /* of a range: when its name was last opened */
    int counted;     /* a place in `times`, plus 1; 0 until it is looked up */
    windows added;   /* to `times` in the end */
};

void cpu_readings_take(struct cpu_readings *cpu, const struct readings *readings)
{
    const struct channel *channel = readings->series->channel;
    if (channel->known != METRIC_CPU_ENERGY || channel->pid || !channel_is_of_host(channel))
        return;
    cpu->sampled |= text_equal(readings->series->record.source, CPU_SOURCE_SAMPLED);
    for (size_t i = 1; i < readings->count; i++) {
        size_t count = cpu->intervals.count;
        if (count == 0 || cpu->intervals.items[count - 1].end <= readings->times[i - 1])
            ARRAY_PUSH(
                &cpu->intervals,
                (struct cpu_interval){readings->times[i - 1], readings->times[i],
                                      .joules = readings->values[i] - readings->values[i - 1]});
    }
}

static double interval_watts(const struct cpu_interval *interval)
{
    return interval->joules / seconds(interval->end - interval->start);
}

static struct cpu_interval interval_extend(const struct cpu_interval *nearest, int64_t start)
{
    return (struct cpu_interval){start, start + EXTENSION_MAX_NS,
                                 interval_watts(nearest) * seconds(EXTENSION_MAX_NS),
                                 .extended = true};
}

static int interval_compare(const void *left, const void *right)
{
    const struct cpu_interval *a = left, *b = right;
    return ORDER(a->start, b->start);
}

/* What falls to `held` nanoseconds of an interval. A reading tells nothing of when in its interval
 * the energy was drawn. */
static struct energy_account interval_part(const struct cpu_interval *interval, int64_t held,
                                           double peak_watts)
{
    double inside_s = seconds(held), outside_s = seconds(interval->end - interval->start - held);
    double given = interval_watts(interval) * inside_s;
    double least = 0, most = peak_watts * inside_s;
    if (!interval->extended) {
        least = fmax(least, interval->joules - peak_watts * outside_s);
        most = fmin(most, interval->joules);
    }
    return (struct energy_account){given, fmax(given - least, most - given), .covered_s = inside_s};
}

/* A counter that never moves, as in some virtual machines, leaves no intervals. */
static struct cpu_timeline timeline_make(struct cpu_readings *cpu, const windows *recording)
{
    struct cpu_timeline timeline = {.cpu = cpu, .recording = recording};
    ARRAY_FOREACH(interval, &cpu->intervals)
        timeline.peak_watts = fmax(timeline.peak_watts, PEAK_FACTOR * interval_watts(interval));
    if (timeline.peak_watts == 0) {
        cpu->intervals.count = 0;
        return timeline;
    }

    struct cpu_interval first = cpu->intervals.items[0];
    struct cpu_interval last = cpu->intervals.items[cpu->intervals.count - 1];
    ARRAY_PUSH(&cpu->intervals, interval_extend(&first, first.start - EXTENSION_MAX_NS));
    ARRAY_PUSH(&cpu->intervals, interval_extend(&last, last.end));
    ARRAY_SORT(&cpu->intervals, interval_compare);
    for (size_t i = 1; i < cpu->intervals.count; i++) {
        struct cpu_interval *interval = &cpu->intervals.items[i], *before = interval - 1;
        struct energy_account recorded = interval_part(
            before, windows_overlap(recording, before->start, before->end), timeline.peak_watts);
        interval->joules_before = before->joules_before + recorded.joules;
        interval->error_before = before->error_before + recorded.error;
        interval->seconds_before = before->seconds_before + recorded.covered_s;
        if (cpu->sampled)
            timeline.unseen_watts += fabs(interval_watts(interval) - interval_watts(before)) /
                                     (double)(cpu->intervals.count - 2);
    }
    return timeline;
}

/* The index of the first interval that ends after `time`, or the count. */
static size_t timeline_find(const struct cpu_timeline *timeline, int64_t time)
{
    const struct cpu_readings *cpu = timeline->cpu;
    return ARRAY_BISECT(interval, &cpu->intervals, interval->end <= time);
}

/* Adds the error of the part of an interval that the booking holds. */
static void booking_settle(struct booking *booking, const struct cpu_timeline *timeline)
{
    if (booking->held == 0)
        return;
    const struct cpu_interval *interval = &timeline->cpu->intervals.items[booking->interval];
    booking->account.error += interval_part(interval, booking->held, timeline->peak_watts).error;
    booking->held = 0;
}

static void booking_add_part(struct booking *booking, const struct cpu_timeline *timeline,
                             size_t index, int64_t start, int64_t end)
{
    const struct cpu_interval *interval = &timeline->cpu->intervals.items[index];
    int64_t length =
        windows_overlap(timeline->recording, MAX(start, interval->start), MIN(end, interval->end));
    if (index != booking->interval)
        booking_settle(booking, timeline);
    booking->interval = index;
    booking->held += length;
    booking->account.joules += interval_watts(interval) * seconds(length);
    booking->account.covered_s += seconds(length);
}

/* Books the recording time from `start` to `end`. */
static void booking_add_stretch(struct booking *booking, const struct cpu_timeline *timeline,
                                int64_t start, int64_t end)
{
    const struct cpu_interval *intervals = timeline->cpu->intervals.items;
    struct energy_account *account = &booking->account;
    size_t final = timeline->cpu->intervals.count - 1;
    size_t first = MIN(timeline_find(timeline, start), final);
    size_t last = MIN(timeline_find(timeline, end - 1), final);
    double covered_s = account->covered_s;

    booking_add_part(booking, timeline, first, start, end);
    if (last > first) {
        account->joules += intervals[last].joules_before - intervals[first + 1].joules_before;
        account->error += intervals[last].error_before - intervals[first + 1].error_before;
        account->covered_s += intervals[last].seconds_before - intervals[first + 1].seconds_before;
        booking_add_part(booking, timeline, last, start, end);
    }
    double missing_s = seconds(windows_overlap(timeline->recording, start, end)) -
                       (account->covered_s - covered_s);
    account->missing_s += missing_s > 1e-6 ? missing_s : 0;
}

/* One run on its way into the report. */
struct adding {
    struct report *report;
    const struct run *run;
    struct cpu_timeline timeline;
};

/* The time that earlier runs on the machine have counted for a range's place, or -1 for all. */
static windows *adding_counted(const struct adding *adding, struct booking *booking, int place)
{
    struct cpu_counted *counted = &adding->report->builder.cpu_counted;
    if (!booking->counted) {
        AUTO_FREE char *key = text_format("%d %s", place, run_machine(adding->run));
        booking->counted = texts_add(&counted->keys, key) + 1;
        ARRAY_EXTEND(&counted->times, (size_t)booking->counted);
    }
    return &counted->times.items[booking->counted - 1];
}

/* Books what earlier runs have not counted of a stretch. */
static void adding_book(const struct adding *adding, struct booking *booking, int place,
                        int64_t start, int64_t end)
{
    const struct run *run = adding->run;
    if (run->overlapped) {
        const windows *counted = adding_counted(adding, booking, place);
        int64_t shift = run_unix_offset(run);
        windows_add(&booking->added, start, end);
        for (size_t i = windows_find(counted, start + shift);
             i < counted->count && counted->items[i].start - shift < end; i++) {
            if (counted->items[i].start - shift > start)
                booking_add_stretch(booking, &adding->timeline, start,
                                    counted->items[i].start - shift);
            start = counted->items[i].end - shift;
        }
    }
    if (start < end)
        booking_add_stretch(booking, &adding->timeline, start, end);
}

static struct energy_account adding_finish(const struct adding *adding, struct booking *booking,
                                           int place)
{
    booking_settle(booking, &adding->timeline);
    if (booking->added.count > 0) {
        const struct run *run = adding->run;
        windows_keep(&booking->added, &run->recording, true);
        windows_unite(adding_counted(adding, booking, place), &booking->added,
                      run_unix_offset(run));
    }
    ARRAY_FREE(&booking->added);

    struct energy_account account = booking->account;
    account.error += fmin(GRAIN_J, adding->timeline.peak_watts * account.covered_s);
    account.error += adding->timeline.unseen_watts * account.covered_s;
    if (adding->run->losses & LOSS_OF_DATA)
        account_mark_incomplete(&account);
    return account;
}

static const char *run_why_no_cpu_energy(const struct run *run, bool had_readings)
{
    if (had_readings)
        return "the CPU's energy counter stood still, as it does in some virtual machines";
    ARRAY_FOREACH(channel, &run->device_channels)
        if ((*channel)->known == METRIC_CPU_ENERGY)
            return (*channel)->reason ?: "the run was too short for two readings of cpu.energy";
    return "cpu.energy was not recorded";
}

void cpu_energy_add(struct report *report, const struct run *run, struct cpu_readings *cpu,
                    const edge_array *edges, const int *places)
{
    bool had_readings = cpu->intervals.count > 0;
    struct adding adding = {report, run, timeline_make(cpu, &run->recording)};
    struct report_host *host = &report->hosts.items[report->runs.items[report_latest(report)].host];
    AUTO_FREE struct booking *names = calloc(edges->name_count + 1, sizeof(*names));
    struct booking all = {0};

    if (cpu->intervals.count > 0) {
        adding_book(&adding, &all, -1, run->from, run->to);
        struct edge edge;
        for (size_t i = 0; (edge = edges_at(edges, i)).time != TIME_NEVER; i++) {
            struct booking *booking = &names[edge.name];
            if (edge.opens)
                booking->opened = edge.time;
            else
                adding_book(&adding, booking, places[edge.name], booking->opened, edge.time);
        }
    } else {
        all.account.missing_s = seconds(windows_length(&run->recording));
        for (size_t name = 0; name < edges->name_count; name++)
            names[name].account.missing_s = all.account.missing_s;
        report->totals.cpu_energy_note =
            texts_keep(&report->texts, run_why_no_cpu_energy(run, had_readings));
    }

    struct energy_account account = adding_finish(&adding, &all, -1);
    account_add(&report->totals.cpu_energy, &account);
    account_add(&host->cpu_energy, &account);
    for (size_t name = 0; name < edges->name_count; name++) {
        account = adding_finish(&adding, &names[name], places[name]);
        if (places[name] >= 0)
            account_add(&report->ranges.items[places[name]].cpu_energy, &account);
    }
}

void cpu_counted_deinit(struct cpu_counted *counted)
{
    ARRAY_FOREACH(time, &counted->times)
        ARRAY_FREE(time);
    ARRAY_FREE(&counted->times);
    texts_deinit(&counted->keys);
}
