/* Simulated GPUs, whose values are known exactly and whose faults come on request. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "daemon/sampler/backend.h"
#include "daemon/sampler/sim/faults.h"
#include "proto/base/text.h"
#include "proto/health/symptoms.h"

#define GIB 1073741824.0

/* mean + step × index + swing × sin(2π × (t / period + index / 8)). A metric without a
 * wave stays at its least value. */
static const struct wave {
    double mean, step, swing;
    int64_t period_s;
} waves[METRIC_COUNT] = {
    [METRIC_POWER] = {200, 20, 100, 4},
    [METRIC_ENERGY] = {200, 20, 100, 4},
    [METRIC_POWER_LIMIT] = {400, 20, 0, 1},
    [METRIC_BUSY] = {0.5, 0, 0.4, 4},
    [METRIC_MEMORY_BUSY] = {0.3, 0, 0.2, 4},
    [METRIC_MEMORY_USED] = {8 * GIB, GIB, 2 * GIB, 16},
    [METRIC_MEMORY_TOTAL] = {32 * GIB, GIB, 0, 1},
    [METRIC_TEMPERATURE] = {55, 0.5, 10, 16},
    [METRIC_MEMORY_TEMPERATURE] = {60, 0.5, 5, 16},
    [METRIC_CLOCK] = {1500e6, 10e6, 300e6, 8},
    [METRIC_MEMORY_CLOCK] = {2000e6, 10e6, 0, 1},
    [METRIC_PCIE_RX] = {2e6, 1e5, 1e6, 8},
    [METRIC_PCIE_TX] = {1e6, 1e5, 5e5, 8},
    [METRIC_PCIE_WIDTH] = {16, 0, 0, 1},
    [METRIC_PCIE_WIDTH_MAX] = {16, 0, 0, 1},
    [METRIC_PCIE_GENERATION] = {5, 0, 0, 1},
    [METRIC_PCIE_GENERATION_MAX] = {5, 0, 0, 1},
    [METRIC_LINK_RX] = {4e6, 1e5, 2e6, 8},
    [METRIC_LINK_TX] = {3e6, 1e5, 1e6, 8},
    [METRIC_LINK_ACTIVE] = {4, 0, 0, 1},
};

static double wave_angle(const struct wave *wave, int64_t index, int64_t time)
{
    int64_t period = wave->period_s * NS_PER_S;
    return 2 * M_PI * ((double)(time % period) / (double)period + (double)index / 8);
}

static double wave_level(const struct wave *wave, int64_t index, int64_t time)
{
    return wave->mean + wave->step * index + wave->swing * sin(wave_angle(wave, index, time));
}

static double wave_integral(const struct wave *wave, int64_t index, int64_t time)
{
    double turned = cos(wave_angle(wave, index, 0)) - cos(wave_angle(wave, index, time));
    return (wave->mean + wave->step * index) * ((double)time / NS_PER_S) +
           wave->swing * wave->period_s / (2 * M_PI) * turned;
}

/* A device-wide metric of GPU `index` at `time`. Energy and PCIe bytes count from time 0. */
static double signal_at(enum metric metric, int64_t index, int64_t time)
{
    const struct wave *wave = &waves[metric];
    if (metric == METRIC_THROTTLE_POWER)
        return sin(wave_angle(&waves[METRIC_POWER], index, time)) > 0.9;
    if (wave->period_s == 0)
        return catalogue[metric].least;
    return catalogue[metric].kind == KIND_LEVEL ? wave_level(wave, index, time)
                                                : wave_integral(wave, index, time);
}

#define POWER_PERIOD_NS (20 * NS_PER_MS)
#define POWER_BUFFER_NS (2400 * NS_PER_MS)
#define SMOOTHING_MEMORY 12 /* samples, after which nothing is left of one */
#define RARE_COUNTER_NS (30 * NS_PER_S)
#define HEALTH_REST_NS (500 * NS_PER_MS)
#define EVENT_POLL_US 50000
#define ID_SIZE 32

struct sim {
    const char *faults_path;
    int64_t events_until; /* the time of the last event passed on; the listening thread's own */
};

struct sim_sensor {
    int64_t period_ns, window_ns, lag_ns;
    double smoothing;
};

