#include "ctl/figures/kernels/activities.h"

#include <fnmatch.h>

#include "ctl/figures/kernels/device_metering.h"
#include "proto/base/text.h"

/* A kernel is metered until the next one starts, if that adds at most this share to its time. So a
 * run of short kernels is one stretch, whose energy can be told. */
#define PADDING_SHARE_MAX 0.05

#define KINDS(report)                                                                              \
    {                                                                                              \
        &(report)->kernels, &(report)->categories, &(report)->copies, &(report)->calls             \
    }

/* One kernel, copy or call. */
struct instance {
    const struct run *run;
    const struct kernel *kernel; /* a call stands as one with only its times and its thread */
    const char *gpu;             /* the report's id of its device, or NULL */
    bool upper_bound;
};

static void activity_add(struct report_activity *activity, uint32_t run,
                         const struct instance *instance)
{
    const struct kernel *kernel = instance->kernel;
    int64_t duration = kernel->end - kernel->start;
    run_set_add(&activity->runs, run);
    if (activity->durations.count == 0 || duration > activity->durations.max) {
        activity->longest =
            moment_of_thread(instance->run, run, kernel->stack_level, kernel->start, kernel->end);
        activity->longest.gpu = instance->gpu;
    }
    distribution_add(&activity->durations, duration);
    activity->upper_bound |= instance->upper_bound;
    activity->delays_ns += (double)kernel_delay(kernel);
    activity->delay_max = MAX(activity->delay_max, kernel_delay(kernel));
    activity->bytes += kernel->bytes < 0 ? NAN : (double)kernel->bytes;
    if (kernel->pinned != 1)
        activity->pageable_bytes +=
            kernel->pinned == 0 && kernel->bytes >= 0 ? (double)kernel->bytes : NAN;
}

static bool pattern_selects(const char *pattern, const struct report_activity *activity)
{
    return text_equal(pattern, activity->short_name) ||
           fnmatch(pattern, activity->short_name, 0) == 0 ||
           fnmatch(pattern, activity->name, 0) == 0;
}

/* Gives the name's place in `all`, where it is added on first need. */
static size_t activities_place(struct report *report, struct report_activities *all,
                               const char *name)
{
    size_t place = (size_t)texts_add(&all->keys, name);
    if (place < all->list.count)
        return place;

    struct report_activity added = {.name = texts_get(&all->keys, place)};
    added.short_name = added.name;
    if (all == &report->kernels) {
        added.short_name =
            texts_keep(&report->texts, kernel_short_name(name, (char[KERNEL_SHORT_NAME_SIZE]){0}));
        struct kernel_class found = kernel_classify(name);
        added.category = found.category;
        added.avoids_matrix_units = found.avoids_matrix_units;
    }
    ARRAY_EXTEND(&all->groups, report->patterns.count);
    for (size_t i = 0; i < report->patterns.count; i++) {
        if (!pattern_selects(report->patterns.items[i], &added))
            continue;
        ARRAY_PUSH(&added.groups, i);
        all->groups.items[i].members++;
    }
    ARRAY_PUSH(&all->list, added);
    return place;
}

/* `known` is the name's place in `all` plus 1, or 0 until it has been looked up. The result moves
 * when another name is added. */
static struct report_activity *activities_add(struct report *report, struct report_activities *all,
                                              const char *name, size_t *known,
                                              const struct instance *instance)
{
    *known = *known ?: activities_place(report, all, name) + 1;
    struct report_activity *activity = &all->list.items[*known - 1];
    activity_add(activity, report_latest(report), instance);
    ARRAY_FOREACH(group, &activity->groups)
        activity_add(&all->groups.items[*group], report_latest(report), instance);
    return activity;
}

static void activity_count_result(struct report_activity *activity, int64_t code)
{
    ARRAY_FOREACH(result, &activity->results)
        if (result->code == code) {
            result->count++;
            return;
        }
    if (activity->results.count < RESULTS_MAX)
        ARRAY_PUSH(&activity->results, (struct report_result){code, 1});
}

