#include "ctl/figures/own/tenants.h"

#include "ctl/figures/own/idle_draw.h"

/* Loads and power are not read in step, so shares go by the loads of the bins nearby. Where those
 * show no work, the search goes further. */
#define NEAR_BINS 1
#define FAR_BINS 5
#define SPOT_BINS 12

/* A process is listed, and its load read, up to this long after the fact. */
#define LISTING_NS (1500 * NS_PER_MS)

/* A MIG device has so many sevenths of the card, as its name says: "MIG 3g.40gb". */
#define SLICES_IN_CARD 7

/* More memory than this in a slice, beyond the session's, is another process's. */
#define OUTSIDE_BYTES (256 << 20)

#define UNSEEN_REASON "the GPU's processes were not recorded, so nothing tells who used it"
#define UNPLACED_REASON                                                                            \
    "its processes could not be told from the session's, as in a container without the host's "    \
    "pids"
#define NO_LOADS_REASON "others used the GPU, and the load of each process or slice is not known"
#define ONE_SLICE_REASON "the GPU is partitioned, and no other part than the session's was seen"
#define NO_SLICE_REASON "the GPU is partitioned, and nothing tells which part was the session's"

static struct resident *gpu_place_resident(struct tenant_gpu *gpu, struct map *places,
                                           const struct channel *channel)
{
    size_t place =
        map_number(places, process_key(channel->pid, channel->gpu), gpu->residents.count);
    if (place == gpu->residents.count)
        ARRAY_PUSH(&gpu->residents,
                   (struct resident){channel->pid, channel->from, .until = channel->until});
    struct resident *resident = &gpu->residents.items[place];
    gpu->disjoint += channel->from > resident->until || channel->until < resident->from;
    resident->from = MIN(resident->from, channel->from);
    resident->until = MAX(resident->until, channel->until);
    return resident;
}

static void tenants_note_channel(struct tenants *tenants, struct map *places,
                                 const struct channel *channel)
{
    struct tenant_gpu *gpu = &tenants->gpus.items[channel->gpu];
    const struct component *component = channel->component;
    bool of_processes = channel->known >= 0 && catalogue[channel->known].scope == SCOPE_PROCESS;
    if (component && text_equal(component->kind, COMPONENT_OUTSIDE)) {
        gpu->outside = channel;
    } else if (of_processes && channel->pid != 0) {
        struct resident *resident = gpu_place_resident(gpu, places, channel);
        resident->slice = component ?: resident->slice;
        if (component)
            resident->memory = channel;
        else if (channel->known == METRIC_PROCESS_BUSY)
            resident->load = channel;
    } else if (of_processes) {
        gpu->processes = gpu->processes && channel->reason ? gpu->processes : channel;
    } else if (channel->known == METRIC_BUSY) {
        *(component ? &tenants->slices[component->number].load : &gpu->busy) = channel;
    } else if (component && channel->known == METRIC_MEMORY_USED) {
        tenants->slices[component->number].memory = channel;
    } else if (!component && channel->known == METRIC_POWER) {
        gpu->power = channel;
    } else if (!component && channel->known == METRIC_POWER_LIMIT) {
        gpu->limit = channel;
    }
}

static double slice_size(const struct component *slice)
{
    const char *profile = strstr(slice->name ?: "", "MIG ");
    long sevenths = profile ? strtol(profile + strlen("MIG "), NULL, 10) : 1;
    return (double)MIN(MAX(sevenths, 1), SLICES_IN_CARD) / SLICES_IN_CARD;
}

static bool component_is_slice(const struct component *component, int gpu)
{
    return component->gpu == gpu && text_equal(component->kind, DEVICE_PARTITION);
}

/* Whether the driver told in which slices the session's processes are. If not, its slices are those
 * that it named. */
static bool gpu_has_sliced_residents(const struct tenant_gpu *gpu)
{
    ARRAY_FOREACH(resident, &gpu->residents)
        if (resident->slice)
            return true;
    return false;
}

/* A container may see only its own slice. */
static const char *slices_obstacle(const struct tenant_gpu *gpu, const struct run *run, int number)
{
    bool has_own = gpu_has_sliced_residents(gpu), sees_all = false, sees_one = false;
    ARRAY_FOREACH(component, &run->components) {
        if (!component_is_slice(*component, number))
            continue;
        has_own |= (*component)->chosen;
        sees_all |= sees_one || slice_size(*component) == 1;
        sees_one = true;
    }
    return !has_own ? NO_SLICE_REASON : !sees_all ? ONE_SLICE_REASON : NULL;
}