struct sim_device {
    const char *faults_path;
    int64_t index;
    double energy_wrap;
    struct sim_sensor sensor;
    int32_t unknown, polled; /* flags, but bools would leave padding */
};

/* One read in progress. */
struct sim_reading {
    struct reading *reading;
    const struct sim_device *device;
    fault_array faults;
    int64_t now;
};

/* Power or energy, with the bursts that faults add to the wave. */
static double load_at(const struct sim_reading *sim, enum metric metric, int64_t time)
{
    double value = signal_at(metric, sim->device->index, time);
    if (sim->device->unknown)
        value = waves[METRIC_POWER].mean * (metric == METRIC_ENERGY ? (double)time / NS_PER_S : 1);
    ARRAY_FOREACH(fault, &sim->faults) {
        double start = fault->numbers[0], end = fault->numbers[1], watts = fault->numbers[2];
        if (!fault_matches(fault, "burst", sim->device->index, NULL) || (double)time < start)
            continue;
        if (metric == METRIC_ENERGY)
            value += watts * (fmin((double)time, end) - start) / NS_PER_S;
        else if ((double)time < end)
            value += watts;
    }
    return value;
}

static double sensor_read(const struct sim_reading *sim, int64_t time)
{
    const struct sim_sensor *sensor = &sim->device->sensor;
    if (sensor->window_ns == 0)
        return load_at(sim, METRIC_POWER, time);

    double watts = 0;
    for (int64_t age = sensor->smoothing > 0 ? SMOOTHING_MEMORY : 0; age >= 0; age--) {
        int64_t end = (time / sensor->period_ns - age) * sensor->period_ns - sensor->lag_ns;
        double joules =
            load_at(sim, METRIC_ENERGY, end) - load_at(sim, METRIC_ENERGY, end - sensor->window_ns);
        watts = sensor->smoothing * watts +
                (1 - sensor->smoothing) * joules * NS_PER_S / (double)sensor->window_ns;
    }
    return watts;
}

static void report_metric(const struct sim_reading *sim, enum metric metric, int64_t time)
{
    int64_t index = sim->device->index;
    double value = signal_at(metric, index, time);
    if (metric == METRIC_POWER)
        value = sensor_read(sim, time);
    if (metric == METRIC_ENERGY) {
        value = load_at(sim, metric, time);
        const struct fault *reset = faults_find(&sim->faults, "reset", index, NULL);
        if (reset && time >= (int64_t)reset->numbers[0])
            value -= load_at(sim, metric, (int64_t)reset->numbers[0]);
        if (sim->device->energy_wrap > 0)
            value = fmod(value, sim->device->energy_wrap);
    }

    ARRAY_FOREACH(fault, &sim->faults)
        if (fault_matches(fault, "set", index, catalogue[metric].name) && fault->word[0] &&
            (double)time >= fault->numbers[1])
            value = fault->numbers[0];

    reading_at(sim->reading, time);
    if (faults_find(&sim->faults, "sentinel", index, catalogue[metric].name))
        reading_raw(sim->reading, metric, UINT32_MAX, 32, 1e-3);
    else
        reading_value(sim->reading, metric, value);
}

static void report_present(const struct sim_reading *sim)
{
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        if (reading_wants(sim->reading, metric))
            report_metric(sim, metric, sim->now);
}

static void report_power(const struct sim_reading *sim)
{
    if (sim->device->polled) {
        report_present(sim);
        return;
    }
    int64_t oldest = MAX(sim->now - POWER_BUFFER_NS, 1), period = sim->device->sensor.period_ns;
    for (int64_t time = roundup(oldest, period); time <= sim->now; time += period)
        report_metric(sim, METRIC_POWER, time);
}

static void report_processes(const struct sim_reading *sim)
{
    ARRAY_FOREACH(fault, &sim->faults) {
        if (!fault_matches(fault, "process", sim->device->index, NULL))
            continue;
        int64_t pid = (int64_t)fault->numbers[0];
        reading_process(sim->reading, METRIC_PROCESS_MEMORY, pid, fault->numbers[1]);
        reading_process(sim->reading, METRIC_PROCESS_BUSY, pid, fault->numbers[2]);
    }
}

