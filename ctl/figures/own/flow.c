#include "ctl/figures/own/flow.h"

void flow_add(struct flow *flow, size_t gpu, int64_t start, struct flow_piece piece)
{
    ARRAY_EXTEND(&flow->lanes, gpu + 1);
    struct flow_lane *lane = &flow->lanes.items[gpu];
    if (lane->pieces.count == 0)
        lane->start = start;
    else if (start > lane->pieces.items[lane->pieces.count - 1].end)
        ARRAY_PUSH(&lane->pieces, (struct flow_piece){.end = start});
    ARRAY_PUSH(&lane->pieces, piece);
    flow->piece_count++;
}

static int64_t lane_last_start(const struct flow_lane *lane)
{
    return lane->pieces.count > 1 ? lane->pieces.items[lane->pieces.count - 2].end : lane->start;
}

/* Finds the rate just before `time`, and how far back it holds. */
void flow_turn(struct flow *flow)
{
    flow->turn = -TIME_NEVER;
    flow->rate = (struct flux){0};
    flow->edge_joules = 0;
    ARRAY_FOREACH(lane, &flow->lanes) {
        while (lane->pieces.count > 0 && lane_last_start(lane) >= flow->time)
            lane->pieces.count--;
        if (lane->pieces.count == 0)
            continue;
        const struct flow_piece *piece = &lane->pieces.items[lane->pieces.count - 1];
        bool begun = piece->end >= flow->time;
        flow->turn = MAX(flow->turn, begun ? lane_last_start(lane) : piece->end);
        if (!begun)
            continue;
        flow->rate.own += piece->watts;
        flow->rate.error += piece->error_watts;
        flow->rate.variance += piece->variance_rate;
        flow->rate.doubt += piece->doubt_watts;
        flow->edge_joules += piece->edge_joules;
    }
}

struct window flow_begin(struct flow *flow)
{
    struct window span = {TIME_NEVER, -TIME_NEVER, 0};
    ARRAY_FOREACH(lane, &flow->lanes) {
        if (lane->pieces.count == 0)
            continue;
        span.start = MIN(span.start, lane->start);
        span.end = MAX(span.end, lane->pieces.items[lane->pieces.count - 1].end);
    }
    flow->time = span.end;
    flow_turn(flow);
    return span;
}

void flow_clear(struct flow *flow)
{
    ARRAY_FOREACH(lane, &flow->lanes)
        lane->pieces.count = 0;
    flow->piece_count = 0;
}

void flow_deinit(struct flow *flow)
{
    ARRAY_FOREACH(lane, &flow->lanes)
        ARRAY_FREE(&lane->pieces);
    ARRAY_FREE(&flow->lanes);
}