static void activity_count_shape(struct report_activity *activity, struct report *report,
                                 const struct kernel_shape *sides, int64_t duration)
{
    ARRAY_FOREACH(shape, &activity->shapes)
        if (memcmp(&shape->sides, sides, sizeof(*sides)) == 0) {
            shape->count++;
            shape->total_ns += (double)duration;
            return;
        }
    if (activity->shapes.count == SHAPES_MAX)
        return;

    char text[EXTENT_TEXT_SIZE];
    struct report_shape added = {*sides, .count = 1, .total_ns = (double)duration};
    added.grid = texts_keep(&report->texts, extent_text(sides->grid, text));
    added.block = texts_keep(&report->texts, extent_text(sides->block, text));
    ARRAY_PUSH(&activity->shapes, added);
}

/* Equal names of ranges are equal pointers. */
static void activity_count_launcher(struct report_activity *activity, const char *range,
                                    int64_t duration)
{
    ARRAY_FOREACH(launcher, &activity->launchers)
        if (launcher->range == range) {
            launcher->total_ns += (double)duration;
            return;
        }
    if (activity->launchers.count < LAUNCHERS_MAX)
        ARRAY_PUSH(&activity->launchers, (struct report_launcher){range, (double)duration});
}

static void report_add_device(struct report *report, const struct run *run,
                              const struct device *device)
{
    struct report_device added = {
        texts_keep(&report->texts, device->id), texts_keep(&report->texts, run->header->host),
        texts_keep(&report->texts, device->name), device->gpu != NOT_SAMPLED};
    ARRAY_FOREACH(known, &report->devices)
        if (known->id == added.id && known->host == added.host)
            return;
    ARRAY_PUSH(&report->devices, added);
}

static void activities_add_kernels(struct report *report, const struct run *run,
                                   struct kernel_class *classes)
{
    AUTO_FREE struct {
        size_t as_kernel, as_copy, category; /* for activities_add */
        const char *as_range;                /* the report's copy */
    } *names = calloc(run->names.all.count + 1, sizeof(*names));
    AUTO_FREE const char **devices = calloc(run->work.devices.count + 1, sizeof(*devices));
    for (size_t i = 0; i < run->work.devices.count; i++)
        devices[i] = texts_keep(&report->texts, run->work.devices.items[i].id);

    ARRAY_FOREACH(kernel, &run->work.kernels) {
        __auto_type name = &names[kernel->name];
        int64_t duration = kernel->end - kernel->start;
        struct instance instance = {run, kernel, devices[kernel->device],
                                    device_has_tenants(run, kernel->device, kernel->end)};
        struct report_activity *activity =
            activities_add(report, kernel->is_copy ? &report->copies : &report->kernels,
                           texts_get(&run->names, kernel->name),
                           kernel->is_copy ? &name->as_copy : &name->as_kernel, &instance);
        if (kernel->shape != NO_SHAPE)
            activity_count_shape(activity, report, work_shape(&run->work, kernel->shape), duration);
        if (kernel->scope != NO_SCOPE) {
            uint32_t number = work_scope(&run->work, kernel->scope)->name;
            const char **range = &names[number].as_range;
            *range = *range ?: texts_keep(&report->texts, texts_get(&run->names, number));
            activity_count_launcher(activity, *range, duration);
        }
        if (kernel->is_copy)
            continue;
        classes[kernel->name] =
            (struct kernel_class){activity->category, activity->avoids_matrix_units};
        activities_add(report, &report->categories, kernel_category_name(activity->category),
                       &name->category, &instance);
    }
}

void activities_add_run(struct report *report, const struct run *run, struct kernel_class *classes)
{
    ARRAY_FOREACH(device, &run->work.devices)
        report_add_device(report, run, device);
    activities_add_kernels(report, run, classes);
    AUTO_FREE size_t *places = calloc(run->names.all.count + 1, sizeof(*places));
    ARRAY_FOREACH(call, &run->work.calls) {
        struct kernel times = {call->start, call->start, call->end,
                               .stack_level = call->stack_level};
        struct report_activity *activity =
            activities_add(report, &report->calls, texts_get(&run->names, call->name),
                           &places[call->name], &(struct instance){run, .kernel = &times});
        activity_count_result(activity, call->result);
    }
}

/* `padding_s` gets what is added to each name's time. */
static void metering_add_kernels(struct device_metering *metering, double *padding_s)
{
    const struct traced_work *work = &metering->run->work;
    AUTO_FREE const struct kernel **next = calloc(work->devices.count, sizeof(*next));
    for (size_t i = work->kernels.count; i-- > 0;) {
        const struct kernel *kernel = &work->kernels.items[i];
        if (kernel->is_copy)
            continue;
        int64_t gap = next[kernel->device] ? next[kernel->device]->start - kernel->end : 0;
        if (gap < 0 || (double)gap > PADDING_SHARE_MAX * (double)(kernel->end - kernel->start))
            gap = 0;
        next[kernel->device] = kernel;
        padding_s[kernel->name] += seconds(gap);
        device_metering_add(metering, kernel->device,
                            (struct range){kernel->start, kernel->end + gap, kernel->name, 0});
    }
}

