#include "daemon/sampler/counters/plan.h"

#include "proto/base/text.h"

/* Decimals for a vendor's own counter: rates are large, and levels may be small. */
#define RATE_DECIMALS 0
#define LEVEL_DECIMALS 3

int plan_add_group(struct plan *plan, const struct counter_set *group)
{
    struct counter_set *clone = codec_clone(&counter_set_schema, group);
    if (clone && ARRAY_PUSH(&plan->groups, clone) == 0)
        return 0;
    codec_free(clone);
    return -ENOMEM;
}

/* Gives the counter's place in `inputs`, or an error as `admit` does. */
static int plan_take_input(struct plan *plan, const char *name, const struct vocabulary *vocabulary,
                           struct buffer *why)
{
    ARRAY_FOREACH(known, &plan->inputs)
        if (text_equal(known->name, name))
            return (int)(known - plan->inputs.items);

    struct input input = {0};
    snprintf(input.name, sizeof(input.name), "%s", name);
    int r = vocabulary->admit(vocabulary->context, &input, why) ?: ARRAY_PUSH(&plan->inputs, input);
    return r ?: (int)plan->inputs.count - 1;
}

/* Takes the first of `names` that the GPU admits. Failing that, `why` is about a name that the GPU
 * knows but cannot fit, which tells the user more than an unknown name does. */
static int plan_take_term(struct plan *plan, const char *names, const struct vocabulary *vocabulary,
                          struct buffer *why)
{
    CLEANUP(buffer_deinit) struct buffer cause = {0};
    char name[COUNTER_NAME_SIZE];
    int error = -ENOENT;
    while (text_list_next(&names, name, sizeof(name))) {
        int place = plan_take_input(plan, name, vocabulary, &cause);
        if (place >= 0)
            return place;
        if (place != -ENOENT)
            error = FAIL(why, place, "%s", buffer_text(&cause));
    }
    return error;
}

static int plan_add_column(struct plan *plan, const struct column *column)
{
    ARRAY_FOREACH(known, &plan->columns)
        if (text_equal(known->name, column->name))
            return 0;
    return ARRAY_PUSH(&plan->columns, *column);
}

static int plan_add_counter(struct plan *plan, enum counter counter,
                            const struct vocabulary *vocabulary)
{
    CLEANUP(buffer_deinit) struct buffer why = {0};
    const struct metric_info *info = &counter_catalogue[counter];
    const struct recipe *recipe = &vocabulary->recipes[counter];
    struct column column = {.decimals = info->decimals,
                            .largest = recipe->largest,
                            .product = recipe->product,
                            .share = text_equal(info->unit, "1"),
                            .tile_count = plan->tiles};
    column.rate = !column.share || recipe->of_memory_peak;
    column.factor = column.product ? 0.01 * plan->matrix_flop : column.rate ? 1 : 0.01;
    if (recipe->of_memory_peak)
        column.factor = plan->memory_peak > 0 ? 1 / plan->memory_peak : 0;
    memcpy(column.weights, recipe->weights, sizeof(column.weights));
    snprintf(column.name, sizeof(column.name), "%s", info->name);
    snprintf(column.unit, sizeof(column.unit), "%s", info->unit);

    int place = -ENOENT;
    for (size_t i = 0; column.factor > 0 && i < TERMS_MAX && recipe->terms[i]; i++) {
        if ((place = plan_take_term(plan, recipe->terms[i], vocabulary, &why)) < 0)
            break;
        column.terms[column.term_count++] = (size_t)place;
    }
    if (place == -ENOENT)
        reason_set(&column.absence, recipe->lacking ?: "this GPU does not count it");
    else if (place < 0)
        reason_set(&column.absence, buffer_text(&why));
    return place == -ENOMEM ? place : plan_add_column(plan, &column);
}

/* Only the vendor knows how its counters add up over tiles, so each tile has a column. */
static int plan_add_native(struct plan *plan, const char *name, const struct vocabulary *vocabulary)
{
    CLEANUP(buffer_deinit) struct buffer why = {0};
    struct column column = {.term_count = 1, .factor = 1, .tile_count = 1};
    snprintf(column.name, sizeof(column.name), "%s", name);
    int place = plan_take_input(plan, name, vocabulary, &why);
    if (place < 0) {
        reason_set(&column.absence, buffer_text(&why));
        return place == -ENOMEM ? place : plan_add_column(plan, &column);
    }

    const struct input *input = &plan->inputs.items[place];
    column.terms[0] = (size_t)place;
    column.rate = input->amount;
    column.decimals = column.rate ? RATE_DECIMALS : LEVEL_DECIMALS;
    snprintf(column.unit, sizeof(column.unit), "%s%s", input->unit, column.rate ? "/s" : "");

    int r = 0;
    for (; r == 0 && column.first_tile < plan->tiles; column.first_tile++) {
        if (plan->tiles > 1)
            snprintf(column.name, sizeof(column.name), "%s.tile%u", name,
                     (unsigned)column.first_tile);
        r = plan_add_column(plan, &column);
    }
    return r;
}

/* The names that an item of a set stands for. */
static const char *plan_expand(const struct plan *plan, const char *item)
{
    for (size_t i = 0; i < COUNTER_SET_COUNT; i++)
        if (text_equal(counter_sets[i].name, item))
            return counter_sets[i].counters;
    ARRAY_FOREACH(group, &plan->groups)
        if (text_equal((*group)->name, item))
            return (*group)->counters ?: "";
    return item;
}

/* Adds either the catalogue's counters in the set, or the vendor's own. */
static int plan_add_set(struct plan *plan, const char *set, bool native,
                        const struct vocabulary *vocabulary)
{
    char item[COUNTER_NAME_SIZE], name[COUNTER_NAME_SIZE];
    int r = 0;
    while (r == 0 && text_list_next(&set, item, sizeof(item))) {
        const char *names = plan_expand(plan, item);
        while (r == 0 && text_list_next(&names, name, sizeof(name))) {
            int counter = counter_find(name);
            if (native == (counter < 0))
                r = native ? plan_add_native(plan, name, vocabulary)
                           : plan_add_counter(plan, counter, vocabulary);
        }
    }
    return r;
}

int plan_fill(struct plan *plan, const char *set, const struct vocabulary *vocabulary,
              struct buffer *why)
{
    plan->tiles = MAX(plan->tiles, 1);
    if (plan_add_set(plan, set, false, vocabulary) < 0 ||
        plan_add_set(plan, set, true, vocabulary) < 0)
        return FAIL(why, -ENOMEM, REASON_NO_MEMORY);

    ARRAY_FOREACH(column, &plan->columns)
        if (!reason_get(&column->absence))
            return 0;
    return FAIL(why, -ENODATA, "this GPU can count nothing of '%s'", set);
}

struct series_record plan_describe(const struct plan *plan, const struct column *column,
                                   const struct stream_order *order)
{
    return (struct series_record){
        .gpu = order->gpu,
        .metric = column->name,
        .unit = column->unit,
        .source = reason_get(&plan->source),
        .reason = reason_get(&column->absence),
        .kind = SERIES_LEVEL,
        .decimals = column->decimals,
        .interval_ns = plan->interval_ns,
        .period_ns = plan->interval_ns,
        .window_ns = plan->interval_ns,
        .buffered = true,
        .counter_set = order->set,
    };
}

void plan_deinit(struct plan *plan)
{
    ARRAY_FOREACH(group, &plan->groups)
        codec_free(*group);
    ARRAY_FREE(&plan->groups);
    ARRAY_FREE(&plan->inputs);
    ARRAY_FREE(&plan->columns);
    *plan = (struct plan){0};
}
