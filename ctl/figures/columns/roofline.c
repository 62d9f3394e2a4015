/* The columns of the roofline's points and roofs. */
#include "ctl/figures/columns/columns.h"

/* FLOP/s, or a figure that is in proportion to them. */
static struct figure of_flops(const struct roofline_point *point, double value)
{
    struct figure figure = real(value);
    if (isfinite(value) && point->caveat == FLOPS_AT_MOST)
        figure.bound = BOUND_AT_MOST;
    if (isfinite(value) && point->caveat == FLOPS_AT_LEAST)
        figure.bound = BOUND_AT_LEAST;
    return figure;
}

static const char *point_unresolved_by(const struct roofline_point *point)
{
    if (!text_equal(point->bound, BOUND_UNRESOLVED))
        return NULL;
    return !point->on_device ? "no_kernels" : point->has_few_samples ? "few_samples" : "neighbours";
}

void roofline_row(struct figure_row *row, const void *item)
{
    static const char *const caveats[] = {[FLOPS_IF_16_BITS] = "if_16_bits",
                                          [FLOPS_AT_MOST] = "at_most",
                                          [FLOPS_AT_LEAST] = "at_least"};
    const struct roofline_point *point = item;
    double flops = point->flops.value;
    struct figure bytes = real(point->bytes.value);
    bytes.error = point->bytes.error;
    bytes.bound = bytes.error > 0 && !estimate_is_resolved(point->bytes) ? BOUND_BELOW : BOUND_NONE;
    add(row, "name", "", "Roofline", SHOWN, text(point->name));
    add(row, "kind", "", "Kind", STORED | SHOWN, text(point->is_kernel ? "kernel" : "range"));
    add(row, "bound", "", "Bound by", SHOWN, text(point->bound));
    store(row, "name", text(point->name));
    store(row, "basis", text(point->on_device ? "kernels" : "host"));
    add(row, "measured_s", "s", "Time", STORED | SHOWN, real(point->time_s));
    struct figure compute = real(point->compute.value);
    compute.bound = point->compute_is_partial ? BOUND_AT_LEAST : BOUND_NONE;
    add(row, "compute_share", "1", "Compute", STORED | SHOWN, compute);
    store(row, "compute_caveat", text(point->compute_is_partial ? "at_least" : NULL));
    add(row, "memory_share", "1", "Memory", STORED | SHOWN, real(point->memory.value));
    store(row, "own_share", real(point->own));
    store(row, "bound", text(point->bound));
    store(row, "unresolved_by", text(point_unresolved_by(point)));
    store(row, "by_repeats", flag(point->by_repeats));
    struct figure error = real(fmax(point->compute.error, point->memory.error));
    error.bound = isfinite(error.value) ? BOUND_EITHER_WAY : BOUND_NONE;
    add(row, "share_error", "1", "Error", STORED | SHOWN, error);
    add(row, "flops_per_s", "FLOP/s", "Speed", STORED | SHOWN, of_flops(point, flops));
    store(row, "flops_error_per_s", real(point->flops.error));
    store(row, "flops_caveat", text(isfinite(flops) ? caveats[point->caveat] : NULL));
    add(row, "bytes_per_s", "B/s", "Traffic", STORED | SHOWN, bytes);
    store(row, "bytes_error_per_s", real(point->bytes.error));
    add(row, "flops_per_byte", "", "FLOP/B", STORED | SHOWN,
        of_flops(point, estimate_is_resolved(point->bytes) ? flops / bytes.value : NAN));
}

void roof_row(struct figure_row *row, const void *item)
{
    const struct roof *roof = item;
    const char *unit = roof->of_memory ? "B/s" : "FLOP/s";
    add(row, "name", "", "Roof", STORED | IN_TEXT, text(roof->name));
    add(row, "peak", unit, "Peak", STORED | IN_TEXT, real(roof->peak));
    store(row, "unit", text(unit));
    add(row, "model", "", "GPU", STORED | IN_TEXT, text(roof->model));
}
