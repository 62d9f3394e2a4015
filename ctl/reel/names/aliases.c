#include "ctl/reel/names/aliases.h"

#include "ctl/reel/names/name_folding.h"

static struct alias *alias_find(struct run *run, const struct process *process, int64_t number)
{
    uint64_t key = (uint64_t)process->number << 32 | (uint64_t)number;
    struct alias *alias = map_get(&run->aliases_by_key, key);
    if (alias)
        return alias;

    alias = map_add_new(&run->aliases_by_key, key, sizeof(*alias));
    *alias = (struct alias){.number = (uint32_t)run->aliases.count, .name = -1};
    ARRAY_PUSH(&run->aliases, alias);
    return alias;
}

static size_t unlisted_place(int64_t number)
{
    return (size_t)(number - NAME_UNLISTED_FIRST) % UNLISTED_KEPT;
}

/* Tells apart the numbers that share one place of `unlisted`. It is never 0. */
static uint32_t unlisted_generation(int64_t number)
{
    return (uint32_t)((number - NAME_UNLISTED_FIRST) / UNLISTED_KEPT % UINT32_MAX + 1);
}

static const char *phase_shown_name(const struct run *run, enum phase phase)
{
    return phase_name(phase) + (run->phase_names_taken & 1u << phase ? 0 : strlen(PHASE_PREFIX));
}

int run_phase_name(const struct run *run, enum phase phase)
{
    return texts_find(&run->names, phase_shown_name(run, phase));
}

static void aliases_yield_phase_name(struct run *run, enum phase phase)
{
    int plain = run_phase_name(run, phase);
    run->phase_names_taken |= 1u << phase;
    ARRAY_FOREACH(alias, &run->aliases)
        if (plain >= 0 && (*alias)->name == plain)
            (*alias)->name = texts_add(&run->names, phase_name(phase));
}

static const char *aliases_shown_name(struct run *run, const char *text)
{
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        if (strcmp(text, phase_name(phase)) == 0)
            return phase_shown_name(run, phase);
        if (strcmp(text, phase_shown_name(run, phase)) == 0)
            aliases_yield_phase_name(run, phase);
    }
    return run->folding ? name_folding_apply(run->folding, text) : text;
}

void aliases_describe(struct run *run, struct process *process, int64_t number, const char *text)
{
    int name = texts_add(&run->names, aliases_shown_name(run, text));
    if (number < NAME_UNLISTED_FIRST) {
        alias_find(run, process, number)->name = name;
        return;
    }
    size_t place = unlisted_place(number), before = process->unlisted.count;
    ARRAY_EXTEND(&process->unlisted, place + 1);
    run->unlisted_places += process->unlisted.count - before;
    process->unlisted.items[place] = (struct unlisted_alias){unlisted_generation(number), name};
}

uint32_t aliases_refer(struct run *run, const struct process *process, int64_t number)
{
    if (number < NAME_UNLISTED_FIRST)
        return alias_find(run, process, number)->number;

    size_t place = unlisted_place(number);
    bool known = place < process->unlisted.count &&
                 process->unlisted.items[place].generation == unlisted_generation(number);
    int name = known ? process->unlisted.items[place].name : texts_add(&run->names, NAME_UNKNOWN);
    return REFERS_TO_NAME | (uint32_t)name;
}

uint32_t aliases_resolve(struct run *run, uint32_t reference)
{
    if (reference & REFERS_TO_NAME)
        return reference & ~REFERS_TO_NAME;
    const struct alias *alias = run->aliases.items[reference];
    return (uint32_t)(alias->name >= 0 ? alias->name : texts_add(&run->names, NAME_UNKNOWN));
}

void aliases_forget_unlisted(struct run *run)
{
    CLEANUP(texts_deinit) struct texts old = run->names;
    run->names = (struct texts){0};
    ARRAY_FOREACH(alias, &run->aliases)
        if ((*alias)->name >= 0)
            (*alias)->name = texts_add(&run->names, texts_get(&old, (*alias)->name));

    ARRAY_FOREACH(process, &run->processes) {
        ARRAY_FREE(&(*process)->unlisted);
        ARRAY_FOREACH(range, &(*process)->open) {
            if (!(range->name & REFERS_TO_NAME))
                continue;
            int name = texts_add(&run->names, texts_get(&old, range->name & ~REFERS_TO_NAME));
            range->name = REFERS_TO_NAME | (uint32_t)name;
        }
    }
    run->unlisted_places = 0;
}
