#include "ctl/figures/per.h"

#include "ctl/figures/report.h"
#include "ctl/reel/stream.h"
#include "proto/base/text.h"

/* A count has no thread. Where a process has ranges on several, a range holds other threads' counts
 * by chance, so it also takes those that follow it this closely, which are likely its own. */
#define FOLLOWING_NS NS_PER_MS

/* A name is divided as the ranges around it are if so many instances lie in those for each one that
 * does not, such as a warm-up. */
#define ENCLOSED_FOR_EACH_STRAY 3

#define ANY_PROCESS UINT32_MAX

/* One unit of work, or a count of them. Each is listed twice: under its process's number, and under
 * ANY_PROCESS. */
struct unit {
    uint32_t process;
    int64_t time;
    double amount; /* once sorted, with that of all before it */
};

typedef ARRAY_OF(struct unit) unit_array;

/* The units in the union of some instances, which are added by falling end. */
struct sum {
    int64_t since; /* the earliest start so far, once `begun` */
    bool begun;
    int64_t latest;      /* no unit starts or ends after this and up to `since` */
    double starts, ends; /* of units; one that lies inside has both there */
};

struct per_name {
    struct sum inside, divisor;
    const struct process *counter; /* a process that has such a range, and makes units */
    bool many_counters;            /* there are several of those */
    bool has_own;                  /* one of them made a unit inside its own instance */
    bool has_whole;                /* some instance is not cut by --from or --to */
    int64_t enclosed; /* instances in a range with units, less a penalty for each outside */
    int parent;       /* that range's name, or negative for several */
    size_t parents;
    ARRAY_OF(uint32_t) children; /* the names whose `parent` it is, or one of them */
};

struct division {
    struct run *run;
    const char *unit;
    struct budget budget;
    int error;
    bool counted;            /* the unit is a count, not a range */
    unit_array starts, ends; /* a count has only an end */
    struct per_name *names;
    size_t name_count;
    bool *threaded; /* by process: it has ranges on several threads */
};

static void division_deinit(struct division *division)
{
    for (size_t name = 0; division->names && name < division->name_count; name++)
        ARRAY_FREE(&division->names[name].children);
    free(division->names);
    ARRAY_FREE(&division->starts);
    ARRAY_FREE(&division->ends);
    free(division->threaded);
}

static void units_add(unit_array *units, const struct process *process, int64_t time, double amount)
{
    ARRAY_PUSH(units, (struct unit){process->number, time, amount});
    ARRAY_PUSH(units, (struct unit){ANY_PROCESS, time, amount});
}

static int unit_compare(const void *left, const void *right)
{
    const struct unit *a = left, *b = right;
    return ORDER(a->process, b->process) ?: ORDER(a->time, b->time);
}

static void units_sort(unit_array *units)
{
    ARRAY_SORT(units, unit_compare);
    for (size_t i = 1; i < units->count; i++)
        if (units->items[i].process == units->items[i - 1].process)
            units->items[i].amount += units->items[i - 1].amount;
}

/* The last that the process made up to and at that time; without one, it has no amount. */
static struct unit units_latest(const unit_array *units, uint32_t process, int64_t time)
{
    size_t count = ARRAY_BISECT(
        unit, units, unit->process == process ? unit->time <= time : unit->process < process);
    return count > 0 && units->items[count - 1].process == process
               ? units->items[count - 1]
               : (struct unit){process, -TIME_NEVER, 0};
}

static double units_total(const unit_array *units, uint32_t process)
{
    return units_latest(units, process, TIME_LIMIT).amount;
}

static double units_between(const unit_array *units, uint32_t process, int64_t start, int64_t end)
{
    struct unit last = units_latest(units, process, end);
    return last.time <= start ? 0 : last.amount - units_latest(units, process, start).amount;
}

static void division_take_number(void *context, const struct number *number)
{
    struct division *division = context;
    if (!number->is_count || !isfinite(number->value) ||
        !text_equal(texts_get(&division->run->names, number->name), division->unit))
        return;
    if (!budget_hold(&division->budget, division->ends.count * sizeof(struct unit)))
        division->error = -EFBIG;
    division->counted = true;
    units_add(&division->ends, number->process, number->time, number->value);
}