/* Why the run cannot tell whose the GPU's energy is, whatever its readings say; or NULL. */
static const char *gpu_obstacle(const struct tenant_gpu *gpu, const struct run *run,
                                const struct reel_gpu *card)
{
    if (card->partitioned)
        return slices_obstacle(gpu, run, (int)(card - run->gpus.items));
    if (gpu->residents.count > 0)
        return NULL;
    if (card->unsure_since <= run->to)
        return UNPLACED_REASON;
    bool unseen = gpu->processes ? gpu->processes->reason != NULL
                                 : run->options && run->options->options.metrics;
    return unseen && card->shared_since > run->to ? UNSEEN_REASON : NULL;
}

void tenants_init(struct tenants *tenants, struct run *run)
{
    *tenants = (struct tenants){
        .run = run, .slices = calloc(run->components.count + 1, sizeof(struct partition))};
    ARRAY_EXTEND(&tenants->gpus, run->gpus.count);
    CLEANUP(map_free_all) struct map places = {0};
    ARRAY_FOREACH(channel, &run->channels)
        tenants_note_channel(tenants, &places, *channel);
    ARRAY_FOREACH(channel, &run->device_channels)
        if ((*channel)->gpu != NO_GPU)
            tenants_note_channel(tenants, &places, *channel);

    ARRAY_FOREACH(gpu, &tenants->gpus) {
        const struct reel_gpu *card = &run->gpus.items[gpu - tenants->gpus.items];
        gpu->unknown = gpu_obstacle(gpu, run, card);
        gpu->has_neighbours =
            card->partitioned || MIN(card->shared_since, card->unsure_since) <= run->to;
        gpu->wanted = !gpu->unknown && (gpu->has_neighbours || gpu->residents.count > 1);
    }
}

static double resident_mean(const struct tenants *tenants, const struct resident *resident,
                            size_t bin, size_t reach)
{
    const struct component *slice = resident->slice;
    const struct channel *load = slice ? tenants->slices[slice->number].load : resident->load;
    return binned_mean(means_find(&tenants->means, load), bin, reach) *
           (slice ? slice_size(slice) : 1);
}

/* The bins from `first` to before `end`. */
struct bin_span {
    size_t first, end;
};

static struct bin_span bins_around(const struct channel_means *means, size_t bin, size_t reach)
{
    return (struct bin_span){bin - MIN(bin, reach), MIN(bin + reach + 1, means->bin_count)};
}

/* The mean loads of a process, or without one of the session, and of everyone. */
struct loads {
    double own, all;
};

static struct loads gpu_loads(const struct tenant_gpu *gpu, const struct tenants *tenants,
                              const struct resident *resident, struct bin_span run)
{
    struct loads loads = {0};
    for (size_t i = run.first; i < run.end; i++) {
        loads.own += resident ? fmax(resident_mean(tenants, resident, i, 0), 0) : gpu->bins[i].own;
        loads.all += (double)gpu->bins[i].own + gpu->bins[i].outside;
    }
    double count = (double)(run.end - run.first);
    return (struct loads){loads.own / count, loads.all / count};
}

double resident_load(const struct tenants *tenants, const struct tenant_gpu *gpu,
                     const struct resident *resident, size_t bin)
{
    return gpu_loads(gpu, tenants, resident,
                     bins_around(&tenants->means, bin, gpu->bins[bin].reach))
        .own;
}

static bool bin_has_work(const struct usage_bin *bin)
{
    return bin->own + bin->outside > 0;
}

/* The driver only spot-checks who has the GPU, and a few checks may miss one of two tenants. So the
 * error is taken from up to SPOT_BINS each way, as far as the GPU worked without a rest. */
