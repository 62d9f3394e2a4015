#include "ctl/energy/ledger.h"

#include <math.h>

/* Spans of one name that follow each other closely. They are known as well as the whole stretch is,
 * but for the time between them: only its two outer edges count. */
struct chain {
    double error; /* of earlier spans, its first edge, and the time between its spans */
    double blur_s;

    /* The ledger's sums at its start. */
    double bias, variance;
    int64_t covered;
};

struct opening {
    struct entry sum; /* at the name's latest edge */
    double error;     /* of its spans so far */
    struct chain chain;
    bool used;
};

int ledger_init(struct ledger *ledger, const struct run *run, const edge_array *edges,
                struct energy_account *accounts)
{
    size_t names = edges->count > 0 ? run->names.all.count : 1;
    *ledger = (struct ledger){.walk = walk_start(edges, &run->recording),
                              .time = -2 * TIME_LIMIT,
                              .openings = calloc(names, sizeof(*ledger->openings)),
                              .accounts = accounts};
    return ledger->openings ? 0 : -ENOMEM;
}

void ledger_deinit(struct ledger *ledger)
{
    free(TAKE(ledger->openings));
}

static double chain_error(const struct chain *chain, const struct entry *now)
{
    return chain->error + (now->bias - chain->bias) + 2 * sqrt(now->variance - chain->variance);
}

static void opening_open(struct opening *opening, const struct entry *now,
                         struct error_bound error_bound)
{
    double between = now->slack - opening->sum.slack, afresh = opening->error + error_bound.joules;
    if (opening->used && chain_error(&opening->chain, now) + between < afresh)
        opening->chain.error += between;
    else
        opening->chain =
            (struct chain){afresh, error_bound.blur_s, now->bias, now->variance, now->covered};
    opening->sum = *now;
    opening->used = true;
}

/* Gives what the span adds to its name's account, where the error may fall. */
static struct energy_account opening_close(struct opening *opening, const struct entry *now,
                                           struct error_bound error_bound)
{
    const struct entry *then = &opening->sum;
    double error = opening->error + (now->slack - then->slack);
    if (seconds(now->covered - opening->chain.covered) >=
        opening->chain.blur_s + error_bound.blur_s)
        error = MIN(error, chain_error(&opening->chain, now) + error_bound.joules);

    double disputed = now->disputed - then->disputed;
    struct energy_account account = {.joules = now->joules - then->joules,
                                     .error = error - opening->error + disputed,
                                     .disputed = disputed,
                                     .covered_s = seconds(now->covered - then->covered),
                                     .missing_s = seconds(now->missing - then->missing),
                                     .sharp_s = seconds(now->sharp - then->sharp)};
    opening->sum = *now;
    opening->error = error;
    return account;
}

void ledger_cross(struct ledger *ledger, struct error_bound error_bound)
{
    struct walk before = ledger->walk;
    walk_step(&ledger->walk);
    struct error_bound closing = walk_is_recording(&before) ? error_bound : (struct error_bound){0};
    struct error_bound opening =
        walk_is_recording(&ledger->walk) ? closing : (struct error_bound){0};
    for (size_t i = before.passed; i < ledger->walk.passed; i++) {
        struct edge edge = before.edges->items[i];
        if (edge.opens) {
            opening_open(&ledger->openings[edge.name], &ledger->sum, opening);
        } else {
            struct energy_account account =
                opening_close(&ledger->openings[edge.name], &ledger->sum, closing);
            account_add(&ledger->accounts[edge.name], &account);
        }
    }

    /* A pause or resume is an edge of every range that is open across it. */
    if (before.turns != ledger->walk.turns)
        ledger->sum.bias += error_bound.joules;
}

void ledger_skip(struct ledger *ledger, int64_t end, bool missing)
{
    while (ledger->time < end) {
        if (ledger->walk.next == ledger->time)
            ledger_cross(ledger, (struct error_bound){0});
        int64_t until = MIN(ledger->walk.next, end);
        ledger_book(ledger, until, &(struct entry){.missing = missing ? until - ledger->time : 0});
    }
}

struct energy_account ledger_total(const struct ledger *ledger)
{
    return opening_close(&(struct opening){0}, &ledger->sum, (struct error_bound){0});
}
