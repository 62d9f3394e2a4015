#include "ctl/figures/structure/host_activity.h"

#include <regex.h>

#include "proto/base/cleanup.h"
#include "proto/base/text.h"

#define WORD "(^|[^a-z])"

#define COLLECTIVE_PATTERN                                                                         \
    "barrier|all_?(reduce|gather|to_?all)|reduce_scatter|" WORD "(gather|broadcast)_object"

/* Only so much of a name is looked at, which bounds the time that a match takes. */
#define NAME_SIZE 80

enum pattern {
    LOADING,
    SAVING,
    MODEL,
    OUTPUT,
    SYNCHRONISING,
    COLLECTIVE,
    PATTERN_COUNT
};

/* Matched in any case. The first four are for the names that a program gives, and the rest for a
 * library's functions. */
static const char *const patterns[PATTERN_COUNT] = {
    [LOADING] = WORD "(load|(pre)?fetch|collate|augment|preprocess|dataload|dataset)|batche[sr]|"
                     "loader|(^|[:/.])(data|inputs?)$|__(next|iter|getitem)|" WORD
                     "(get|next|make|read|sample|gen|prep|build|create|rand|wait).*(batch|data)|"
                     "(batch|data|input).?(gen|iter|stream|pipe|wait|prep|read|time)",
    [SAVING] = "checkpoint|ckpt|" WORD "sav(e|ing)",
    [MODEL] = "forward|backward|grad|activation|parallel|balanc",
    [OUTPUT] = "model|weight|state|metric|result|metadata|" WORD "(log|write)([^a-z]|$)",
    [SYNCHRONISING] = WORD "(synchronize|block_until_ready)$",
    [COLLECTIVE] = COLLECTIVE_PATTERN,
};

/* Functions share their names, so each text is matched once. */
struct matcher {
    regex_t compiled[PATTERN_COUNT];
    struct map matches; /* by the address of a text: a bit for each pattern */
};

