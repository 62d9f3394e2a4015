#include "ctl/render/report/runs.h"

#include <inttypes.h>

#include "ctl/figures/structure/steady.h"
#include "ctl/findings/findings.h"
#include "ctl/render/message.h"
#include "proto/base/text.h"

/* A run may be given in several reels: as copies, or as excerpts beside each other or beside the
 * whole. Each part of it counts once. This is what the reels of the latest run have given so far.
 */
struct excerpts {
    struct texts ids;   /* of its reels */
    struct texts notes; /* marks and events */
    windows counted;
};

static void excerpts_deinit(struct excerpts *excerpts)
{
    texts_deinit(&excerpts->ids);
    texts_deinit(&excerpts->notes);
    ARRAY_FREE(&excerpts->counted);
    *excerpts = (struct excerpts){0};
}

/* An excerpt's id is its run's, a slash, and its cut. */
static size_t id_run_length(const char *id)
{
    return strcspn(id, "/");
}

static int id_compare_runs(const char *a, const char *b)
{
    return ORDER(id_run_length(a), id_run_length(b)) ?: strncmp(a, b, id_run_length(a));
}

/* Sorts the reels of one run next to each other, the whole reel before its excerpts. */
static int excerpts_order(const struct run *a, const struct run *b)
{
    const char *first = a->header->id ?: "", *second = b->header->id ?: "";
    return id_compare_runs(first, second)
               ?: ORDER(!!strchr(first, '/'), !!strchr(second, '/')) ?: ORDER(b->size, a->size);
}

static bool excerpts_are_of_one_run(const struct run *a, const struct run *b)
{
    return a->header->id && b->header->id && id_compare_runs(a->header->id, b->header->id) == 0;
}

/* Call this before a reel is loaded. False if the reel is a copy of an earlier one. */
static bool excerpts_admit(struct excerpts *excerpts, struct run *run)
{
    const char *id = run->header->id;
    if (id && excerpts->ids.all.count > 0 && id_compare_runs(texts_get(&excerpts->ids, 0), id) == 0)
        run->counted = &excerpts->counted;
    else
        excerpts_deinit(excerpts);
    size_t known = excerpts->ids.all.count;
    return !id || (size_t)texts_add(&excerpts->ids, id) == known;
}

/* False if an earlier reel had the note. */
static bool excerpts_add_note(struct excerpts *excerpts, size_t earlier, int64_t time,
                              const char *owner, const char *text)
{
    AUTO_FREE char *key = text_format("%" PRId64 " %s %s", time, owner, text);
    return (size_t)texts_add(&excerpts->notes, key) >= earlier;
}

/* Takes out of a loaded run what earlier reels had. False if nothing is left. */
static bool excerpts_trim(struct excerpts *excerpts, struct run *run)
{
    if (run->counted && run->recording.count == 0)
        return false;

    size_t earlier = excerpts->notes.all.count;
    ARRAY_KEEP(mark, &run->marks, excerpts_add_note(excerpts, earlier, mark->time, "", mark->text));
    ARRAY_KEEP(event, &run->events,
               excerpts_add_note(excerpts, earlier, event->time, run->gpus.items[event->gpu].id,
                                 event->text));

    /* Every excerpt has the whole run's dropped events. */
    for (size_t i = 0; run->counted && i < run->processes.count; i++) {
        run->processes.items[i]->dropped = 0;
        memset(run->processes.items[i]->drops, 0, sizeof(run->processes.items[i]->drops));
    }
    return true;
}

struct labelled_run {
    struct run run;
    const char *label, *shortfall;
    bool overlapped;
};

typedef ARRAY_OF(struct labelled_run) labelled_runs;
typedef ARRAY_OF(const char *) text_array;

static void labelled_runs_deinit(labelled_runs *runs)
{
    ARRAY_FOREACH(labelled, runs)
        run_deinit(&labelled->run);
    ARRAY_FREE(runs);
}

static int labelled_run_compare(const void *left, const void *right)
{
    const struct run *a = left, *b = right;
    return ORDER(a->header->start_unix_ns, b->header->start_unix_ns)
               ?: strcmp(a->header->host, b->header->host) ?: strcmp(a->header->name, b->header->name) ?: excerpts_order(a, b);
}

static int runs_open(const opened_reels *reels, labelled_runs *runs, text_array *unread)
{
    ARRAY_RESERVE(runs, reels->count);
    ARRAY_FOREACH(reel, reels) {
        if (reel->fd < 0) {
            ARRAY_PUSH(unread, reel->shortfall);
            continue;
        }
        CLEANUP(buffer_deinit) struct buffer problem = {0};
        struct labelled_run *opened = &runs->items[runs->count++];
        *opened = (struct labelled_run){.label = reel->label, .shortfall = reel->shortfall};
        int r = run_open(&opened->run, reel->fd, &problem);
        if (r < 0)
            return fail(r, "%s: %s", reel->label, buffer_text(&problem));
    }
    ARRAY_SORT(runs, labelled_run_compare);
    return 0;
}

/* Runs on several hosts that overlap by the wall clock. */
struct job {
    bool many_hosts;
    int64_t start_unix_ns, end_unix_ns;
};

/* Loads a loaded run again, cut to its steady part. `size` is that of its file. */
static int run_cut_to_steady(struct run *run, int64_t size, struct cut cut)
{
    struct step steady;
    int r = steady_of_run(run, &steady);
    if (r < 0 || steady.end <= steady.start)
        return r ?: -ENODATA;
    int64_t origin = run->start - run->lead;
    run->size = size;
    return run_load(
        run, (struct cut){steady.start - origin, steady.end - origin, .in_slices = cut.in_slices});
}