static int division_gather(struct division *division)
{
    struct stream_visitor visitor = {.number = division_take_number, .error = &division->error};
    struct run *run = division->run;
    CLEANUP(stream_deinit)
    struct stream stream = {run, &visitor, division, .budget = budget_for(run->size)};
    int r = stream_read(&stream, 0, run->size);

    AUTO_FREE const struct stack_level **firsts = calloc(run->processes.count + 1, sizeof(*firsts));
    division->threaded = calloc(run->processes.count + 1, sizeof(*division->threaded));
    int unit = division->counted ? -1 : texts_find(&run->names, division->unit);
    ARRAY_FOREACH(range, &run->ranges) {
        const struct stack_level *stack_level = run->stack_levels.items[range->stack_level];
        const struct stack_level **first = &firsts[stack_level->process->number];
        *first = *first ?: stack_level;
        division->threaded[stack_level->process->number] |= (*first)->thread != stack_level->thread;
        if ((int)range->name == unit) {
            units_add(&division->starts, stack_level->process, range->start + 1, 1);
            units_add(&division->ends, stack_level->process, range->end, 1);
        }
    }
    units_sort(&division->starts);
    units_sort(&division->ends);
    return r;
}

static void sum_add(struct sum *sum, const struct division *division, int64_t start, int64_t end)
{
    if (sum->begun && start >= sum->since)
        return;
    if (!sum->begun || start < sum->latest) {
        end = sum->begun ? MIN(end, sum->since) : end;
        sum->starts += units_between(&division->starts, ANY_PROCESS, start, end);
        sum->ends += units_between(&division->ends, ANY_PROCESS, start, end);
        sum->latest = MAX(units_latest(&division->starts, ANY_PROCESS, start).time,
                          units_latest(&division->ends, ANY_PROCESS, start).time);
    }
    sum->since = start;
    sum->begun = true;
}

static double sum_total(const struct sum *sum, const struct division *division)
{
    return division->counted ? sum->ends : MIN(sum->starts, sum->ends);
}

/* Where ranks each count outside a range, one rank's count lies in another's instance by chance. */
static bool name_holds_units(const struct per_name *name, const struct division *division)
{
    return sum_total(&name->inside, division) != 0 && (name->has_own || !name->many_counters);
}

static void division_sum_inside(struct division *division)
{
    const struct run *run = division->run;
    AUTO_FREE bool *makes_units = calloc(run->processes.count + 1, sizeof(*makes_units));
    for (uint32_t process = 0; process < run->processes.count; process++)
        makes_units[process] = units_total(&division->ends, process) != 0;
    for (size_t i = run->ranges.count; i-- > 0;) {
        const struct range *range = &run->ranges.items[i];
        const struct process *process = run_process_at(run, range->stack_level);
        struct per_name *name = &division->names[range->name];
        sum_add(&name->inside, division, range->start, range->end);
        name->has_whole |= (run->from == run->start || range->start > run->from) &&
                           (run->to == run->end || range->end < run->to);
        if (name->has_own || !makes_units[process->number])
            continue;
        name->many_counters |= name->counter && name->counter != process;
        name->counter = process;
        name->has_own = units_between(&division->ends, process->number, range->start, range->end);
    }
}

static int64_t division_reach(const struct division *division, const struct range *range)
{
    const struct process *process = run_process_at(division->run, range->stack_level);
    bool follows = division->counted && division->threaded[process->number];
    return range->end + (follows ? FOLLOWING_NS : 0);
}

static void name_add_parent(struct per_name *names, uint32_t parent, uint32_t child,
                            struct map *pairs)
{
    uint64_t key = (uint64_t)parent << 32 | child;
    if ((names[child].parents == 1 && names[child].parent == (int)parent) || map_get(pairs, key))
        return;
    names[child].parent = names[child].parents++ == 0 ? (int)parent : -1;
    map_put(pairs, key, names);
    ARRAY_PUSH(&names[parent].children, child);
}

/* For each instance without units, finds the nearest range around it that has some: on its own
 * thread if there is one, else in its process, else in any. */
