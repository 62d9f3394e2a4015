/* Chooses the names that are kept when a flood of names is folded. */
#include "ctl/reel/budget.h"
#include "ctl/reel/names/aliases.h"
#include "ctl/reel/names/name_folding.h"
#include "ctl/reel/scan.h"
#include "proto/base/text.h"
#include "proto/column.h"

/* A pattern with more names is folded. The limit halves for every NAMES_PER_HALVING names that the
 * patterns hold besides their first, which bounds the memory. */
#define PATTERN_NAMES_BITS 12
#define NAMES_PER_HALVING 8192

/* In a flood, a pattern with more names than this is folded too, unless they come back. */
#define FEW_NAMES 512
#define FEW_USES_PER_NAME 2

/* Names without numbers make a flood of patterns. Past the first of each kind, a pattern is
 * tracked only if it is among the first of its shape, and among fewer once many are tracked. */
#define FIRST_PATTERNS 8192
#define PATTERNS_PER_SHAPE 32
#define MANY_PATTERNS 32768
#define FEW_PATTERNS_PER_SHAPE 4

#define BUCKETS 2048

enum kind {
    KIND_RANGE,
    KIND_VALUE,
    KIND_COUNT,
    KIND_KERNEL,
    KIND_CALL,
    KINDS,
};

/* What the census keeps of a name that a "names" record describes. */
struct described {
    uint64_t name, pattern; /* hashes; `name` is 0 if there was no description */
    uint64_t record;        /* its names_record_key() */
    uint32_t shape;
};

typedef ARRAY_OF(struct described) described_array;

struct pattern {
    struct map names; /* by hash; empty once it is folded */
    size_t uses;
    bool folded;
};

struct candidate {
    uint64_t name;
    double uses, time;
};

/* Names whose patterns are not tracked compete for the three places of a hash bucket. */
struct census_bucket {
    struct candidate most_used, longest, latest;
};

struct census {
    struct name_folding *folding;
    const struct run *run;
    struct budget budget;
    size_t bytes;
    struct map processes; /* each a described_array, by described_place() */
    struct map patterns;  /* each a struct pattern that is tracked, by hash */
    size_t further_names; /* in those, besides the first of each */
    size_t first_patterns[KINDS];
    uint8_t shapes[SHAPES]; /* how many patterns each has */
    struct census_bucket buckets[KINDS][BUCKETS];
};

static size_t described_place(int64_t number)
{
    uint64_t unlisted = (uint64_t)number - NAME_UNLISTED_FIRST;
    return (uint64_t)number < NAME_UNLISTED_FIRST ? (size_t)number
                                                  : NAME_UNLISTED_FIRST + unlisted % UNLISTED_KEPT;
}

static void census_describe(struct census *census, const struct names_record *record)
{
    struct buffer *pattern = &census->folding->text;
    uint64_t process = (uint64_t)record->process;
    described_array *all = map_get(&census->processes, process)
                               ?: map_add_new(&census->processes, process, sizeof(*all));
    for (size_t i = 0; i < record->names.count; i++) {
        const char *name = record->names.items[i];
        size_t place = described_place((int64_t)((uint64_t)record->first + i)), before = all->count;
        name_pattern(pattern, name);
        ARRAY_EXTEND(all, place + 1);
        census->bytes += (all->count - before) * sizeof(*all->items);
        if (!budget_hold(&census->budget, census->bytes) ||
            !budget_spend(&census->budget, STEPS_PER_ROW))
            return;
        all->items[place] = (struct described){
            text_hash(name, strlen(name)), text_hash(buffer_text(pattern), pattern->size),
            names_record_key(record), pattern_shape(buffer_text(pattern), pattern->size)};
    }
}

/* Whether there is room to track a new pattern. If so, the room is taken. */
static bool census_admit_pattern(struct census *census, enum kind kind, uint32_t shape)
{
    if (census->first_patterns[kind]++ < FIRST_PATTERNS)
        return true;
    bool many = census->patterns.count >= MANY_PATTERNS;
    if (census->shapes[shape] >= (many ? FEW_PATTERNS_PER_SHAPE : PATTERNS_PER_SHAPE))
        return false;
    census->shapes[shape]++;
    return true;
}

static void census_count_in_pattern(struct census *census, struct pattern *pattern, uint64_t name)
{
    pattern->uses++;
    if (pattern->folded || map_get(&pattern->names, name))
        return;

    size_t count = pattern->names.count;
    size_t halvings = MIN(census->further_names / NAMES_PER_HALVING, PATTERN_NAMES_BITS);
    if (count < (size_t)1 << (PATTERN_NAMES_BITS - halvings)) {
        census->further_names += count > 0;
        map_put(&pattern->names, name, pattern);
        return;
    }
    census->further_names -= count - 1;
    map_deinit(&pattern->names);
    pattern->folded = census->folding->folds = true;
}

static void candidates_swap(struct candidate *a, struct candidate *b)
{
    struct candidate moved = *a;
    *a = *b;
    *b = moved;
}

static void bucket_count(struct census_bucket *bucket, uint64_t name, int64_t duration)
{
    struct candidate *candidate = bucket->most_used.name == name ? &bucket->most_used
                                  : bucket->longest.name == name ? &bucket->longest
                                                                 : &bucket->latest;
    if (candidate->name != name)
        *candidate = (struct candidate){.name = name};
    candidate->uses++;
    candidate->time += (double)duration;
    if (bucket->latest.uses > MAX(bucket->most_used.uses, 1))
        candidates_swap(&bucket->latest, &bucket->most_used);
    if (bucket->latest.time > bucket->longest.time)
        candidates_swap(&bucket->latest, &bucket->longest);
}

