#include "ctl/figures/kernels/occupancy.h"

#include "ctl/reel/directory.h"

/* No sensor sees a GPU rest for less than this. */
#define REST_MIN_NS (100 * NS_PER_US)

/* What the rounding of seconds can leave over, as a share. */
#define ROUNDING 1e-6

static struct stretch_meter *occupancy_gpu(const struct occupancy *occupancy,
                                           const struct occupied *occupied)
{
    int gpu = occupancy->run->work.devices.items[occupied->device].gpu;
    return gpu == NOT_SAMPLED ? NULL : &occupancy->gpus[gpu];
}

static bool occupancy_is_affordable(const struct occupancy *occupancy)
{
    const struct run *run = occupancy->run;
    struct budget budget = budget_for(run->size);
    return budget_hold(&budget,
                       occupancy->stretches * sizeof(struct range) +
                           occupancy->all.count * DIRECTORY_ITEM_BYTES +
                           run->work.devices.count * run->names.all.count * METER_NAME_BYTES);
}

static void occupancy_end_stretch(struct occupancy *occupancy, struct occupied *occupied)
{
    struct stretch_meter *gpu = occupancy_gpu(occupancy, occupied);
    struct range stretch = {occupied->since, occupied->until, occupied->name, 0};
    occupied->stretched += stretch.end - stretch.start;
    if (!gpu || !occupancy_is_affordable(occupancy))
        return;
    occupancy->stretches++;
    ARRAY_PUSH(&gpu->stretches, stretch);
}

/* Kernels come by start, so only the front of a kernel can overlap earlier ones. */
static void occupancy_add(struct occupancy *occupancy, const struct kernel *kernel, uint32_t name)
{
    uint64_t key = (uint64_t)kernel->device << 32 | name;
    struct occupied *occupied = map_get(&occupancy->by_key, key);
    if (!occupied) {
        occupied = map_add_new(&occupancy->by_key, key, sizeof(*occupied));
        ARRAY_PUSH(&occupancy->all, occupied);
        *occupied = (struct occupied){
            .device = kernel->device, .name = name, .since = kernel->start, .until = kernel->start};
    }
    if (kernel->start - occupied->until >= REST_MIN_NS) {
        occupancy_end_stretch(occupancy, occupied);
        occupied->since = kernel->start;
    }
    occupied->length += MAX(kernel->end - MAX(kernel->start, occupied->until), 0);
    occupied->until = MAX(occupied->until, kernel->end);
}

static void occupancy_gather(struct occupancy *occupancy)
{
    const struct traced_work *work = &occupancy->run->work;
    ARRAY_FOREACH(kernel, &work->kernels) {
        if (kernel->is_copy)
            continue;
        occupancy->traced = true;
        for (const struct scope *scope = work_scope(work, kernel->scope); scope;
             scope = work_scope(work, scope->outer))
            occupancy_add(occupancy, kernel, scope->name);
    }
    ARRAY_FOREACH(occupied, &occupancy->all)
        occupancy_end_stretch(occupancy, *occupied);
}

void occupancy_init(struct occupancy *occupancy, struct run *run)
{
    *occupancy = (struct occupancy){.run = run};
    occupancy->gpus = calloc(run->gpus.count + 1, sizeof(*occupancy->gpus));
    occupancy->gpu_count = run->gpus.count;

    occupancy_gather(occupancy);
    if (occupancy->all.count > 0 && !occupancy_is_affordable(occupancy)) {
        run_warn(run, "too many kernels for the reel's size; they get no energy");
        return;
    }
    for (size_t i = 0; i < occupancy->gpu_count; i++)
        stretch_meter_start(&occupancy->gpus[i], run, (int)i);
}

struct meter *occupancy_meter(const struct occupancy *occupancy, size_t gpu)
{
    return gpu < occupancy->gpu_count && occupancy->gpus[gpu].accounts ? &occupancy->gpus[gpu].meter
                                                                       : NULL;
}

struct energy_account occupancy_energy(const struct occupancy *occupancy,
                                       const struct occupied *occupied)
{
    const struct stretch_meter *gpu = occupancy_gpu(occupancy, occupied);
    double length_s = seconds(occupied->length);
    if (!gpu || !gpu->accounts || occupied->stretched == 0)
        return (struct energy_account){.missing_s = length_s};

    /* The rests inside its stretches are taken out again, at the stretches' mean power. */
    const struct energy_account *whole = &gpu->accounts[occupied->name];
    double share = (double)occupied->length / (double)occupied->stretched;
    double missing_s = length_s - share * whole->covered_s;
    return (struct energy_account){.joules = share * whole->joules,
                                   .error = whole->error,
                                   .disputed = whole->disputed,
                                   .covered_s = share * whole->covered_s,
                                   .missing_s = missing_s > ROUNDING * length_s ? missing_s : 0,
                                   .sharp_s = share * whole->sharp_s};
}

void occupancy_deinit(struct occupancy *occupancy)
{
    for (size_t i = 0; i < occupancy->gpu_count; i++)
        stretch_meter_deinit(&occupancy->gpus[i]);
    free(occupancy->gpus);
    ARRAY_FREE(&occupancy->all);
    map_free_all(&occupancy->by_key);
}