enum sim_source {
    SIM_STATUS,
    SIM_POWER,
    SIM_ENERGY,
    SIM_THERMAL,
    SIM_PCIE,
    SIM_PROCESSES,
    SIM_HEALTH,
};

static const struct {
    const char *name;
    void (*report)(const struct sim_reading *sim);
} sources[] = {
    [SIM_POWER] = {"power", report_power},     [SIM_ENERGY] = {"energy", report_present},
    [SIM_STATUS] = {"status", report_present}, [SIM_THERMAL] = {"thermal", report_present},
    [SIM_PCIE] = {"pcie", report_present},     [SIM_PROCESSES] = {"processes", report_processes},
    [SIM_HEALTH] = {"health", report_present},
};

static void sim_read(struct reading *reading, void *device)
{
    struct sim_reading sim = {.reading = reading, .device = device};
    int64_t index = sim.device->index;
    enum sim_source source = reading_argument(reading);
    sim.faults = faults_load(sim.device->faults_path);
    faults_inject(&sim.faults, index, sources[source].name);

    sim.now = roundup(clock_now(), NS_PER_US);
    if (faults_find(&sim.faults, "vanish", index, NULL))
        gpu_lost(reading_gpu(reading), "the simulated GPU has fallen off the bus");
    else
        sources[source].report(&sim);
    ARRAY_FREE(&sim.faults);
}

/* Of the metrics that are not listed, those of health come from SIM_HEALTH, and the rest from
 * SIM_STATUS. */
static const enum sim_source metric_sources[METRIC_COUNT] = {
    [METRIC_POWER] = SIM_POWER,
    [METRIC_ENERGY] = SIM_ENERGY,
    [METRIC_TEMPERATURE] = SIM_THERMAL,
    [METRIC_MEMORY_TEMPERATURE] = SIM_THERMAL,
    [METRIC_PCIE_RX] = SIM_PCIE,
    [METRIC_PCIE_TX] = SIM_PCIE,
    [METRIC_PROCESS_MEMORY] = SIM_PROCESSES,
    [METRIC_PROCESS_BUSY] = SIM_PROCESSES,
};

/* Each of the source's metrics has a sensor like `sensor`. */
static void sim_add(struct sampled_gpu *gpu, enum sim_source which, struct source source,
                    struct sensor sensor)
{
    struct sensor sensors[METRIC_COUNT];
    for (sensor.metric = 0; sensor.metric < METRIC_COUNT; sensor.metric++) {
        const struct metric_info *info = &catalogue[sensor.metric];
        sensor.accumulator = info->kind != KIND_LEVEL;
        enum sim_source served_by =
            metric_is_of_health(sensor.metric) ? SIM_HEALTH : metric_sources[sensor.metric];
        if (served_by == which && !metric_is_of_host(sensor.metric))
            sensors[source.sensor_count++] = sensor;
    }
    source.sensors = sensors;
    source.name = sources[which].name;
    source.read = sim_read;
    source.argument = which;
    gpu_add_source(gpu, &source);
}

static int sim_attach(void *state, struct sampled_gpu *gpu, void *handle)
{
    (void)state;
    const struct sim_device *device = handle;
    double limit = signal_at(METRIC_POWER_LIMIT, device->index, 0);
    const struct sim_sensor *sensor = &device->sensor;
    struct source buffer = {.period_ns = sensor->period_ns, .buffer_ns = POWER_BUFFER_NS};
    struct sensor known = {.characterised = true,
                           .window_ns = sensor->window_ns,
                           .lag_ns = sensor->lag_ns,
                           .smoothing = sensor->smoothing};
    sim_add(gpu, SIM_POWER, device->polled ? (struct source){0} : buffer,
            device->unknown || device->polled ? (struct sensor){0} : known);
    sim_add(gpu, SIM_ENERGY, (struct source){.rest_ns = device->unknown ? RARE_COUNTER_NS : 0},
            (struct sensor){.wrap = device->energy_wrap, .rate_max = limit});
    static const enum sim_source others[] = {SIM_STATUS, SIM_THERMAL, SIM_PCIE, SIM_PROCESSES};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        sim_add(gpu, others[i], (struct source){0}, (struct sensor){0});
    sim_add(gpu, SIM_HEALTH, (struct source){.rest_ns = HEALTH_REST_NS}, (struct sensor){0});
    return 0;
}

