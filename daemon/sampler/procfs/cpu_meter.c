#include "daemon/sampler/procfs/cpu_meter.h"

#include <fnmatch.h>
#include <glob.h>
#include <math.h>

#include "proto/base/cleanup.h"
#include "proto/base/sysfs.h"
#include "proto/base/text.h"

#define SPACING_NS (500 * NS_PER_MS)
#define SPACING_MIN_NS (400 * NS_PER_MS) /* also for the reads at a session's edges */
#define SPACING_MAX_NS (30 * NS_PER_S)   /* RAPL wraps after as little as 65 kJ */

/* A counter that falls has wrapped, unless that would take more power than any socket draws. */
#define SOCKET_WATTS_MAX 5000

/* Two reads of one counter, one just after the other, differ by less. */
#define SAME_COUNTER_J 100

#define MICRO 1e-6

#define NO_SENSOR                                                                                  \
    "this host shows no RAPL package and no Grace power sensor, as is usual in a virtual machine " \
    "or a container; on a real host, load the module intel_rapl_msr or acpi_power_meter"
#define DENIED                                                                                     \
    "only root may read the CPU's energy; the system's gpureel service reads it for every user"

/* Only the first kind that the host has is read, since the others measure the same again. Left out
 * are psys and Grace's module, which hold more than the CPU, and the zones within a package. */
static const struct cpu_sensor_kind {
    const char *source;
    const char *folders, *name_file, *name; /* the first and the last are patterns */
    const char *value_file;
    bool is_counter;
} kinds[] = {
    {"RAPL", "/sys/class/powercap/intel-rapl:*", "name", "package-*", "energy_uj", true},
    {"RAPL", "/sys/class/powercap/intel-rapl-mmio:*", "name", "package-*", "energy_uj", true},
    {CPU_SOURCE_SAMPLED, "/sys/class/hwmon/*/device", "power1_oem_info", "Grace Power Socket*",
     "power1_average", false},
    {CPU_SOURCE_SAMPLED, "/sys/class/hwmon/*/device", "power1_oem_info", "CPU Power Socket*",
     "power1_average", false},
};

/* Linux before 6.12 can list each die of an AMD package, and they all show that package's one
 * counter. Intel's dies have a counter each. */
static bool sensor_repeats(const struct cpu_sensor *sensor, const struct cpu_sensor *known)
{
    const char *die = strstr(sensor->name, "-die-");
    if (!die || strncmp(sensor->name, known->name, (size_t)(die - sensor->name) + 1) != 0)
        return text_equal(sensor->name, known->name);

    char cpu[128];
    int64_t own, other;
    return sysfs_read_text("/proc", "cpuinfo", cpu, sizeof(cpu)) == 0 &&
           !strstr(cpu, "GenuineIntel") &&
           sysfs_read_number(sensor->folder, "energy_uj", &own) == 0 &&
           sysfs_read_number(known->folder, "energy_uj", &other) == 0 &&
           fabs((double)own - (double)other) * MICRO < SAME_COUNTER_J;
}

/* Gives 0 or -ENOMEM. */
static int meter_find(struct cpu_meter *meter, const struct cpu_sensor_kind *kind)
{
    CLEANUP(globfree) glob_t found = {0};
    if (glob(kind->folders, 0, NULL, &found) == GLOB_NOSPACE)
        return -ENOMEM;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct cpu_sensor sensor = {0};
        snprintf(sensor.folder, sizeof(sensor.folder), "%s", found.gl_pathv[i]);
        bool wanted = sysfs_read_text(sensor.folder, kind->name_file, sensor.name,
                                      sizeof(sensor.name)) == 0 &&
                      fnmatch(kind->name, sensor.name, 0) == 0;
        ARRAY_FOREACH(known, &meter->sensors)
            wanted = wanted && !sensor_repeats(&sensor, known);
        if (!wanted)
            continue;
        if (kind->is_counter)
            (void)sysfs_read_number(sensor.folder, "max_energy_range_uj", &sensor.range_uj);
        if (ARRAY_PUSH(&meter->sensors, sensor) < 0)
            return -ENOMEM;
    }
    return 0;
}

int cpu_meter_attach(struct cpu_meter *meter, struct sampled_gpu *host,
                     void (*read)(struct reading *, void *))
{
    for (size_t i = 0; !meter->kind && i < COUNT_OF(kinds); i++) {
        meter->sensors.count = 0;
        if (meter_find(meter, &kinds[i]) < 0)
            return -ENOMEM;
        meter->kind = meter->sensors.count > 0 ? &kinds[i] : NULL;
    }

    /* A power sensor keeps no count, so it is read at the full pace whatever sessions ask for. */
    bool sampled = meter->kind && !meter->kind->is_counter;
    gpu_add_source(host, &(struct source){meter->kind ? meter->kind->source : "CPU energy", read,
                                          .rest_ns = meter->kind ? SPACING_NS : SPACING_MAX_NS,
                                          .longest_ns = sampled ? SPACING_NS : SPACING_MAX_NS,
                                          SENSORS({METRIC_CPU_ENERGY, .accumulator = true},
                                                  {METRIC_CPU_POWER, .accumulator = true})});
    return 0;
}

/* The joules from the sensor's `last` to its `next`, or NAN if its counter was reset. */
static double sensor_joules(const struct cpu_sensor *sensor, bool is_counter, double elapsed_s)
{
    double last = (double)sensor->last * MICRO, next = (double)sensor->next * MICRO;
    if (!is_counter)
        return (last + next) / 2 * elapsed_s;
    if (next >= last)
        return next - last;
    double wrapped = next - last + (double)sensor->range_uj * MICRO;
    return wrapped >= 0 && wrapped <= SOCKET_WATTS_MAX * elapsed_s ? wrapped : NAN;
}

/* Takes a reading of every socket, or of none. Gives 0 or a negative errno. */
static int meter_advance(struct cpu_meter *meter, int64_t now)
{
    ARRAY_FOREACH(sensor, &meter->sensors) {
        int r = sysfs_read_number(sensor->folder, meter->kind->value_file, &sensor->next);
        if (r < 0 || sensor->next < 0)
            return r ?: -ERANGE;
    }

    double elapsed_s = (double)(now - meter->time) / NS_PER_S;
    ARRAY_FOREACH(sensor, &meter->sensors) {
        meter->joules += sensor_joules(sensor, meter->kind->is_counter, elapsed_s);
        sensor->last = sensor->next;
    }

    /* Readers take a total that falls for a reset, and give that interval no energy. */
    if (!meter->time || isnan(meter->joules))
        meter->joules = 0;
    meter->time = now;
    return 0;
}

/* Within the least spacing, the latest reading is given again. The core takes it only once. */
void cpu_meter_read(struct cpu_meter *meter, struct reading *reading)
{
    if (!meter->kind) {
        reading_failed(reading, NO_SENSOR);
        return;
    }
    int64_t now = clock_now();
    int r = !meter->time || now - meter->time >= SPACING_MIN_NS ? meter_advance(meter, now) : 0;
    if (r == -EACCES || r == -EPERM) {
        reading_failed(reading, DENIED);
    } else if (r < 0) {
        reading_failed(reading, "the CPU's %s cannot be read: %s", meter->kind->value_file,
                       strerror(-r));
    } else {
        reading_at(reading, meter->time);
        reading_value(reading, METRIC_CPU_ENERGY, floor(meter->joules));
        reading_value(reading, METRIC_CPU_POWER, floor(meter->joules));
    }
}
