/* Books one GPU's energy, a piece of time after another, to recording time and to the range names
 * that are open. Every figure is a difference of one running sum that never falls, so adjacent
 * ranges add up to their parent, and none is negative. */
#pragma once

#include "ctl/reel/edges.h"

#define ERROR_NOTABLE_SHARE 0.05

/* Energy over some time. Accounts of different GPUs and runs add up. A zeroed one is empty. */
struct energy_account {
    double joules, error;
    double disputed;             /* the part of `error` that is there because sensors disagree */
    double queued;               /* and the part that is there for work in the GPU's queue */
    double covered_s, missing_s; /* GPU time with and without a figure */
    double sharp_s;              /* covered by a characterised sensor */
};

static inline void account_add(struct energy_account *account, const struct energy_account *more)
{
    account->joules += more->joules;
    account->error += more->error;
    account->disputed += more->disputed;
    account->queued += more->queued;
    account->covered_s += more->covered_s;
    account->missing_s += more->missing_s;
    account->sharp_s += more->sharp_s;
}

/* Whether that part of the account's error is worth explaining: it is not small, and
 * sampling alone is not what leaves the account unresolved. */
static inline bool account_is_widened_by(const struct energy_account *account, double part)
{
    return part > ERROR_NOTABLE_SHARE * account->joules &&
           (part > account->error / 2 || account->error - part <= account->joules / 2);
}

#define QUEUED_NOTE                                                                                \
    "work may run after the range that launched it; to resolve that, trace kernels, as with "      \
    "--trace cuda"

/* Why the error is wider than sampling makes it, or NULL; a literal. */
static inline const char *account_note(const struct energy_account *account)
{
    if (account_is_widened_by(account, account->disputed))
        return "the GPU's sensors disagree";
    if (account_is_widened_by(account, account->queued))
        return QUEUED_NOTE;
    return NULL;
}

/* A walk forward through the instants at which the load may be expected to change: the edges of
 * ranges and of recording time. A copy can go on without moving the original. */
struct walk {
    const edge_array *edges;
    const windows *recorded;
    size_t passed;  /* how many edges */
    size_t turns;   /* starts and ends of recording time that it has passed */
    int64_t next;   /* the instant ahead, or TIME_NEVER */
    uint64_t phase; /* the same whenever the same names are open, in the same state */
};

static inline bool walk_is_recording(const struct walk *walk)
{
    return walk->turns % 2;
}

static inline int64_t walk_next_turn(const struct walk *walk)
{
    if (walk->turns / 2 == walk->recorded->count)
        return TIME_NEVER;
    const struct window *window = &walk->recorded->items[walk->turns / 2];
    return walk_is_recording(walk) ? window->end : window->start;
}

static inline void walk_look_ahead(struct walk *walk)
{
    int64_t edge = edges_at(walk->edges, walk->passed).time, turn = walk_next_turn(walk);
    walk->next = MIN(edge, turn);
}

static inline struct walk walk_start(const edge_array *edges, const windows *recorded)
{
    struct walk walk = {.edges = edges, .recorded = recorded};
    walk_look_ahead(&walk);
    return walk;
}

/* Passes all that happens at `next`. */
static inline void walk_step(struct walk *walk)
{
    for (; walk->next != TIME_NEVER; walk->passed++) {
        struct edge edge = edges_at(walk->edges, walk->passed);
        if (edge.time != walk->next)
            break;
        uint64_t scattered = (edge.name + UINT64_C(1)) * UINT64_C(0x9e3779b97f4a7c15);
        walk->phase ^= (scattered ^ scattered >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
    }
    if (walk_next_turn(walk) == walk->next) {
        walk->turns++;
        walk->phase ^= 1;
    }
    walk_look_ahead(walk);
}

/* The energy of a piece of time, or the sum of all pieces so far. */
struct ledger_entry {
    double joules;
    double slack;    /* the most that `joules` can be off, if the piece is taken alone */
    double bias;     /* an error that remains however many pieces are taken together */
    double variance; /* of an error that is independent from piece to piece */
    double disputed; /* an error on top of all those, from the segments' `error_watts` */
    int64_t covered, missing, sharp;
};

/* How well the running sum is known at an edge. */
struct edge_error {
    double joules;
    double blur_s; /* a range shorter than its two edges' blur is not seen at all */
};

/* Is told the energy of each piece of recording time, in order. */
struct ledger_listener {
    void (*take)(struct ledger_listener *listener, int64_t start, int64_t end, double joules);
};

/* The sums of some GPUs, as they would be if recording ended at one time. Ledgers add the energy.
 */
struct running_total {
    double joules, covered_s, missing_s;
    double bias_j, variance; /* as in struct ledger_entry; `bias_j` includes what is disputed */
    double edge_j;           /* no sum: the error of a stretch that begins or ends just here */

    double recorded_s;
    double busy_s, busy_known_s; /* the integral of `busy`, and the time that it is over */
};

/* Evenly spaced times at which ledgers note their sums. */
struct ledger_probes {
    int64_t first, step;
    size_t count;
    struct running_total *items;
};

static inline int64_t ledger_probe_time(const struct ledger_probes *probes, size_t index)
{
    return probes && index < probes->count ? probes->first + (int64_t)index * probes->step
                                           : TIME_NEVER;
}

struct ledger {
    struct walk walk;
    int64_t time; /* booked up to here */
    struct ledger_entry sum;
    struct ledger_name *names;        /* by name; NULL in a copy that books only the sum */
    struct energy_account *accounts;  /* by name; borrowed */
    struct ledger_listener *listener; /* borrowed; may be NULL */
    struct ledger_probes *probes;     /* likewise */
    size_t probed;                    /* how many of the probes it has filled */
    double turn_joules;               /* the error at the latest pause or resume */
};

void ledger_init(struct ledger *ledger, const struct run *run, const edge_array *edges,
                 struct energy_account *accounts);
void ledger_deinit(struct ledger *ledger);

/* Books the time up to `end`, which is not past `walk.next`, unless it is paused. */
static inline void ledger_book(struct ledger *ledger, int64_t end, const struct ledger_entry *entry)
{
    int64_t start = ledger->time;
    ledger->time = end;
    if (!walk_is_recording(&ledger->walk))
        return;
    if (ledger->listener && entry->covered > 0 && end > start)
        ledger->listener->take(ledger->listener, start, end, entry->joules);
    ledger->sum.joules += entry->joules;
    ledger->sum.slack += entry->slack;
    ledger->sum.bias += entry->bias;
    ledger->sum.variance += entry->variance;
    ledger->sum.disputed += entry->disputed;
    ledger->sum.covered += entry->covered;
    ledger->sum.missing += entry->missing;
    ledger->sum.sharp += entry->sharp;
}

/* Passes the edges at `walk.next`, which time has been booked up to. */
void ledger_cross(struct ledger *ledger, struct edge_error edge_error);

/* Moves on to just before any edges at `end`, with no energy. */
void ledger_skip(struct ledger *ledger, int64_t end, bool missing);

/* Adds a sum to the ledger's next probe. */
void ledger_fill_probe(struct ledger *ledger, const struct ledger_entry *sum, double edge_joules);

/* Of all recording time so far. */
struct energy_account ledger_total(const struct ledger *ledger);
