/* The made-up GPUs behind our Level Zero driver, which tests describe in the folder
 * FAKE_LEVEL_ZERO.
 *
 * Its file `devices` names their files, and is read once, as a real driver looks once. Each of
 * those is read again at every call. A line there is a word and numbers; tests/system/fake_intel.py
 * writes them. The driver appends its callers' mistakes to `violations`. */
#pragma once

#include <level_zero/ze_ddi.h>
#include <level_zero/zes_ddi.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>

#define EXPORT __attribute__((visibility("default")))

/* For an entry point that only newer headers declare. */
#define NAMED(symbol) __asm__(symbol)

#define DEVICES_MAX 8
#define PARTS_MAX 16
#define FIELDS_MAX 9

enum family {
    FAMILY_DEVICE,
    FAMILY_POWER,
    FAMILY_ENGINE,
    FAMILY_CLOCK,
    FAMILY_TEMPERATURE,
    FAMILY_MEMORY,
    FAMILY_PCIE,
    FAMILY_PROCESS,
    FAMILY_METRICS,
    FAMILY_TILE,
    FAMILY_RAS,
    FAMILY_PORT,
    FAMILY_STATE,
    FAMILY_COUNT,
};

/* What every handle points to: the `index`th line of a family in a device's file. */
struct object {
    enum family family;
    unsigned device, index;
    unsigned long generation; /* of the device when the driver started; a reset begins another */
    double clock_origin;      /* the first number of its "metrics" line at that time */
};

/* The numbers of a "device" line after its generation. */
enum {
    BUS = 1,
    SLOT,
    SERIAL,
    TILES,
};

/* The first two numbers of a part's line. The rest depend on its family. */
enum {
    KIND,
    TILE,
    FIRST_VALUE,
};

/* Reads `devices`, and gives how many there are. */
unsigned hardware_start(void);

struct object *hardware_object(unsigned device, enum family family, unsigned index);

/* Starts the driver's call `function`: checks the handle, acts out any fault, and fills `fields`
 * from the handle's line. */
ze_result_t hardware_enter(const char *function, const void *handle, enum family family,
                           double fields[FIELDS_MAX]);

/* False if the device has no such line. */
bool hardware_line(const struct object *object, double fields[FIELDS_MAX]);

/* CLOCK_BOOTTIME in seconds, from which counters are worked out. */
double hardware_time(void);

/* Notes a mistake of the caller's unless `holds`. */
void hardware_expect(bool holds, const char *function, const char *expected);

/* Opens a file of the folder. */
FILE *hardware_open(const char *name, const char *mode);

#define ENTER(handle, family)                                                                      \
    double fields[FIELDS_MAX];                                                                     \
    ze_result_t entered = hardware_enter(__func__, handle, family, fields);                        \
    if (entered != ZE_RESULT_SUCCESS)                                                              \
    return entered

/* The loader's validation layer does not check these. */
#define EXPECT_TYPE(structure, type) hardware_expect((structure)->stype == (type), __func__, #type)

#define DESCRIBE(out, type)                                                                        \
    EXPECT_TYPE(out, type);                                                                        \
    (out)->onSubdevice = fields[TILE] >= 0;                                                        \
    (out)->subdeviceId = (uint32_t)fmax(fields[TILE], 0)

#define TABLE(name, type, ...)                                                                     \
    ze_result_t zesGet##name##ProcAddrTable(ze_api_version_t version, __typeof__(type) *pDdiTable) \
    {                                                                                              \
        (void)version;                                                                             \
        *pDdiTable = (type){__VA_ARGS__};                                                          \
        return ZE_RESULT_SUCCESS;                                                                  \
    }

/* Whether the caller has started Sysman, in either way. */
bool driver_has_sysman(void);

/* Lists a device's parts of one family, as the zesDeviceEnum calls do. */
ze_result_t parts_enumerate(const char *function, const void *device, enum family family,
                            uint32_t *count, void *handles);

/* For a loader that knows zesInit. */
#define FIRST_VERSION_WITH_ZES_INIT ZE_MAKE_VERSION(1, 5)
EXPORT ze_result_t sysman_init(uint32_t flags);
EXPORT ze_result_t sysman_driver_get(uint32_t *count, ze_driver_handle_t *drivers);
EXPORT ze_result_t sysman_device_get(ze_driver_handle_t driver, uint32_t *count,
                                     ze_device_handle_t *devices);

/* Later headers' zes_fabric_port_error_counters_t, and the call that fills it. */
#define PORT_ERROR_COUNTERS_TYPE 0x2a
struct port_error_counters {
    int stype;
    void *pNext;
    uint64_t linkFailureCount, fwCommErrorCount, fwErrorCount, linkDegradeCount;
};
EXPORT ze_result_t port_get_errors(zes_fabric_port_handle_t port, struct port_error_counters *out);