static void census_count(struct census *census, enum kind kind, const struct described *name,
                         int64_t duration)
{
    struct name_folding *folding = census->folding;
    if (kind == KIND_VALUE || kind == KIND_COUNT)
        map_put(&folding->numbers_names, name->record, folding);
    if (name->name == 0)
        return;

    struct pattern *pattern = map_get(&census->patterns, name->pattern);
    if (!pattern && census_admit_pattern(census, kind, name->shape))
        pattern = map_add_new(&census->patterns, name->pattern, sizeof(*pattern));
    if (pattern) {
        census_count_in_pattern(census, pattern, name->name);
        return;
    }
    folding->folds = true;
    folding->passed_over[name->shape] += folding->passed_over[name->shape] < UINT8_MAX;
    bucket_count(&census->buckets[kind][(name->name ^ name->name >> 32) % BUCKETS], name->name,
                 duration);
}

/* What the census needs of a record of events. */
struct census_rows {
    enum kind kind;
    int64_t process;
    struct bytes names, times, durations;
    bool ends, open; /* its times are ends; its ranges go on */
};

static void census_count_rows(struct census *census, struct census_rows rows)
{
    const described_array *all = map_get(&census->processes, (uint64_t)rows.process);
    struct column_reader names = column_read(rows.names), times = column_read(rows.times),
                         durations = column_read(rows.durations);
    for (int64_t name, time, duration = 0;
         all && column_next(&names, &name) && column_next(&times, &time);) {
        column_next(&durations, &duration);
        if (!budget_spend(&census->budget, STEPS_PER_ROW))
            return;
        if (time_is_sane(time) && time_is_sane(duration) &&
            (rows.open || time >= census->run->from) &&
            time - (rows.ends ? duration : 0) <= census->run->to &&
            described_place(name) < all->count)
            census_count(census, rows.kind, &all->items[described_place(name)], duration);
    }
}

static void census_take_record(struct census *census, struct parsed *parsed)
{
    struct names_record names;
    struct ranges_record ranges;
    struct open_record open;
    struct numbers_record numbers;
    struct kernels_record kernels;
    struct calls_record calls;
    bool is_count = codec_is(parsed, &counts_schema);

    if (record_read(parsed, &names_schema, &names))
        census_describe(census, &names);
    else if (record_read(parsed, &ranges_schema, &ranges))
        census_count_rows(census,
                          (struct census_rows){KIND_RANGE, ranges.process, ranges.names,
                                               ranges.ends, ranges.durations, .ends = true});
    else if (record_read(parsed, &open_schema, &open))
        census_count_rows(census, (struct census_rows){KIND_RANGE, open.process, open.names,
                                                       open.starts, .open = true});
    else if (record_read(parsed, is_count ? &counts_schema : &values_schema, &numbers))
        census_count_rows(census,
                          (struct census_rows){is_count ? KIND_COUNT : KIND_VALUE, numbers.process,
                                               numbers.names, .times = numbers.times});
    else if (record_read(parsed, &kernels_schema, &kernels) ||
             record_read(parsed, &copies_schema, &kernels))
        census_count_rows(census,
                          (struct census_rows){KIND_KERNEL, kernels.process, kernels.names,
                                               kernels.launches, .durations = kernels.durations});
    else if (record_read(parsed, &calls_schema, &calls))
        census_count_rows(census, (struct census_rows){KIND_CALL, calls.process, calls.names,
                                                       calls.ends, calls.durations, .ends = true});
}

/* Folds the pattern or keeps its names, and frees them. */
static void pattern_finish(struct pattern *pattern, uint64_t hash, struct name_folding *folding)
{
    struct map *names = &pattern->names;
    if (pattern->folded || (folding->folds && names->count > FEW_NAMES &&
                            pattern->uses <= FEW_USES_PER_NAME * names->count))
        map_put(&folding->patterns, hash, folding);
    else
        MAP_FOREACH(name, names)
            map_put(&folding->kept, name->key, folding);
    map_deinit(names);
}

static void census_keep_candidates(struct census *census)
{
    struct name_folding *folding = census->folding;
    for (size_t kind = 0; kind < KINDS; kind++) {
        for (const struct census_bucket *bucket = census->buckets[kind];
             bucket < census->buckets[kind] + BUCKETS; bucket++) {
            map_put(&folding->kept, bucket->most_used.name, folding);
            map_put(&folding->kept, bucket->longest.name, folding);
            map_put(&folding->kept, bucket->latest.name, folding);
        }
    }
}

int name_census_take(const struct run *run, struct name_folding *folding)
{
    AUTO_FREE struct census *census = calloc(1, sizeof(*census));
    census->folding = folding;
    census->run = run;
    census->budget = budget_for(run->size);

    CLEANUP(scan_deinit) struct scan scan;
    scan_init(&scan, run, 0, NULL);
    int r; /* if the budget runs out, loading meets that limit too, and warns */
    while ((r = scan_next(&scan)) > 0 && budget_spend(&census->budget, STEPS_PER_RECORD))
        census_take_record(census, &scan.reader.record);

    census_keep_candidates(census);
    MAP_FOREACH(process, &census->processes)
        array_cleanup(process->value);
    MAP_FOREACH(pattern, &census->patterns)
        pattern_finish(pattern->value, pattern->key, folding);
    map_free_all(&census->processes);
    map_free_all(&census->patterns);
    return MIN(r, 0);
}
