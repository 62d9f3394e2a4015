#include "ctl/figures/roofline/attribution.h"

#include <math.h>

#include "ctl/reel/precision.h"
#include "ctl/stats/nnls.h"

/* A fit's unknowns are the rates while no kernel runs, of all the minor names together, and of each
 * of the names with the most time. */
enum {
    UNKNOWN_IDLE,
    UNKNOWN_MINOR,
    UNKNOWN_FIRST_NAMED,
    UNKNOWNS_MAX = 128,
};

/* No sample is taken to be more exact than this share of its value. */
#define SCATTER_MIN 0.001

/* A kernel's rate varies within it, and the fit gives some of that to its neighbours, however many
 * repeats there are. On real jobs, that was up to about this share of a sample's scatter. */
#define LEAK_SHARE 0.5

/* A shift that is the same in every repeat leaves no scatter. On real jobs, that was up to about
 * this share of a short kernel's rate. */
#define SHIFT_SHARE 0.15

/* A kernel whose name rules out the matrix units does no operations on them, unless the fit gives
 * it this share of their peak. Less is a leak, or the moves that compilers send through them. */
#define MATRIX_STRAY_MAX 0.15

/* Where the fit expects nothing, this share of the highest sample divides a value by time. */
#define RATE_MIN 1e-9

/* What is known of one name of the run. */
struct kernel_name {
    double time_s; /* of its kernels on the current GPU */
    int64_t count;
    int unknown;
    double speed;    /* that it reaches on the matrix units; see precision.h */
    bool is_plain;   /* its name rules those out */
    bool is_product; /* on the vector units, whose instructions are then nearly all multiply-adds */
    bool is_stray;   /* what it has of the current counter is no work of the matrix units */
};

/* The sums for one name of the run: as a kernel's at even places, and as a range's at odd ones. */
struct name_sums {
    struct named_usage usage;
    struct usage sample; /* of the current sample */
    size_t visit;        /* the kernel that added to it last, by `visits` */
};

/* The part of a sample in which one kernel ran. */
struct sample_part {
    const struct kernel *kernel;
    double share;
};

struct attribution {
    const struct run *run;
    const struct kernel_class *classes;
    struct budget budget;
    struct kernel_name *names;
    struct name_sums *sums;
    ARRAY_OF(struct name_sums *) touched; /* by the current sample */
    size_t visits;

    /* Of the current GPU. */
    const struct reel_gpu *gpu;
    double matrix_peak;
    ARRAY_OF(const struct kernel *) kernels;
    ARRAY_OF(struct kernel_name *) named; /* from UNKNOWN_FIRST_NAMED on */

    /* Of the current counter. */
    int counter; /* or SERIES_OTHER_UNITS */
    const counter_samples *samples;
    ARRAY_OF(struct sample_part) parts;
    ARRAY_OF(size_t) firsts; /* each sample's first part, and then their count */
    double highest;
    double rates[UNKNOWNS_MAX], errors[UNKNOWNS_MAX];
};

/* The share of one sample that each unknown filled. */
struct row {
    double shares[UNKNOWNS_MAX];
    int present[UNKNOWNS_MAX]; /* the unknowns that have a share */
    size_t count;
    double busy;
};

static int name_compare_time(const void *left, const void *right)
{
    const struct kernel_name *a = *(struct kernel_name *const *)left,
                             *b = *(struct kernel_name *const *)right;
    return ORDER(b->time_s, a->time_s) ?: ORDER(a, b);
}

static void name_classify(struct kernel_name *name, const struct attribution *attribution,
                          const struct kernel *kernel)
{
    const struct kernel_class *known = &attribution->classes[kernel->name];
    name->speed =
        kernel_matrix_speed(texts_get(&attribution->run->names, kernel->name), attribution->gpu)
            .reached;
    name->is_product = known->avoids_matrix_units;
    name->is_plain = kernel->is_copy || name->is_product || known->category == KERNEL_ELEMENTWISE ||
                     known->category == KERNEL_REDUCTION;
}

