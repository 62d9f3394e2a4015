#include "tests/fakes/level_zero/hardware.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "proto/base/cleanup.h"
#include "proto/base/clock.h"

#define GENERATION 0 /* the first number of the device's own line */

static const char *const family_words[FAMILY_COUNT] = {
    "device",  "power",   "engine", "clock", "temperature", "memory", "pcie",
    "process", "metrics", "tile",   "ras",   "port",        "state",
};

/* Constant once the driver has started. */
static char names[DEVICES_MAX][32];
static struct object objects[DEVICES_MAX][FAMILY_COUNT][PARTS_MAX];

FILE *hardware_open(const char *name, const char *mode)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/%s", getenv("FAKE_LEVEL_ZERO"), name);
    return fopen(path, mode);
}

void hardware_expect(bool holds, const char *function, const char *expected)
{
    CLEANUP(fclosep) FILE *file = holds ? NULL : hardware_open("violations", "a");
    if (file)
        fprintf(file, "%s expects %s\n", function, expected);
}

double hardware_time(void)
{
    return (double)clock_now() / NS_PER_S;
}

static bool line_read(unsigned device, const char *word, unsigned index, double fields[FIELDS_MAX])
{
    CLEANUP(fclosep) FILE *file = hardware_open(names[device], "r");
    for (char line[256]; file && fgets(line, sizeof(line), file);) {
        char *rest = line + strlen(word);
        if (strncmp(line, word, strlen(word)) != 0 || *rest != ' ' || index-- > 0)
            continue;
        for (size_t i = 0; i < FIELDS_MAX; i++)
            fields[i] = strtod(rest, &rest);
        return true;
    }
    return false;
}

bool hardware_line(const struct object *object, double fields[FIELDS_MAX])
{
    return line_read(object->device, family_words[object->family], object->index, fields);
}

/* Intel's driver opens each GPU through its link in by-path, and leaves it out if that fails. A
 * test that makes no link has a GPU that always opens. */
static bool device_opens(const char *pci)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "/dev/dri/by-path/pci-%s-render", pci);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 || errno == ENOENT;
}

unsigned hardware_start(void)
{
    unsigned count = 0;
    CLEANUP(fclosep) FILE *file = hardware_open("devices", "r");
    while (file && count < DEVICES_MAX && fscanf(file, "%31s", names[count]) == 1) {
        if (!device_opens(names[count]))
            continue;
        double fields[FIELDS_MAX] = {0};
        double metrics[FIELDS_MAX] = {0};
        line_read(count, "device", 0, fields);
        line_read(count, "metrics", 0, metrics);
        for (enum family family = 0; family < FAMILY_COUNT; family++)
            for (unsigned index = 0; index < PARTS_MAX; index++)
                objects[count][family][index] = (struct object){
                    family, count, index, (unsigned long)fields[GENERATION], metrics[0]};
        count++;
    }
    return count;
}

struct object *hardware_object(unsigned device, enum family family, unsigned index)
{
    return &objects[device][family][index];
}

/* A line named for a function gives its result; or -1 to abort in it, or -2 to hang. */
static ze_result_t fault_act(const char *function, unsigned device)
{
    double fields[FIELDS_MAX];
    if (!line_read(device, function, 0, fields))
        return ZE_RESULT_SUCCESS;
    if (fields[0] == -1)
        abort();
    while (fields[0] == -2)
        pause();
    return (ze_result_t)fields[0];
}

ze_result_t hardware_enter(const char *function, const void *handle, enum family family,
                           double fields[FIELDS_MAX])
{
    const struct object *object = handle;
    hardware_expect(driver_has_sysman(), function, "Sysman to be started");
    hardware_expect(object->family == family, function, family_words[family]);

    if (!line_read(object->device, "device", 0, fields) ||
        (unsigned long)fields[GENERATION] != object->generation)
        return ZE_RESULT_ERROR_DEVICE_LOST;
    ze_result_t result = fault_act(function, object->device);
    if (result == ZE_RESULT_SUCCESS && !hardware_line(object, fields))
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    return result;
}

ze_result_t parts_enumerate(const char *function, const void *device, enum family family,
                            uint32_t *count, void *handles)
{
    double fields[FIELDS_MAX];
    ze_result_t result = hardware_enter(function, device, FAMILY_DEVICE, fields);
    if (result != ZE_RESULT_SUCCESS)
        return result;

    struct object *parts = objects[((const struct object *)device)->device][family];
    uint32_t found = 0;
    for (; found < PARTS_MAX && hardware_line(&parts[found], fields); found++)
        if (handles && found < *count)
            ((void **)handles)[found] = &parts[found];
    if (*count == 0 || *count > found)
        *count = found;
    return ZE_RESULT_SUCCESS;
}
