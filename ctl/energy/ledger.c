#include "ctl/energy/ledger.h"

#include <math.h>

/* A span is the time from a name's opening to its closing. These are spans of one name that follow
 * each other closely. Their error is that of the two outer edges, plus all that the time between
 * the spans may hold. */
struct span_group {
    double error; /* of earlier spans, its first edge, and the time between its spans */
    double blur_s;

    /* The ledger's sums at its start. */
    double bias, variance;
    int64_t covered;
};

struct ledger_name {
    struct ledger_entry sum; /* at the name's latest edge */
    double error;            /* of its spans so far */
    struct span_group span_group;
    bool used;
};

void ledger_init(struct ledger *ledger, const struct run *run, const edge_array *edges,
                 struct energy_account *accounts)
{
    *ledger = (struct ledger){.walk = walk_start(edges, &run->recording),
                              .time = -2 * TIME_LIMIT,
                              .names = calloc(edges->name_count + 1, sizeof(*ledger->names)),
                              .accounts = accounts};
}

void ledger_deinit(struct ledger *ledger)
{
    free(TAKE(ledger->names));
}

static double span_group_error(const struct span_group *span_group, const struct ledger_entry *now)
{
    return span_group->error + (now->bias - span_group->bias) +
           2 * sqrt(now->variance - span_group->variance);
}

static void name_open(struct ledger_name *name, const struct ledger_entry *now,
                      struct edge_error edge_error)
{
    double between = now->slack - name->sum.slack, afresh = name->error + edge_error.joules;
    if (name->used && span_group_error(&name->span_group, now) + between < afresh)
        name->span_group.error += between;
    else
        name->span_group =
            (struct span_group){afresh, edge_error.blur_s, now->bias, now->variance, now->covered};
    name->sum = *now;
    name->used = true;
}

/* Gives what the span adds to its name's account. The added error may be negative. */
static struct energy_account name_close(struct ledger_name *name, const struct ledger_entry *now,
                                        struct edge_error edge_error)
{
    const struct ledger_entry *then = &name->sum;
    double error = name->error + (now->slack - then->slack);
    if (seconds(now->covered - name->span_group.covered) >=
        name->span_group.blur_s + edge_error.blur_s)
        error = MIN(error, span_group_error(&name->span_group, now) + edge_error.joules);

    double disputed = now->disputed - then->disputed;
    struct energy_account account = {.joules = now->joules - then->joules,
                                     .error = error - name->error + disputed,
                                     .disputed = disputed,
                                     .covered_s = seconds(now->covered - then->covered),
                                     .missing_s = seconds(now->missing - then->missing),
                                     .sharp_s = seconds(now->sharp - then->sharp)};
    name->sum = *now;
    name->error = error;
    return account;
}

void ledger_cross(struct ledger *ledger, struct edge_error edge_error)
{
    struct walk before = ledger->walk;
    walk_step(&ledger->walk);
    struct edge_error close_error =
        walk_is_recording(&before) ? edge_error : (struct edge_error){0};
    struct edge_error open_error =
        walk_is_recording(&ledger->walk) ? close_error : (struct edge_error){0};
    for (size_t i = before.passed; ledger->names && i < ledger->walk.passed; i++) {
        struct edge edge = edges_at(before.edges, i);
        if (edge.opens) {
            name_open(&ledger->names[edge.name], &ledger->sum, open_error);
        } else {
            struct energy_account account =
                name_close(&ledger->names[edge.name], &ledger->sum, close_error);
            account_add(&ledger->accounts[edge.name], &account);
        }
    }

    /* A pause or resume is an edge of every range that is open across it. */
    if (before.turns != ledger->walk.turns) {
        ledger->sum.bias += edge_error.joules;
        ledger->turn_joules = edge_error.joules;
    }
}

void ledger_fill_probe(struct ledger *ledger, const struct ledger_entry *sum, double edge_joules)
{
    struct running_total *probe = &ledger->probes->items[ledger->probed++];
    probe->joules += sum->joules;
    probe->covered_s += seconds(sum->covered);
    probe->missing_s += seconds(sum->missing);
    probe->bias_j += sum->bias + sum->disputed;
    probe->variance += sum->variance;
    probe->edge_j += edge_joules;
}

void ledger_skip(struct ledger *ledger, int64_t end, bool missing)
{
    while (ledger->time < end) {
        if (ledger->walk.next == ledger->time)
            ledger_cross(ledger, (struct edge_error){0});
        while (ledger_probe_time(ledger->probes, ledger->probed) <= ledger->time)
            ledger_fill_probe(ledger, &ledger->sum, 0);
        int64_t until = MIN(ledger->walk.next, end);
        until = MIN(until, ledger_probe_time(ledger->probes, ledger->probed));
        ledger_book(ledger, until,
                    &(struct ledger_entry){.missing = missing ? until - ledger->time : 0});
    }
}

struct energy_account ledger_total(const struct ledger *ledger)
{
    return name_close(&(struct ledger_name){0}, &ledger->sum, (struct edge_error){0});
}