static void matcher_init(struct matcher *matcher)
{
    *matcher = (struct matcher){0};
    for (enum pattern i = 0; i < PATTERN_COUNT; i++)
        if (regcomp(&matcher->compiled[i], patterns[i], REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
            abort();
}

static void matcher_deinit(struct matcher *matcher)
{
    for (enum pattern i = 0; i < PATTERN_COUNT; i++)
        regfree(&matcher->compiled[i]);
    map_free_all(&matcher->matches);
}

static bool name_is(struct matcher *matcher, const char *name, enum pattern pattern)
{
    unsigned *matches = map_get(&matcher->matches, (uintptr_t)name);
    if (!matches) {
        char start[NAME_SIZE];
        snprintf(start, sizeof(start), "%s", name);
        matches = map_add_new(&matcher->matches, (uintptr_t)name, sizeof(*matches));
        for (enum pattern i = 0; i < PATTERN_COUNT; i++)
            *matches |= (unsigned)(regexec(&matcher->compiled[i], start, 0, NULL, 0) == 0) << i;
    }
    return *matches >> pattern & 1;
}

static unsigned name_activities(struct matcher *matcher, const char *name)
{
    if (name_is(matcher, name, MODEL))
        return 0;
    if (name_is(matcher, name, SAVING))
        return HOST_SAVES;
    return name_is(matcher, name, LOADING) && !name_is(matcher, name, OUTPUT) ? HOST_LOADS : 0;
}

static unsigned library_activities(struct matcher *matcher, const struct stack_frame *frame)
{
    /* A program or its libraries may be installed under a folder that is called data. */
    const char *package = strstr(frame->file, "-packages/") ?: "", *function = frame->function;
    bool loads = strstr(package, "/data/") || strstr(package, "/datasets/") ||
                 strstr(package, "/grain/") || strcasestr(package, "dataloader");
    unsigned found = loads ? HOST_LOADS : 0;
    if (loads && strstr(function, "_try_get_data"))
        found |= HOST_AWAITS_WORKERS;
    if ((loads && strstr(function, "_shutdown_workers")) ||
        (strstr(frame->file, "/multiprocessing/") && strstr(function, "_launch")))
        found |= HOST_RESTARTS_LOADER;
    if (strstr(function, "save") && !name_is(matcher, function, MODEL))
        found |= HOST_SAVES;
    if (name_is(matcher, function, SYNCHRONISING))
        found |= HOST_SYNCHRONISES;
    if (name_is(matcher, function, COLLECTIVE))
        found |= HOST_AWAITS_RANKS;
    if (strstr(package, "/torch/nn/") || strstr(package, "/torch/optim/"))
        found |= HOST_IN_MODEL;
    if (strstr(package, "/torch/autograd/") && strstr(function, "backward"))
        found |= HOST_IN_BACKWARD;
    if (strstr(package, "/_inductor/") || strstr(package, "/cpp_extension") ||
        strstr(package, "/compiler"))
        found |= HOST_COMPILES;
    return found;
}

uint64_t frame_function_key(const struct stack_frame *frame)
{
    return (uintptr_t)frame->file * 1000003 + (uintptr_t)frame->function;
}

/* Adds the functions that lead to a model's forward or backward pass. They are no loaders, whatever
 * they are called. The transforms of images and sound have a `forward` too. */
static void functions_add_running_models(struct map *functions, const struct stacks *stacks)
{
    AUTO_FREE bool *runs = calloc(stacks->frames.count + 1, sizeof(*runs));
    for (size_t number = stacks->frames.count; number > NO_FRAME; number--) {
        struct stack_frame *frame = stacks->frames.items[number - 1];
        const char *dot = strrchr(frame->function, '.'), *name = dot ? dot + 1 : frame->function;
        runs[number] |= (text_equal(name, "forward") || text_equal(name, "backward")) &&
                        !strstr(frame->file, "/transforms/");
        runs[frame->caller] |= runs[number];
        if (runs[number] && frame->own)
            map_put(functions, frame_function_key(frame), frame);
    }
}

void host_activities_init(struct host_activities *activities, const struct run *run)
{
    CLEANUP(matcher_deinit) struct matcher matcher;
    CLEANUP(map_deinit) struct map running_models = {0};
    AUTO_FREE bool *named = calloc(run->names.all.count + 1, sizeof(*named));
    uint16_t *of_frames = calloc(run->stacks.frames.count + 1, sizeof(*of_frames));
    uint16_t *of_ranges = calloc(run->names.all.count + 1, sizeof(*of_ranges));
    matcher_init(&matcher);
    functions_add_running_models(&running_models, &run->stacks);
    ARRAY_FOREACH(slot, &run->stacks.frames) {
        const struct stack_frame *frame = *slot;
        of_frames[frame->number] = of_frames[frame->caller];

        /* A framework also calls the program's own code from its layers and optimizers. */
        of_frames[frame->number] &= frame->own ? (uint16_t)~HOST_IN_MODEL : UINT16_MAX;
        if (!frame->own)
            of_frames[frame->number] |= (uint16_t)library_activities(&matcher, frame);
        else if (!map_get(&running_models, frame_function_key(frame)))
            of_frames[frame->number] |= (uint16_t)name_activities(&matcher, frame->function);
    }
    for (size_t i = 0; run->slices.count == 0 && i < run->ranges.count; i++) {
        uint32_t name = run->ranges.items[i].name;
        if (!named[name])
            of_ranges[name] = (uint16_t)name_activities(&matcher, texts_get(&run->names, name));
        named[name] = true;
    }
    *activities = (struct host_activities){of_frames, of_ranges};
}

void host_activities_deinit(struct host_activities *activities)
{
    free(activities->of_frames);
    free(activities->of_ranges);
}

static bool name_matches(const char *name, const char *pattern)
{
    regex_t compiled;
    char start[NAME_SIZE];
    snprintf(start, sizeof(start), "%s", name);
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
        abort();
    bool matches = regexec(&compiled, start, 0, NULL, 0) == 0;
    regfree(&compiled);
    return matches;
}

bool range_awaits_work(const char *name)
{
    return name_matches(name,
                        WORD "(idle|sleep|poll|accept|listen|select)|^(a?wait(ing)?|recv|receive)$|"
                             "(wait|get|next|read|recv|receive).*(request|job|work|task|message|"
                             "client|conn|prompt|quer)");
}

bool range_awaits_ranks(const char *name)
{
    return name_matches(name, COLLECTIVE_PATTERN "|nccl|rccl|collective");
}

windows host_activity_time(const struct host_activities *activities,
                           const stack_sample_array *samples, enum host_activity wanted)
{
    windows time = {0};
    ARRAY_FOREACH(sample, samples)
        if (activities->of_frames[(*sample)->frame] & wanted)
            windows_add(&time, (*sample)->start, (*sample)->end);
    return time;
}
