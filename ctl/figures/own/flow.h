/* The session's own energy over some time, on all its GPUs together, read from its end backward. */
#pragma once

#include "ctl/reel/run.h"

/* What passes in a second, or has passed. */
struct flux {
    double own, error, variance;
    double doubt; /* how much may be in or out of a short stretch, as loads are means over longer */
};

struct flow_piece {
    int64_t end;
    double watts;
    float error_watts, variance_rate, doubt_watts;
    float edge_joules; /* how much the loads can misplace across one instant */
};

/* One GPU's pieces, which follow each other from `start`. */
struct flow_lane {
    int64_t start;
    ARRAY_OF(struct flow_piece) pieces;
};

/* A zeroed one is empty. */
struct flow {
    ARRAY_OF(struct flow_lane) lanes; /* by GPU */
    size_t piece_count;

    /* While it is read. */
    int64_t time, turn; /* `rate` holds from `turn` to `time` */
    struct flux rate, passed;
    double edge_joules;
};

/* A GPU's pieces come in order. */
void flow_add(struct flow *flow, size_t gpu, int64_t start, struct flow_piece piece);

/* Gives the time that the flow covers, and begins to read at its end. Reading uses the pieces up.
 */
struct window flow_begin(struct flow *flow);
void flow_turn(struct flow *flow);

static inline void flow_pass(struct flow *flow, int64_t time)
{
    double length_s = seconds(flow->time - time);
    flow->passed.own += flow->rate.own * length_s;
    flow->passed.error += flow->rate.error * length_s;
    flow->passed.variance += flow->rate.variance * length_s;
    flow->passed.doubt += flow->rate.doubt * length_s;
    flow->time = time;
}

/* Reads on to an earlier time. */
static inline void flow_read(struct flow *flow, int64_t time)
{
    while (flow->turn > time) {
        flow_pass(flow, flow->turn);
        flow_turn(flow);
    }
    flow_pass(flow, time);
}

void flow_clear(struct flow *flow);
void flow_deinit(struct flow *flow);
