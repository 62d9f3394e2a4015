#include "ctl/figures/kernels/device_metering.h"

#include "ctl/reel/slices.h"

void stretch_meter_start(struct stretch_meter *meter, const struct run *run, int gpu)
{
    if (meter->stretches.count == 0)
        return;
    meter->edges = edges_from_ranges(&meter->stretches, run->names.all.count);
    ARRAY_FREE(&meter->stretches);
    if (gpu == NOT_SAMPLED)
        return;
    meter->accounts = calloc(run->names.all.count, sizeof(*meter->accounts));
    meter_init(&meter->meter, run, gpu, &meter->edges, meter->accounts);
}

void stretch_meter_deinit(struct stretch_meter *meter)
{
    meter_deinit(&meter->meter);
    ARRAY_FREE(&meter->stretches);
    ARRAY_FREE(&meter->edges);
    free(meter->accounts);
}

void device_metering_init(struct device_metering *metering, struct run *run)
{
    *metering = (struct device_metering){.run = run};
    metering->times = calloc(run->names.all.count + 1, sizeof(*metering->times));
    ARRAY_EXTEND(&metering->devices, run->work.devices.count);
}

void device_metering_deinit(struct device_metering *metering)
{
    ARRAY_FOREACH(device, &metering->devices)
        stretch_meter_deinit(device);
    ARRAY_FREE(&metering->devices);
    free(metering->times);
}

void device_metering_add(struct device_metering *metering, size_t device, struct range stretch)
{
    if (stretch.start <= stretch.end)
        ARRAY_PUSH(&metering->devices.items[device].stretches, stretch);
}

static void device_metering_readings(void *context, const struct readings *readings)
{
    struct device_metering *metering = context;
    ARRAY_FOREACH(device, &metering->devices)
        if (device->accounts && device->meter.gpu == readings->series->channel->gpu)
            meter_take_readings(&device->meter, readings);
}

static void device_metering_increment(void *context, const struct increment *increment)
{
    struct device_metering *metering = context;
    ARRAY_FOREACH(device, &metering->devices)
        if (device->accounts && device->meter.gpu == increment->series->channel->gpu)
            meter_take_increment(&device->meter, increment);
}

/* An older PyTorch tells only a device's name. That is enough where the run has one GPU. */
static int device_gpu(const struct run *run, const struct device *device)
{
    return device->id == device->name && run->gpus.count == 1 ? 0 : device->gpu;
}

static void device_metering_start(struct device_metering *metering, const char *what)
{
    struct run *run = metering->run;
    size_t names = run->names.all.count;
    struct budget budget = budget_for(run->size);
    bool affordable = budget_hold(&budget, run->work.devices.count * names * METER_NAME_BYTES);
    if (!affordable)
        run_warn(run, "too many names for the reel's size; %s get no energy", what);
    for (size_t i = 0; i < metering->devices.count; i++) {
        ranges_order_by_end(&metering->devices.items[i].stretches);
        stretch_meter_start(&metering->devices.items[i], run,
                            affordable ? device_gpu(run, &run->work.devices.items[i])
                                       : NOT_SAMPLED);
    }
}

/* `opened_at` is by name. */
static void times_add_device(struct device_time *times, const struct stretch_meter *device,
                             const struct run *run, int64_t *opened_at)
{
    ARRAY_FOREACH(edge, &device->edges) {
        int64_t since = opened_at[edge->name];
        opened_at[edge->name] = edge->time;
        if (edge->opens)
            continue;
        int64_t metered =
            device->accounts ? windows_overlap(&run->recording, since, edge->time) : 0;
        times[edge->name].length_s += seconds(edge->time - since);
        times[edge->name].energy.missing_s += seconds(edge->time - since - metered);
    }
    for (size_t name = 0; device->accounts && name < device->edges.name_count; name++)
        account_add(&times[name].energy, &device->accounts[name]);
}

int device_metering_run(struct device_metering *metering, const char *what)
{
    struct run *run = metering->run;
    struct stream_visitor visitor = {.readings = device_metering_readings,
                                     .increment = device_metering_increment,
                                     .gathers = true};

    /* A device's own time holds the work, whatever the program did to wait for it. */
    size_t unsynchronised = run->unsynchronised.count;
    run->unsynchronised.count = 0;
    device_metering_start(metering, what);
    int r = run_stream(run, &visitor, metering);
    AUTO_FREE int64_t *opened_at = calloc(run->names.all.count + 1, sizeof(*opened_at));
    ARRAY_FOREACH(device, &metering->devices) {
        if (r == 0 && device->accounts)
            meter_finish(&device->meter);
        times_add_device(metering->times, device, run, opened_at);
    }
    run->unsynchronised.count = unsynchronised;
    return r;
}