struct tenant_share resident_share(const struct tenants *tenants, const struct tenant_gpu *gpu,
                                   const struct resident *resident, size_t bin)
{
    const struct channel_means *means = &tenants->means;
    struct bin_span run = bins_around(means, bin, gpu->bins[bin].reach);
    struct bin_span widest = bins_around(means, bin, gpu->spot_s > 0 ? SPOT_BINS : 0);
    while (run.first > widest.first && bin_has_work(&gpu->bins[run.first]))
        run.first--;
    while (run.end < widest.end && bin_has_work(&gpu->bins[run.end - 1]))
        run.end++;

    struct loads loads = gpu_loads(gpu, tenants, resident, run);
    double watts = binned_mean_of(means_find(means, gpu->power), run.first, run.end);
    struct tenant_share share = tenant_share(&gpu->card, loads.own, loads.all, watts);
    if (isnan(watts) && share.part > 0 && share.part < 1)
        share.error = fmax(share.part, 1 - share.part);
    if (loads.all > 0)
        share.variance_s = tenant_spot_variance(
            share.part, gpu->spot_s, seconds(means->bin_ns) * (double)(run.end - run.first));
    return share;
}

/* Adds the session's processes to the bins. The load of a slice is added later. */
static void gpu_add_residents(struct tenant_gpu *gpu, const struct tenants *tenants)
{
    const struct channel_means *means = &tenants->means;
    ARRAY_FOREACH(resident, &gpu->residents) {
        const struct binned_channel *load = means_find(means, resident->load);
        for (size_t i = load->first; i < load->first + load->count; i++) {
            double mean = resident->slice ? NAN : binned_mean(load, i, 0);
            gpu->bins[i].own += (float)fmax(mean, 0);
            gpu->bins[i].resident |= mean > 0;
        }
        for (size_t i = means_bin(means, resident->from); i <= means_bin(means, resident->until);
             i++) {
            gpu->bins[i].resident = true;
            gpu->bins[i].unread |= isnan(resident_mean(tenants, resident, i, FAR_BINS)) &&
                                   resident->until - resident->from > LISTING_NS;
        }
    }
}

/* Adds a slice's load to the session's while the slice is its own, and else to the others'. Gives
 * the first bin in which others may have worked in it. */
static size_t gpu_add_slice(struct tenant_gpu *gpu, const struct tenants *tenants,
                            const struct component *component)
{
    const struct channel_means *means = &tenants->means;
    const struct binned_channel *load = means_find(means, tenants->slices[component->number].load);
    const struct binned_channel *used =
        means_find(means, tenants->slices[component->number].memory);
    AUTO_FREE struct {
        bool held;
        double bytes;
    } *own = calloc(means->bin_count, sizeof(*own));
    ARRAY_FOREACH(resident, &gpu->residents) {
        for (size_t i = means_bin(means, resident->from - LISTING_NS);
             resident->slice == component && i <= means_bin(means, resident->until + LISTING_NS);
             i++) {
            own[i].held = true;
            own[i].bytes += binned_mean(means_find(means, resident->memory), i, 0);
        }
    }

    bool named = component->chosen && !gpu_has_sliced_residents(gpu);
    size_t first = SIZE_MAX;
    for (size_t i = 0; i < means->bin_count; i++) {
        struct usage_bin *bin = &gpu->bins[i];
        double busy = binned_mean(load, i, 0);
        bool held = named || own[i].held;
        if (isnan(busy))
            busy = binned_mean(load, i, FAR_BINS);
        *(held ? &bin->own : &bin->outside) += (float)(fmax(busy, 0) * slice_size(component));
        bin->resident |= named;
        bin->unread |= held && isnan(busy);
        bin->ambiguous |= own[i].held && binned_mean(used, i, 0) > own[i].bytes + OUTSIDE_BYTES;
        if (bin->ambiguous || (held ? load->readings == 0 : busy > 0))
            first = MIN(first, i);
    }
    return first;
}

/* Sets each bin's `outside`, and marks those that have a neighbour. Without the outside's load, as
 * in reels of 0.1.0, that is what the session's leaves of `busy`, and a neighbour never leaves. */