static void attribution_choose_gpu(struct attribution *attribution, int gpu)
{
    const struct run *run = attribution->run;
    attribution->gpu = &run->gpus.items[gpu];
    ARRAY_FOREACH(kernel, &attribution->kernels)
        attribution->names[(*kernel)->name] = (struct kernel_name){0};
    attribution->kernels.count = attribution->named.count = 0;

    budget_spend(&attribution->budget, run->work.kernels.count);
    ARRAY_FOREACH(kernel, &run->work.kernels) {
        struct kernel_name *name = &attribution->names[kernel->name];
        if (run->work.devices.items[kernel->device].gpu != gpu || kernel->end <= kernel->start)
            continue;
        if (name->count++ == 0) {
            name_classify(name, attribution, kernel);
            ARRAY_PUSH(&attribution->named, name);
        }
        name->time_s += seconds(kernel->end - kernel->start);
        name->unknown = UNKNOWN_MINOR;
        ARRAY_PUSH(&attribution->kernels, kernel);
    }

    ARRAY_SORT(&attribution->named, name_compare_time);
    attribution->named.count = MIN(attribution->named.count, UNKNOWNS_MAX - UNKNOWN_FIRST_NAMED);
    for (size_t i = 0; i < attribution->named.count; i++)
        attribution->named.items[i]->unknown = UNKNOWN_FIRST_NAMED + (int)i;
}

/* Finds the parts of each sample. False once the budget is used up. */
static bool attribution_cut(struct attribution *attribution)
{
    CLEANUP(array_cleanup) ARRAY_OF(const struct kernel *) running = {0};
    size_t next = 0;
    attribution->parts.count = attribution->firsts.count = 0;
    attribution->highest = 0;
    ARRAY_FOREACH(sample, attribution->samples) {
        for (; next < attribution->kernels.count &&
               attribution->kernels.items[next]->start < sample->end;
             next++)
            ARRAY_PUSH(&running, attribution->kernels.items[next]);
        ARRAY_KEEP(kernel, &running, (*kernel)->end > sample->start);
        if (!budget_spend(&attribution->budget, STEPS_PER_ROW * running.count) ||
            !budget_hold(&attribution->budget,
                         attribution->parts.count * sizeof(struct sample_part)))
            return false;

        ARRAY_PUSH(&attribution->firsts, attribution->parts.count);
        ARRAY_FOREACH(kernel, &running) {
            int64_t length =
                MIN((*kernel)->end, sample->end) - MAX((*kernel)->start, sample->start);
            if (length > 0)
                ARRAY_PUSH(&attribution->parts,
                           (struct sample_part){
                               *kernel, (double)length / (double)(sample->end - sample->start)});
        }
        attribution->highest = fmax(attribution->highest, sample->value);
    }
    ARRAY_PUSH(&attribution->firsts, attribution->parts.count);
    return true;
}

static void row_add(struct row *row, int unknown, double share)
{
    if (row->shares[unknown] == 0)
        row->present[row->count++] = unknown;
    row->shares[unknown] += share;
}

/* Replaces what `row` held. Time in which kernels were not collected is not idle, and is left out.
 */
static void row_read(struct row *row, const struct attribution *attribution, size_t index)
{
    const struct traced_work *work = &attribution->run->work;
    while (row->count > 0)
        row->shares[row->present[--row->count]] = 0;
    row->busy = 0;
    for (size_t i = attribution->firsts.items[index]; i < attribution->firsts.items[index + 1];
         i++) {
        const struct sample_part *part = &attribution->parts.items[i];
        row_add(row, attribution->names[part->kernel->name].unknown, part->share);
        row->busy += part->share;
    }
    if (row->busy < 1 &&
        (!work->is_partial ||
         windows_hold(&work->traced_time, attribution->samples->items[index].start)))
        row_add(row, UNKNOWN_IDLE, 1 - row->busy);
}

static double row_expect(const struct row *row, const double *rates)
{
    double expected = 0;
    for (size_t i = 0; i < row->count; i++)
        expected += row->shares[row->present[i]] * rates[row->present[i]];
    return expected;
}

/* An error is twice the standard error, from the scatter of the samples that the name is in, and
 * what its neighbours may leak into it. With too few samples it is infinite. */