static int division_find_parents(struct division *division)
{
    const struct run *run = division->run;
    CLEANUP(array_cleanup) ARRAY_OF(const struct range *) open = {0};
    CLEANUP(map_deinit) struct map pairs = {0};
    const struct range *unseen = run->ranges.items + run->ranges.count;
    for (size_t i = run->ranges.count; i-- > 0;) {
        const struct range *range = &run->ranges.items[i], *best = NULL;
        const struct stack_level *stack_level = run->stack_levels.items[range->stack_level];
        while (unseen > run->ranges.items && unseen[-1].end >= range->end)
            if (name_holds_units(&division->names[(--unseen)->name], division))
                ARRAY_PUSH(&open, unseen);
        if (name_holds_units(&division->names[range->name], division))
            continue;
        if (!budget_spend(&division->budget, open.count))
            return -EFBIG;

        int best_closeness = -1;
        ARRAY_FOREACH(slot, &open) {
            const struct range *outer = *slot;
            const struct stack_level *other = run->stack_levels.items[outer->stack_level];
            int closeness = other->process != stack_level->process
                                ? 0
                                : 1 + (other->thread == stack_level->thread);
            if (outer->start <= range->start && closeness >= best_closeness) {
                best = outer;
                best_closeness = closeness;
            }
        }
        ARRAY_KEEP(outer, &open, (*outer)->start <= range->end);
        division->names[range->name].enclosed += best ? 1 : -ENCLOSED_FOR_EACH_STRAY;
        if (best)
            name_add_parent(division->names, best->name, range->name, &pairs);
    }
    return 0;
}

/* Unlike `inside`, a divisor takes in the counts that follow. Several parents may overlap, so a
 * name that has them gets the units in their union. */
static int division_sum_divisors(struct division *division)
{
    const struct run *run = division->run;
    for (size_t i = run->ranges.count; i-- > 0;) {
        const struct range *range = &run->ranges.items[i];
        struct per_name *name = &division->names[range->name];
        if (!name_holds_units(name, division))
            continue;
        if (!budget_spend(&division->budget, name->children.count))
            return -EFBIG;
        int64_t end = division_reach(division, range);
        sum_add(&name->divisor, division, range->start, end);
        ARRAY_FOREACH(child, &name->children)
            if (division->names[*child].parent < 0)
                sum_add(&division->names[*child].divisor, division, range->start, end);
    }
    return 0;
}

static struct divisor division_divisor(const struct division *division, const struct per_name *name,
                                       const int *places)
{
    if (name_holds_units(name, division))
        return (struct divisor){sum_total(&name->divisor, division), PER_INSIDE, -1};
    if (!name->has_whole) /* its own units may lie in the part that was cut off */
        return (struct divisor){NAN, PER_INSIDE, -1};
    if (name->enclosed < 0)
        return (struct divisor){units_total(&division->ends, ANY_PROCESS), PER_RUN, -1};
    if (name->parent < 0)
        return (struct divisor){sum_total(&name->divisor, division), PER_AROUND, -1};
    return (struct divisor){sum_total(&division->names[name->parent].divisor, division), PER_AROUND,
                            places[name->parent]};
}

static void divisor_merge(struct divisor *divisor, struct divisor more)
{
    if (divisor->basis != PER_NONE) {
        more.total += divisor->total;
        more.basis = more.basis == divisor->basis ? more.basis : PER_MIXED;
        more.around = more.around == divisor->around ? more.around : -1;
    }
    *divisor = more;
}

int report_add_divisors(struct report *report, struct run *run, const int *places)
{
    if (!report->per || run->ranges.count == 0)
        return 0;
    CLEANUP(division_deinit)
    struct division division = {.run = run,
                                .unit = report->per,
                                .budget = budget_for(run->size),
                                .name_count = run->names.all.count};
    division.names = calloc(division.name_count, sizeof(*division.names));

    int r = division_gather(&division);
    if (r == 0)
        division_sum_inside(&division);
    r = r ?: division_find_parents(&division) ?: division_sum_divisors(&division);
    for (size_t name = 0; name < division.name_count; name++)
        if (places[name] >= 0)
            divisor_merge(&report->ranges.items[places[name]].divisor,
                          r == 0 ? division_divisor(&division, &division.names[name], places)
                                 : (struct divisor){NAN, PER_RUN, -1});
    if (r == -EFBIG)
        run_warn(run, "too many counts or open ranges to divide by range");
    return r == -EFBIG ? 0 : r;
}

const char *per_basis_name(enum per_basis basis)
{
    static const char *const names[] = {
        [PER_INSIDE] = "inside", [PER_AROUND] = "around", [PER_RUN] = "run", [PER_MIXED] = "mixed"};
    return names[basis];
}