/* Runs come in order of their start. One that starts before the earlier ones have ended belongs to
 * their job. */
static int job_load(struct job *job, struct run *run, struct cut cut)
{
    int64_t start = run->header->start_unix_ns;
    if (!job->many_hosts || start >= job->end_unix_ns)
        job->start_unix_ns = start;
    run->lead = start - job->start_unix_ns;
    int64_t size = run->size;
    int r = run_load(run, cut);
    if (r == 0 && cut.steady)
        r = run_cut_to_steady(run, size, cut);
    job->end_unix_ns = MAX(job->end_unix_ns, start + (run->end - run->start));
    return r;
}

/* Warns if the chosen time reaches the end of a reel that ends before its run did. A reel that
 * could not be read to its last byte has a warning already. */
static void run_check_end(struct run *run, int64_t file_size, const char *shortfall)
{
    bool cut_short = run->size < file_size;
    run->lacks_end =
        !run->stop && run->to == run->end && (cut_short || (shortfall && !run->snapshot));
    if (run->lacks_end && !cut_short)
        run_warn_of(run, LOSS_END, "the reel lacks its end: %s", shortfall);
}

/* Marks a loaded run, and those that began on its machine before it ended. */
static void runs_mark_overlaps(labelled_runs *runs, struct labelled_run *loaded)
{
    struct run *run = &loaded->run;
    int64_t end = run->end + run_unix_offset(run);
    for (struct labelled_run *later = loaded + 1;
         later < runs->items + runs->count && later->run.header->start_unix_ns < end; later++)
        if (text_equal(run_machine(&later->run), run_machine(run)) &&
            !excerpts_are_of_one_run(&later->run, run))
            loaded->overlapped = later->overlapped = true;
    run->overlapped = loaded->overlapped;
}

/* Gives 1, or 0 if the reel has nothing that an earlier one had not. */
static int runs_load(labelled_runs *runs, size_t index, struct job *job, struct excerpts *excerpts,
                     struct cut cut)
{
    struct labelled_run *labelled = &runs->items[index];
    struct run *run = &labelled->run;
    int64_t file_size = run->size;
    int r = excerpts_admit(excerpts, run);
    if (r <= 0 || (r = job_load(job, run, cut)) < 0)
        return r;
    runs_mark_overlaps(runs, labelled);
    run_check_end(run, file_size, labelled->shortfall);
    return excerpts_trim(excerpts, run);
}

/* Where the reading of all the runs has got to. */
struct reel_progress {
    int64_t due;
    const labelled_runs *runs;
    size_t index;
    int pass;
    int64_t offset;
};

static void reel_progress_reached(void *context, int64_t offset)
{
    struct reel_progress *reading = context;
    const struct labelled_run *current = &reading->runs->items[reading->index];
    reading->pass += offset <= reading->offset;
    reading->offset = offset;
    progress_show(&reading->due, "gpureel: reel %zu of %zu, pass %d, %.0f%%: %s",
                  reading->index + 1, reading->runs->count, reading->pass,
                  fmin(100 * (double)offset / (double)current->run.size, 100), current->label);
}

int runs_visit(const opened_reels *reels, struct cut cut, const struct output_file *output,
               int (*visit)(void *context, struct run *run), void *context)
{
    CLEANUP(labelled_runs_deinit) labelled_runs runs = {0};
    CLEANUP(excerpts_deinit) struct excerpts excerpts = {0};
    struct reel_progress reading = {.due = progress_start(), .runs = &runs};
    struct watcher watcher = {reel_progress_reached, &reading};
    CLEANUP(array_cleanup) text_array unread = {0};
    int r = runs_open(reels, &runs, &unread);
    struct job job = {0};
    for (size_t i = 1; r == 0 && i < runs.count; i++)
        job.many_hosts |=
            !text_equal(runs.items[i].run.header->host, runs.items[0].run.header->host);
    for (size_t i = 0; r == 0 && i < runs.count; i++) {
        struct run *run = &runs.items[i].run;
        reading = (struct reel_progress){reading.due, &runs, i, 0, INT64_MAX};
        run->watcher = &watcher;
        r = runs_load(&runs, i, &job, &excerpts, cut);
        run->unread = (text_list){unread.items, i == 0 ? unread.count : 0};
        if (r > 0 && (r = visit(context, run)) == 0)
            windows_unite(&excerpts.counted, &run->recording, 0);
        if (r == -ENODATA && cut.steady)
            return fail(r,
                        "%s: --steady finds neither work on a GPU nor steps; choose a part with "
                        "--from and --to",
                        runs.items[i].label);
        if (r < 0 && output && ferror(output->stream))
            return output_file_fail(output, r);
        if (r < 0 && r != -ENOMEM)
            return fail(r, "%s: %m", runs.items[i].label);
        run_deinit(run);
    }
    note_erase();
    return r;
}

static int report_visit(void *report, struct run *run)
{
    return report_add(report, run);
}

int report_from_reels(struct report *report, const opened_reels *reels, struct cut cut)
{
    cut.in_slices = !report->per;
    int r = runs_visit(reels, cut, NULL, report_visit, report);
    if (r < 0)
        return r;
    report_conclude(report);
    return 0;
}

void run_note_warnings(const struct run *run)
{
    ARRAY_FOREACH(warning, &run->unread)
        note("%s", *warning);
    ARRAY_FOREACH(warning, &run->warnings)
        note("%s@%lld: %s", run->header->name, (long long)run->header->run, *warning);
}

void report_note_warnings(const struct report *report)
{
    ARRAY_FOREACH(warning, &report->warnings)
        note("%s", *warning);
}
