#include "daemon/sampler/counters/rows.h"

#include <math.h>

/* A longer window would pass off the mean of a long time as that of one interval. */
#define WINDOW_INTERVALS_MAX 8

/* Each absence makes a gap, and a ratio can lose its value in every other window. */
#define ABSENCE_SPACING_NS (500 * NS_PER_MS)

#define UNUSABLE "the GPU's driver gives no usable value just now, as for a ratio of two zeros"
#define UNEXPLAINED "the GPU's driver left these samples out"

void rows_open(struct rows *rows, struct outbox *outbox, const struct plan *plan,
               const struct stream_order *order)
{
    *rows = (struct rows){.outbox = outbox, .plan = plan, .order = order};
    rows->columns = calloc(plan->columns.count + 1, sizeof(*rows->columns));
    if (!rows->columns)
        outbox_fail(outbox, -ENOMEM);
    for (size_t i = 0; rows->columns && i < plan->columns.count; i++)
        outbox_describe(outbox, &rows->columns[i].buffered,
                        plan_describe(plan, &plan->columns.items[i], order));
}

void rows_close(struct rows *rows)
{
    for (size_t i = 0; rows->columns && i < rows->plan->columns.count; i++) {
        struct series_record record =
            plan_describe(rows->plan, &rows->plan->columns.items[i], rows->order);
        record.until = clock_now();
        outbox_describe(rows->outbox, &rows->columns[i].buffered, record);
    }
    free(rows->columns);
    *rows = (struct rows){0};
}

void rows_expect_loss(struct rows *rows, const char *reason)
{
    rows->loss = reason;
}

static double column_value(const struct column *column, const struct plan *plan,
                           const double *values, int64_t window_ns)
{
    double total = 0;
    for (size_t tile = column->first_tile; tile < column->first_tile + column->tile_count; tile++) {
        const double *own = values + tile * plan->inputs.count;
        double value = 0;
        for (size_t i = 0; i < column->term_count; i++) {
            double term = own[column->terms[i]] * (column->weights[i] ?: 1);
            if (column->largest)
                value = term > value || isnan(term) ? term : value;
            else if (column->product && i + 1 == column->term_count)
                value *= term;
            else
                value += term;
        }
        total += value;
    }
    total *= column->rate ? (double)NS_PER_S / (double)window_ns : 1 / (double)column->tile_count;

    /* Units that are read a moment apart can pass their peak by a little. */
    total *= column->factor;
    return column->share && total > 1 ? (total < 2 ? 1 : NAN) : total;
}

static void rows_note_start(struct rows *rows, int64_t start)
{
    const struct stream_order *order = rows->order;
    if (!rows->until) {
        outbox_post(rows->outbox, &stream_status_schema,
                    &(struct stream_status){order->gpu, order->number, .since = start});
    } else if (start - rows->until > rows->plan->interval_ns / 2) {
        outbox_post(rows->outbox, &gap_schema,
                    &(struct gap_record){rows->until, start, order->gpu, GAP_OF_COUNTERS,
                                         rows->loss ?: UNEXPLAINED});
        rows->loss = NULL;
    }
}

static void rows_note_absence(struct rows *rows, size_t column, int64_t time)
{
    struct column_state *sent = &rows->columns[column];
    if (sent->absent || time < sent->absent_at + ABSENCE_SPACING_NS)
        return;

    struct series_record record =
        plan_describe(rows->plan, &rows->plan->columns.items[column], rows->order);
    record.reason = UNUSABLE;
    outbox_describe(rows->outbox, &sent->buffered, record);
    sent->absent = true;
    sent->absent_at = time;
}

void rows_add(struct rows *rows, int64_t start, int64_t end, const double *values)
{
    const struct plan *plan = rows->plan;
    int64_t time = (end + NS_PER_US / 2) / NS_PER_US * NS_PER_US;

    /* A step of a clock that the vendor uses can put a window in the past or the future. */
    if (!rows->columns || end <= start || end - start > WINDOW_INTERVALS_MAX * plan->interval_ns ||
        time <= rows->until || time > clock_now() + NS_PER_S)
        return;

    rows_note_start(rows, start);
    rows->until = time;
    for (size_t i = 0; i < plan->columns.count; i++) {
        const struct column *column = &plan->columns.items[i];
        if (reason_get(&column->absence))
            continue;
        double stored =
            column_value(column, plan, values, end - start) * samples_scale(column->decimals);
        if (fabs(stored) < SAMPLE_VALUE_MAX) {
            outbox_add(rows->outbox, rows->columns[i].buffered,
                       (struct sample){time, llround(stored)});
            rows->columns[i].absent = false;
        } else {
            rows_note_absence(rows, i, time);
        }
    }
}