/* Takes the padding out again at the mean power, and counts as much as error. */
static struct energy_account time_unpadded_energy(const struct device_time *time, double padding_s)
{
    struct energy_account energy = time->energy;
    double share = fmin(padding_s / time->length_s, PADDING_SHARE_MAX);
    energy.error += share * energy.joules;
    energy.joules *= 1 - share;
    energy.covered_s *= 1 - share;
    return energy;
}

int activities_add_energy(struct report *report, struct run *run)
{
    if (run->work.kernels.count == 0)
        return 0;
    CLEANUP(device_metering_deinit) struct device_metering metering;
    device_metering_init(&metering, run);
    AUTO_FREE double *padding_s = calloc(run->names.all.count, sizeof(*padding_s));
    metering_add_kernels(&metering, padding_s);
    int r = device_metering_run(&metering, "kernels");

    for (size_t name = 0; r == 0 && name < run->names.all.count; name++) {
        const struct device_time *time = &metering.times[name];
        if (time->length_s == 0)
            continue;
        size_t place = activities_place(report, &report->kernels, texts_get(&run->names, name));
        struct report_activity *kernel = &report->kernels.list.items[place];
        size_t category =
            activities_place(report, &report->categories, kernel_category_name(kernel->category));
        struct energy_account energy = time_unpadded_energy(time, padding_s[name]);
        account_add(&kernel->energy, &energy);
        account_add(&report->categories.list.items[category].energy, &energy);
    }
    return r;
}

void activities_end_parts(struct report *report)
{
    struct report_activities *kinds[] = KINDS(report);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        ARRAY_FOREACH(activity, &kinds[i]->list)
            distribution_end_part(&activity->durations);
        ARRAY_FOREACH(group, &kinds[i]->groups)
            distribution_end_part(&group->durations);
    }
}

static int activity_compare_total(const void *left, const void *right)
{
    const struct report_activity *a = left, *b = right;
    return ORDER(b->durations.sum, a->durations.sum) ?: strcmp(a->name, b->name);
}

static int shape_compare_total(const void *left, const void *right)
{
    const struct report_shape *a = left, *b = right;
    return ORDER(b->total_ns, a->total_ns) ?: memcmp(&a->sides, &b->sides, sizeof(a->sides));
}

static int launcher_compare_total(const void *left, const void *right)
{
    const struct report_launcher *a = left, *b = right;
    return ORDER(b->total_ns, a->total_ns) ?: strcmp(a->range, b->range);
}

void activities_finish(struct report *report)
{
    struct report_activities *kinds[] = KINDS(report);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        ARRAY_FOREACH(activity, &kinds[i]->list) {
            activity->quantiles = report_quantiles(report, &activity->durations);
            ARRAY_SORT(&activity->shapes, shape_compare_total);
            ARRAY_SORT(&activity->launchers, launcher_compare_total);
            kinds[i]->total_ns += activity->durations.sum;
            kinds[i]->has_energy |= account_is_resolved(&activity->energy);
            kinds[i]->has_bytes |= isfinite(activity->bytes);
        }
        ARRAY_FOREACH(group, &kinds[i]->groups)
            group->quantiles = report_quantiles(report, &group->durations);
        ARRAY_SORT(&kinds[i]->list, activity_compare_total);
    }
}

static void activity_array_free(activity_array *activities)
{
    ARRAY_FOREACH(activity, activities) {
        distribution_deinit(&activity->durations);
        ARRAY_FREE(&activity->results);
        ARRAY_FREE(&activity->shapes);
        ARRAY_FREE(&activity->launchers);
        ARRAY_FREE(&activity->groups);
        ARRAY_FREE(&activity->runs);
    }
    ARRAY_FREE(activities);
}

void activities_deinit(struct report *report)
{
    struct report_activities *kinds[] = KINDS(report);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        activity_array_free(&kinds[i]->list);
        activity_array_free(&kinds[i]->groups);
        texts_deinit(&kinds[i]->keys);
    }
}