static void attribution_find_errors(struct attribution *attribution, const double *variances)
{
    struct {
        double squares, weight, others, length_s;
        size_t samples;
    } sums[UNKNOWNS_MAX] = {0};
    struct row row = {0};
    for (size_t index = 0; index < attribution->samples->count; index++) {
        const struct counter_sample *sample = &attribution->samples->items[index];
        row_read(&row, attribution, index);
        double miss = fmax(fabs(sample->value - row_expect(&row, attribution->rates)),
                           SCATTER_MIN * sample->value);
        for (size_t i = 0; row.busy > 0 && i < row.count; i++) {
            double share = row.shares[row.present[i]];
            __auto_type sum = &sums[row.present[i]];
            sum->squares += share * miss * miss;
            sum->weight += share;
            sum->others += share * (1 - share / row.busy);
            sum->length_s += share * seconds(sample->end - sample->start);
            sum->samples++;
        }
    }

    attribution->errors[UNKNOWN_MINOR] = INFINITY;
    ARRAY_FOREACH(slot, &attribution->named) {
        const struct kernel_name *name = *slot;
        const __auto_type sum = &sums[name->unknown];
        double scatter = sqrt(sum->squares / sum->weight);
        double shortness = sum->length_s / sum->weight / (name->time_s / (double)name->count);
        double others = sum->others / sum->weight;
        double error =
            fmax(scatter * (2 * sqrt(variances[name->unknown]) + LEAK_SHARE * shortness * others),
                 SHIFT_SHARE * attribution->rates[name->unknown] * others);
        attribution->errors[name->unknown] = sum->samples < FIT_SAMPLES_MIN ? INFINITY : error;
    }
}

static void attribution_fit(struct attribution *attribution)
{
    size_t count = UNKNOWN_FIRST_NAMED + attribution->named.count;
    AUTO_FREE double *gram = calloc(count * count, sizeof(*gram));
    double right[UNKNOWNS_MAX] = {0}, variances[UNKNOWNS_MAX];
    struct row row = {0};
    for (size_t index = 0; index < attribution->samples->count; index++) {
        row_read(&row, attribution, index);
        for (size_t i = 0; i < row.count; i++) {
            size_t unknown = (size_t)row.present[i];
            double share = row.shares[unknown];
            right[unknown] += share * attribution->samples->items[index].value;
            for (size_t j = 0; j < row.count; j++)
                gram[unknown * count + (size_t)row.present[j]] +=
                    share * row.shares[row.present[j]];
        }
    }
    nnls_solve(count, gram, right, attribution->rates);
    least_squares_variances(count, gram, variances);
    attribution_find_errors(attribution, variances);

    bool of_flops = attribution->counter == COUNTER_MATRIX_FLOPS;
    bool of_matrix_units = of_flops || attribution->counter == COUNTER_MATRIX_ACTIVE;
    double notable = MATRIX_STRAY_MAX * (of_flops ? attribution->matrix_peak : 1);
    ARRAY_FOREACH(slot, &attribution->named) {
        struct kernel_name *name = *slot;
        name->is_stray =
            of_matrix_units && name->is_plain && !(attribution->rates[name->unknown] >= notable);
        if (name->is_stray)
            attribution->rates[name->unknown] = attribution->errors[name->unknown] = 0;
    }
    for (size_t unknown = UNKNOWN_MINOR; unknown < count; unknown++)
        attribution->rates[unknown] += RATE_MIN * attribution->highest;
}

/* A kernel counts once for a range's name, even if several ranges of that name are around it. */
static void attribution_book(struct attribution *attribution, size_t place,
                             const struct usage *more)
{
    struct name_sums *sums = &attribution->sums[place];
    attribution->budget.steps--;
    if (sums->visit == attribution->visits)
        return;
    if (sums->sample.seconds == 0)
        ARRAY_PUSH(&attribution->touched, sums);
    sums->visit = attribution->visits;
    sums->sample.seconds += more->seconds;
    sums->sample.value += more->value;
    sums->sample.error += more->error;
    sums->sample.inexact += more->inexact;
}

/* `scale` is the sample's value over what the fit expects of it. */
static void attribution_book_part(struct attribution *attribution, const struct sample_part *part,
                                  double length_s, double scale)
{
    const struct traced_work *work = &attribution->run->work;
    const struct kernel_name *name = &attribution->names[part->kernel->name];
    struct usage usage = {.seconds = part->share * length_s};
    usage.value = usage.seconds * attribution->rates[name->unknown] * (name->is_stray ? 0 : scale);
    usage.error = usage.seconds * attribution->errors[name->unknown];

    bool exact = vendor_counts_flops(attribution->gpu->vendor);
    if (!exact && attribution->counter == COUNTER_MATRIX_FLOPS) {
        usage.value *= name->speed ?: 1;
        usage.error *= name->speed ?: 1;
        usage.inexact = name->speed ? 0 : usage.value;
    } else if (!exact && !name->is_product) {
        usage.inexact = usage.value;
    }

    attribution->visits++;
    attribution_book(attribution, 2 * (size_t)part->kernel->name, &usage);
    for (const struct scope *scope = work_scope(work, part->kernel->scope); scope;
         scope = work_scope(work, scope->outer))
        attribution_book(attribution, 2 * (size_t)scope->name + 1, &usage);
}