static void gpu_add_neighbours(struct tenant_gpu *gpu, const struct tenants *tenants, int number)
{
    const struct channel_means *means = &tenants->means;
    const struct reel_gpu *card = &tenants->run->gpus.items[number];
    const struct binned_channel *outside = means_find(means, gpu->outside);
    const struct binned_channel *busy = means_find(means, gpu->busy);
    int64_t since = MIN(card->shared_since, card->unsure_since);
    size_t first = since == TIME_NEVER ? SIZE_MAX : means_bin(means, since);
    ARRAY_FOREACH(component, &tenants->run->components)
        if (component_is_slice(*component, number)) {
            size_t worked = gpu_add_slice(gpu, tenants, *component);
            first = MIN(first, worked);
        }

    for (size_t i = 0; first != SIZE_MAX && i < means->bin_count; i++) {
        struct usage_bin *bin = &gpu->bins[i];
        bool present = i >= first;
        if (gpu->outside) {
            bin->outside = (float)fmax(binned_mean(outside, i, 0), 0);
            present = bin->outside > 0
                          ? i + FAR_BINS >= first
                          : present && (bin->unread || !isnan(binned_mean(outside, i, NEAR_BINS)));
        } else if (present && !card->partitioned) {
            double whole = binned_mean(busy, i, 0);
            bin->unread |= isnan(whole) && isnan(binned_mean(busy, i, FAR_BINS));
            bin->own = (float)fmin(bin->own, whole);
            bin->outside = (float)fmax(whole - bin->own, 0);
        }
        bin->ambiguous |= means_time(means, i + 1) > card->unsure_since;
        if (present)
            bin->users = !bin->resident ? USERS_ONLY_OTHERS
                         : bin->unread  ? USERS_BOTH_UNKNOWN
                                        : USERS_BOTH_WORKING;
    }

    /* The driver's buffer has power from before the sampler first looked. */
    size_t seen = 0;
    while (seen < means->bin_count && isnan(binned_mean(busy, seen, 0)))
        seen++;
    for (size_t i = 0; seen + NEAR_BINS < means->bin_count && i < seen + NEAR_BINS; i++)
        if (gpu->bins[i].users == USERS_NO_OTHERS && !gpu->bins[i].resident &&
            gpu->bins[seen + NEAR_BINS].users == USERS_ONLY_OTHERS)
            gpu->bins[i].users = USERS_ONLY_OTHERS;
}

/* NVIDIA's driver gives all of a tick to the process that it finds on the GPU then. Release 0.1.0
 * read only some ticks. */
static void gpu_note_sampling(struct tenant_gpu *gpu, const struct channel_means *means,
                              const struct reel_gpu *card)
{
    double spacing_s = seconds(LOAD_BIN_NS);
    ARRAY_FOREACH(resident, &gpu->residents)
        if (gpu->has_neighbours && !gpu->outside)
            spacing_s = fmax(spacing_s, seconds(means_find(means, resident->load)->spacing));
    gpu->spot_s = text_equal(card->vendor, "nvidia") && !card->partitioned ? spacing_s : 0;
    gpu->blur_s = fmax(spacing_s, seconds(means->bin_ns) * (NEAR_BINS + 1));
}

/* Gives each bin its share. One whose loads are not known gets the mean of the others. */
static void gpu_divide(struct tenant_gpu *gpu, const struct tenants *tenants)
{
    const struct channel_means *means = &tenants->means;
    double own = 0, all = 0;
    int64_t known_ns = 0, unknown_ns = 0;
    for (size_t i = 0; i < means->bin_count; i++) {
        struct usage_bin *bin = &gpu->bins[i];
        bool near = gpu_loads(gpu, tenants, NULL, bins_around(means, i, NEAR_BINS)).all > 0;
        bin->reach = near ? NEAR_BINS : FAR_BINS;
        struct loads loads = gpu_loads(gpu, tenants, NULL, bins_around(means, i, bin->reach));
        if (bin->users == USERS_BOTH_WORKING && loads.all == 0)
            bin->users = binned_mean(means_find(means, gpu->busy), i, 0) > WORKING_BUSY
                             ? USERS_BOTH_UNKNOWN
                             : USERS_BOTH_RESTING;
        if (bin->users == USERS_BOTH_WORKING) {
            bin->share = resident_share(tenants, gpu, NULL, i);
            bin->usual_part = (float)bin->share.part;
            bin->share.part = loads.own / loads.all;
            own += loads.own;
            all += loads.all;
        }
        if (bin->users >= USERS_BOTH_RESTING)
            *(bin->users == USERS_BOTH_UNKNOWN ? &unknown_ns : &known_ns) += windows_overlap(
                &tenants->run->recording, means_time(means, i), means_time(means, i + 1));
    }

    if (unknown_ns > known_ns)
        gpu->unknown = NO_LOADS_REASON;
    for (struct usage_bin *bin = gpu->bins; bin < gpu->bins + means->bin_count; bin++) {
        if (bin->users == USERS_BOTH_UNKNOWN)
            bin->share.part = all > 0 ? own / all : 0.5;
        if (bin->users == USERS_BOTH_UNKNOWN || bin->ambiguous)
            bin->share.error = fmax(bin->share.part, 1 - bin->share.part);
    }
}

