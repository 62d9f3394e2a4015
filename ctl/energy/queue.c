#include "ctl/energy/queue.h"

#include <math.h>

/* How far the host is taken to run ahead of a busy GPU. */
#define DEPTH_NS (500 * NS_PER_MS)

/* A short range that wakes a resting GPU may have launched all that follows, for up to this long.
 */
#define BURST_NS (10 * NS_PER_S)

/* At the two ends of a long range, this share of the queue is taken to be the same. */
#define LONG_NS NS_PER_S
#define LONG_ALIKE 0.8

/* What is launched between two instances runs for at most this many times as long as that took. */
#define LAUNCH_FACTOR 10

/* A GPU rests while its power lies within the largest of these above its lowest. */
#define REST_SWING_SHARE 0.15
#define REST_LOW_SHARE 0.1
#define REST_LIMIT_SHARE 0.1

/* Above this share of its limit it never does. */
#define BUSY_LIMIT_SHARE 0.85

struct queue_segment {
    double joules; /* before it */
    size_t rest;   /* the first segment from this one on in which the GPU rests, or the count */
};

struct queue_name {
    /* Of its latest instance. */
    int64_t start;
    bool seen, woke, is_long;
    double start_joules, end_joules; /* the GPU's, so far */
    double inherited, left;          /* what may be queued at its start and at its end */

    double under, over; /* by how much the earlier ones together may be too low and too high */
};

struct queue_block {
    const struct queue *queue;
    const segment_array *segments;
    double rest_watts;
};

/* What power does around an edge. */
struct surroundings {
    int64_t time, blur; /* the sensor shows no trace of an edge this far from it */
    double before_watts;
    size_t after; /* the segment there */
    bool steps;   /* from one lasting level to another */
};

int queue_init(struct queue *queue, const struct run *run, const edge_array *edges)
{
    *queue = (struct queue){
        .run = run, .edges = edges, .low_watts = INFINITY, .filled_until = -TIME_NEVER};
    if (!run->unsynchronised || edges->count == 0)
        return 0;
    queue->name_count = run->names.all.count;
    queue->names = calloc(queue->name_count, sizeof(*queue->names));
    return queue->names ? 0 : -ENOMEM;
}

void queue_deinit(struct queue *queue)
{
    free(TAKE(queue->names));
    ARRAY_FREE(&queue->segments);
}

