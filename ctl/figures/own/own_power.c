#include "ctl/figures/own/own_power.h"

void own_power_add(struct own_power *power, size_t number, int64_t start, struct power_piece piece)
{
    ARRAY_EXTEND(&power->gpus, number + 1);
    struct gpu_pieces *gpu = &power->gpus.items[number];
    if (gpu->pieces.count == 0)
        gpu->start = start;
    else if (start > gpu->pieces.items[gpu->pieces.count - 1].end)
        ARRAY_PUSH(&gpu->pieces, (struct power_piece){.end = start});
    ARRAY_PUSH(&gpu->pieces, piece);
    power->piece_count++;
}

static int64_t pieces_last_start(const struct gpu_pieces *gpu)
{
    return gpu->pieces.count > 1 ? gpu->pieces.items[gpu->pieces.count - 2].end : gpu->start;
}

void own_power_find_rate(struct own_power *power)
{
    power->rate_from = -TIME_NEVER;
    power->rate = (struct own_sums){0};
    power->edge_joules = 0;
    ARRAY_FOREACH(gpu, &power->gpus) {
        while (gpu->pieces.count > 0 && pieces_last_start(gpu) >= power->time)
            gpu->pieces.count--;
        if (gpu->pieces.count == 0)
            continue;
        const struct power_piece *piece = &gpu->pieces.items[gpu->pieces.count - 1];
        bool begun = piece->end >= power->time;
        power->rate_from = MAX(power->rate_from, begun ? pieces_last_start(gpu) : piece->end);
        if (!begun)
            continue;
        power->rate.own += piece->watts;
        power->rate.error += piece->error_watts;
        power->rate.variance += piece->variance_rate;
        power->rate.movable += piece->movable_watts;
        power->edge_joules += piece->edge_joules;
    }
}

struct window own_power_begin(struct own_power *power)
{
    struct window span = {TIME_NEVER, -TIME_NEVER, 0};
    ARRAY_FOREACH(gpu, &power->gpus) {
        if (gpu->pieces.count == 0)
            continue;
        span.start = MIN(span.start, gpu->start);
        span.end = MAX(span.end, gpu->pieces.items[gpu->pieces.count - 1].end);
    }
    power->time = span.end;
    own_power_find_rate(power);
    return span;
}

void own_power_clear(struct own_power *power)
{
    ARRAY_FOREACH(gpu, &power->gpus)
        gpu->pieces.count = 0;
    power->piece_count = 0;
}

void own_power_deinit(struct own_power *power)
{
    ARRAY_FOREACH(gpu, &power->gpus)
        ARRAY_FREE(&gpu->pieces);
    ARRAY_FREE(&power->gpus);
}