static void id_format(char *id, int64_t index)
{
    snprintf(id, ID_SIZE, "sim-%" PRId64, index);
}

static void device_choose_sensor(struct sim_device *device, const fault_array *faults)
{
    const struct fault *asked = faults_find(faults, "sensor", device->index, NULL);
    device->sensor = (struct sim_sensor){.period_ns = POWER_PERIOD_NS};
    if (faults_find(faults, "lag", device->index, NULL))
        device->sensor = (struct sim_sensor){POWER_PERIOD_NS, POWER_PERIOD_NS, 10 * NS_PER_MS, 0.2};
    if (asked)
        device->sensor = (struct sim_sensor){
            llround(MAX(asked->numbers[0], 1) * NS_PER_MS), llround(asked->numbers[1] * NS_PER_MS),
            llround(asked->numbers[2] * NS_PER_MS), asked->numbers[3]};
    device->unknown = asked != NULL;
    device->polled = faults_find(faults, "polled", device->index, NULL) != NULL;
}

static int sim_scan(void *state, struct host *host)
{
    const struct sim *sim = state;
    CLEANUP(array_cleanup) fault_array faults = faults_load(sim->faults_path);
    ARRAY_FOREACH(fault, &faults)
        if (!text_list_has(FAULT_KINDS, fault->kind))
            host_set_reason(host, "%s asks for the unknown fault '%s'", sim->faults_path,
                            fault->kind);

    int r = 0;
    for (int64_t index = 0; r == 0 && index < host_simulated(host); index++) {
        if (faults_find(&faults, "unplug", index, NULL))
            continue;
        char id[ID_SIZE], pci[ID_SIZE];
        id_format(id, index);
        snprintf(pci, sizeof(pci), "ffff:%02x:00.0", (unsigned)index + 1);
        const struct fault *wrap = faults_find(&faults, "wrap", index, NULL);
        struct sim_device device = {sim->faults_path, index,
                                    .energy_wrap = wrap ? wrap->numbers[0] : 0};
        device_choose_sensor(&device, &faults);
        struct gpu_record record = {
            .id = id, .pci = pci, .name = "Simulated GPU", .rank = {true, index}};
        r = host_add_gpu(host, &record, &device, sizeof(device));
        if (r == 0 && faults_find(&faults, "cpu", index, NULL)) {
            snprintf(id, sizeof(id), "sim-cpu-%" PRId64, index);
            record = (struct gpu_record){.id = id, .name = "Simulated CPU", .kind = DEVICE_CPU};
            r = host_add_gpu(host, &record, &device, sizeof(device));
        }
    }
    return r;
}

static int sim_listen(void *state, struct host *host)
{
    struct sim *sim = state;
    if (!sim->faults_path)
        return -ENOENT;

    CLEANUP(array_cleanup) fault_array faults = faults_load(sim->faults_path);
    int64_t since = sim->events_until, now = clock_now();
    ARRAY_FOREACH(fault, &faults) {
        int64_t time = (int64_t)fault->numbers[0];
        const char *name = text_equal(fault->kind, "event")     ? EVENT_XID
                           : text_equal(fault->kind, "recover") ? EVENT_RESET
                                                                : NULL;
        if (!name || time <= since || time > now)
            continue;
        char id[ID_SIZE];
        id_format(id, fault->gpu);
        int64_t code = (int64_t)fault->numbers[1];
        host_event(host,
                   &(struct event_record){time, id, name, code, event_meaning(name, code).text});
        sim->events_until = MAX(sim->events_until, time);
    }
    usleep(EVENT_POLL_US);
    return 0;
}

static int sim_open(struct host *host, void **state)
{
    struct sim *sim = malloc(sizeof(*sim));
    if (!sim)
        return -ENOMEM;
    *sim = (struct sim){.faults_path = getenv("GPUREEL_SIM_FAULTS"), .events_until = clock_now()};
    host_set_library(host, "simulator " GPUREEL_RELEASE);
    *state = sim;
    return 0;
}

extern const struct backend sim_counters_backend;

const struct backend sim_backend = {
    .vendor = "sim",
    .counting = &sim_counters_backend,
    .open = sim_open,
    .scan = sim_scan,
    .attach = sim_attach,
    .listen = sim_listen,
};