/* The first segment that ends after `time`, or else the last. */
static size_t block_find(const struct queue_block *block, int64_t time)
{
    size_t low = 0, high = block->segments->count - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (block->segments->items[middle].end <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static double block_joules(const struct queue_block *block, int64_t time)
{
    size_t i = block_find(block, time);
    const struct segment *segment = &block->segments->items[i];
    return block->queue->segments.items[i].joules +
           segment_joules(segment, segment->start, MAX(MIN(time, segment->end), segment->start));
}

static struct surroundings block_look(const struct queue_block *block, int64_t time)
{
    const struct segment *segments = block->segments->items,
                         *segment = &segments[block_find(block, time)];
    int64_t blur = MAX(segment->end - segment->start, (int64_t)(segment->blur_s * NS_PER_S));
    blur = MIN(blur, DEPTH_NS);
    struct surroundings around = {.time = time,
                                  .blur = blur,
                                  .before_watts = segments[block_find(block, time - blur)].watts,
                                  .after = block_find(block, time + blur)};
    double after_watts = segments[around.after].watts;
    double later_watts = segments[block_find(block, time + 2 * blur)].watts;
    double margin = block->rest_watts - block->queue->low_watts;
    around.steps = fmin(around.before_watts, after_watts) > block->rest_watts && margin > 0 &&
                   fabs(after_watts - around.before_watts) > margin &&
                   fabs(later_watts - after_watts) < fabs(after_watts - around.before_watts) / 4;
    return around;
}

/* The energy from an edge until the GPU rests, for at most `depth`. What the sensor smears past the
 * edge is not counted, nor the rest itself. */
static double block_backlog(const struct queue_block *block, const struct surroundings *around,
                            int64_t depth)
{
    const segment_array *segments = block->segments;
    size_t rest = block->queue->segments.items[around->after].rest;
    const struct segment *last = &segments->items[MIN(rest, segments->count - 1)];
    int64_t from = MAX(around->time - around->blur, segments->items->start);
    int64_t until = MIN(last->end, around->time + depth);
    double joules = block_joules(block, until) - block_joules(block, from) -
                    around->before_watts * seconds(around->time - from);
    if (rest == segments->count || until < last->end || until <= around->time)
        return fmax(joules, 0);

    double length_s = seconds(until - around->time);
    double rest_watts = fmin(last->watts, around->before_watts);
    double busy_watts = fmax(around->before_watts, joules / length_s);
    double work = joules - rest_watts * length_s;
    if (busy_watts > block->rest_watts)
        work *= busy_watts / (busy_watts - rest_watts);
    return fmax(fmin(work, joules), 0);
}

/* Adds the latest instance to the sums. Up to `gap_joules` pass before the next one, which counts
 * whatever runs from then on. Gives what may remain of the work that the instance inherited. */
static double name_settle(struct queue_name *name, double gap_joules)
{
    double left = fmin(name->left, gap_joules), own = name->end_joules - name->start_joules;
    double alike = name->is_long ? LONG_ALIKE * fmin(name->inherited, name->left) : 0;
    name->under += fmax(left - alike, 0);
    name->over += fmin(name->inherited - alike, own);
    return fmax(name->inherited - own, 0);
}

static void block_open(const struct queue_block *block, struct queue_name *name, int64_t time)
{
    struct surroundings around = block_look(block, time);
    bool rested = around.before_watts <= block->rest_watts;
    bool empty = (rested || around.steps) && time >= block->queue->filled_until;
    double joules = block_joules(block, time), most = INFINITY;
    if (name->seen) {
        double gap_joules = joules - name->end_joules;
        most = name_settle(name, gap_joules) + LAUNCH_FACTOR * gap_joules;
    }
    name->inherited = empty || !windows_hold(&block->queue->run->recording, time)
                          ? 0
                          : fmin(block_backlog(block, &around, DEPTH_NS), most);
    name->start = time;
    name->start_joules = joules;
    name->end_joules = INFINITY; /* it stays so if the instance outlasts the samples */
    name->left = 0;
    name->woke = rested && empty;
    name->seen = true;
}

static void block_close(const struct queue_block *block, struct queue_name *name, int64_t time)
{
    struct surroundings around = block_look(block, time);
    name->is_long = time - name->start >= LONG_NS;
    name->end_joules = block_joules(block, time);
    if (windows_hold(&block->queue->run->recording, time) &&
        !(around.steps && time - name->start > 2 * around.blur))
        name->left =
            block_backlog(block, &around, name->woke && !name->is_long ? BURST_NS : DEPTH_NS);
}

/* The power up to which the GPU rests. Extremes count only if they last for two segments. */
static double queue_rest_watts(struct queue *queue, const segment_array *segments,
                               double limit_watts)
{
    for (size_t i = 0; i < segments->count; i++) {
        double watts = segments->items[i].watts,
               next = segments->items[MIN(i + 1, segments->count - 1)].watts;
        queue->low_watts = fmin(queue->low_watts, fmax(watts, next));
        queue->high_watts = fmax(queue->high_watts, fmin(watts, next));
    }
    double margin = fmax(REST_SWING_SHARE * (queue->high_watts - queue->low_watts),
                         fmax(REST_LOW_SHARE * queue->low_watts, REST_LIMIT_SHARE * limit_watts));
    return fmin(queue->low_watts + margin, BUSY_LIMIT_SHARE * limit_watts ?: INFINITY);
}

int queue_take(struct queue *queue, const segment_array *segments, double limit_watts)
{
    if (!queue->names || segments->count == 0)
        return 0;
    if (ARRAY_RESERVE(&queue->segments, segments->count) < 0)
        return -ENOMEM;

    struct queue_block block = {queue, segments, queue_rest_watts(queue, segments, limit_watts)};
    for (size_t i = 0; i < segments->count; i++) {
        queue->segments.items[i].joules = queue->joules;
        queue->joules +=
            segment_joules(&segments->items[i], segments->items[i].start, segments->items[i].end);
    }
    for (size_t i = segments->count, rest = i; i-- > 0;)
        queue->segments.items[i].rest = rest =
            segments->items[i].watts <= block.rest_watts ? i : rest;

    for (; queue->passed < queue->edges->count; queue->passed++) {
        struct edge edge = queue->edges->items[queue->passed];
        struct queue_name *name = &queue->names[edge.name];
        if (edge.time > segments->items[segments->count - 1].end)
            break;
        if (!queue->run->unsynchronised[edge.name])
            continue;
        (edge.opens ? block_open : block_close)(&block, name, edge.time);
        if (name->left > 0) {
            double lasts_ns = fmin(name->left / queue->high_watts * NS_PER_S, BURST_NS);
            queue->filled_until = MAX(queue->filled_until, edge.time + (int64_t)lasts_ns);
        }
    }
    return 0;
}

void queue_finish(struct queue *queue, struct energy_account *accounts)
{
    for (size_t i = 0; queue->names && i < queue->name_count; i++) {
        struct queue_name *name = &queue->names[i];
        if (!name->seen)
            continue;
        name_settle(name, INFINITY);
        double joules = fmax(name->under, name->over);
        account_add(&accounts[i], &(struct energy_account){.error = joules, .queued = joules});
    }
}