static void attribution_divide(struct attribution *attribution)
{
    struct row row = {0};
    for (size_t index = 0; index < attribution->samples->count; index++) {
        const struct counter_sample *sample = &attribution->samples->items[index];
        row_read(&row, attribution, index);
        double length_s = seconds(sample->end - sample->start);
        double expected = row_expect(&row, attribution->rates);
        for (size_t i = attribution->firsts.items[index];
             i < attribution->firsts.items[index + 1] && attribution->budget.steps >= 0; i++)
            if (!attribution->parts.items[i].kernel->is_copy)
                attribution_book_part(attribution, &attribution->parts.items[i], length_s,
                                      expected > 0 ? sample->value / expected : 0);

        /* Whatever the fit's errors, none exceeds the sample, and what fills it has all of it. */
        ARRAY_FOREACH(touched, &attribution->touched) {
            struct usage *usage = &(*touched)->usage.of[attribution->counter];
            const struct usage *more = &(*touched)->sample;
            double weight = fmin(more->seconds, length_s);
            double own = more->seconds / length_s / fmax(row.busy, 1);
            usage->seconds += weight;
            usage->samples++;
            usage->value += more->value;
            usage->error +=
                fmin(more->error, fmax(sample->value * length_s, more->value)) * fmax(1 - own, 0);
            usage->blended += weight * sample->value;
            usage->own += weight * own;
            usage->inexact += more->inexact;
            usage->shared += gpu_has_tenants(attribution->gpu, sample->end) ? weight : 0;
            (*touched)->sample = (struct usage){0};
        }
        attribution->touched.count = 0;
    }
}

static void usages_add(struct usages *usages, const char *name, const struct named_usage *more)
{
    for (int counter = 0; counter < SERIES_COUNT; counter++) {
        const struct usage *added = &more->of[counter];
        if (added->seconds == 0)
            continue;
        size_t place = (size_t)texts_add(&usages->names, name);
        ARRAY_EXTEND(&usages->all, place + 1);
        struct usage *usage = &usages->all.items[place].of[counter];
        usage->seconds += added->seconds;
        usage->samples += added->samples;
        usage->value += added->value;
        usage->error += added->error;
        usage->blended += added->blended;
        usage->own += added->own;
        usage->inexact += added->inexact;
        usage->shared += added->shared;
    }
}

static void attribution_deinit(struct attribution *attribution)
{
    free(attribution->names);
    free(attribution->sums);
    ARRAY_FREE(&attribution->touched);
    ARRAY_FREE(&attribution->kernels);
    ARRAY_FREE(&attribution->named);
    ARRAY_FREE(&attribution->parts);
    ARRAY_FREE(&attribution->firsts);
}

int usages_add_run(struct usages *kernels, struct usages *ranges, const struct run *run,
                   const struct kernel_class *classes, const run_counters *counters)
{
    if (counters->count == 0 || run->work.kernels.count == 0)
        return 0;
    size_t name_count = run->names.all.count;
    CLEANUP(attribution_deinit)
    struct attribution attribution = {.run = run,
                                      .classes = classes,
                                      .budget = budget_for(run->size),
                                      .names = calloc(name_count + 1, sizeof(struct kernel_name)),
                                      .sums = calloc(2 * name_count + 1, sizeof(struct name_sums))};

    for (size_t gpu = 0; gpu < counters->count && attribution.budget.steps >= 0; gpu++) {
        attribution_choose_gpu(&attribution, (int)gpu);
        attribution.matrix_peak = counters_peak(&counters->items[gpu], COUNTER_MATRIX_ACTIVE);
        for (int counter = 0; counter < SERIES_COUNT && attribution.kernels.count > 0; counter++) {
            attribution.counter = counter;
            attribution.samples = &counters->items[gpu].of[counter];
            if (attribution.samples->count > 0 && attribution_cut(&attribution)) {
                attribution_fit(&attribution);
                attribution_divide(&attribution);
            }
        }
    }
    if (attribution.budget.steps < 0)
        return -EFBIG;

    for (size_t name = 0; name < name_count; name++) {
        usages_add(kernels, texts_get(&run->names, name), &attribution.sums[2 * name].usage);
        usages_add(ranges, texts_get(&run->names, name), &attribution.sums[2 * name + 1].usage);
    }
    return 0;
}

void usages_deinit(struct usages *usages)
{
    texts_deinit(&usages->names);
    ARRAY_FREE(&usages->all);
}