/* Whether the GPU had no work in or near a bin, and whether it had any process. Without `busy`, as
 * under MIG, the loads tell. */
static enum rest gpu_rest(const struct tenant_gpu *gpu, const struct channel_means *means, size_t i)
{
    const struct usage_bin *bin = &gpu->bins[i];
    double busy = binned_mean(means_find(means, gpu->busy), i, 2 * (size_t)NEAR_BINS);
    bool occupied = bin->resident || bin->users != USERS_NO_OTHERS;
    bool rests = !isnan(busy) || (occupied && !bin->unread && bin->users != USERS_ONLY_OTHERS);
    for (size_t near = i - MIN(i, 2 * (size_t)NEAR_BINS);
         near <= MIN(i + 2 * (size_t)NEAR_BINS, means->bin_count - 1); near++)
        rests &= !isnan(busy) || gpu->bins[near].own + gpu->bins[near].outside == 0;
    return !rests || busy > 0 ? REST_NONE : occupied ? REST_OCCUPIED : REST_EMPTY;
}

static void gpu_measure(struct tenant_gpu *gpu, const struct tenants *tenants)
{
    const struct channel_means *means = &tenants->means;
    gpu->bins = calloc(means->bin_count, sizeof(*gpu->bins));
    gpu_note_sampling(gpu, means, &tenants->run->gpus.items[gpu - tenants->gpus.items]);
    gpu_add_residents(gpu, tenants);
    gpu_add_neighbours(gpu, tenants, (int)(gpu - tenants->gpus.items));

    AUTO_FREE uint8_t *rests = malloc(means->bin_count);
    for (size_t i = 0; i < means->bin_count; i++)
        rests[i] = (uint8_t)gpu_rest(gpu, means, i);
    gpu->card = idle_draw_find(means_find(means, gpu->power), means_find(means, gpu->limit), rests);
    gpu_divide(gpu, tenants);
}

/* Whether the division goes by that channel. */
static bool tenants_need(const struct tenants *tenants, const struct channel *channel)
{
    const struct tenant_gpu *gpu =
        channel->gpu == NO_GPU ? NULL : &tenants->gpus.items[channel->gpu];
    if (!gpu || !gpu->wanted || (!gpu->has_neighbours && gpu->residents.count < 2))
        return false;
    return channel->pid != 0 || channel->known == METRIC_BUSY || channel == gpu->outside ||
           channel == gpu->power || channel == gpu->limit ||
           (channel->component && channel->known == METRIC_MEMORY_USED);
}

int tenants_measure(struct tenants *tenants)
{
    struct run *run = tenants->run;
    CLEANUP(array_cleanup) channel_list channels = {0};
    ARRAY_FOREACH(channel, &run->channels)
        if (tenants_need(tenants, *channel))
            ARRAY_PUSH(&channels, *channel);
    ARRAY_FOREACH(channel, &run->device_channels)
        if (tenants_need(tenants, *channel))
            ARRAY_PUSH(&channels, *channel);
    size_t bin_bytes = 0;

    /* Each slice, and each process with disjoint channels, is added to every bin. So their number
     * bounds the bins' too. */
    ARRAY_FOREACH(gpu, &tenants->gpus)
        if (gpu->wanted)
            bin_bytes += sizeof(struct usage_bin) + gpu->disjoint * sizeof(struct bin_sum);
    ARRAY_FOREACH(component, &run->components)
        bin_bytes += (*component)->gpu != NO_GPU ? sizeof(struct bin_sum) : 0;

    int r = means_read(&tenants->means, run, &channels, bin_bytes);
    ARRAY_FOREACH(gpu, &tenants->gpus)
        if (r == 0 && gpu->wanted)
            gpu_measure(gpu, tenants);
    return r;
}

void tenants_deinit(struct tenants *tenants)
{
    ARRAY_FOREACH(gpu, &tenants->gpus) {
        ARRAY_FREE(&gpu->residents);
        free(gpu->bins);
    }
    ARRAY_FREE(&tenants->gpus);
    free(tenants->slices);
    means_deinit(&tenants->means);
}
