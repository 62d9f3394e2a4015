/* Sysman's calls on the parts of a device, named as in device.c. */
#include <math.h>

#include "proto/base/array.h"
#include "tests/fakes/level_zero/hardware.h"

/* The numbers of each family's line, after its kind and tile. */
enum {
    JOULES = FIRST_VALUE, /* on the counter at the time SINCE */
    SINCE,
    WATTS,
    LIMIT_WATTS,
    WRAP_JOULES,
    STEP_JOULES, /* 1 on the Arc A-series */
    BURST_WATTS,
};
enum {
    SHARE = FIRST_VALUE,
    TICKS_PER_S,
};
enum {
    MEGAHERTZ = FIRST_VALUE,
    THROTTLE_REASONS,
};
enum {
    SIZE = FIRST_VALUE,
    FREE,
    BYTES_PER_S, /* half read, half written */
    BYTES_PER_S_MAX,
};

static ze_result_t PowerGetProperties(zes_pwr_handle_t power, zes_power_properties_t *out)
{
    ENTER(power, FAMILY_POWER);
    DESCRIBE(out, ZES_STRUCTURE_TYPE_POWER_PROPERTIES);
    zes_power_ext_properties_t *more = out->pNext;
    if (more) {
        EXPECT_TYPE(more, ZES_STRUCTURE_TYPE_POWER_EXT_PROPERTIES);
        more->domain = (zes_power_domain_t)fields[KIND];
        if (more->defaultLimit)
            more->defaultLimit->limit = -1;
    }
    return ZE_RESULT_SUCCESS;
}

/* Timestamps have a base of their own, as the specification allows. */
static ze_result_t PowerGetEnergyCounter(zes_pwr_handle_t power, zes_power_energy_counter_t *out)
{
    ENTER(power, FAMILY_POWER);
    double now = hardware_time();
    double joules = fields[JOULES] + fields[WATTS] * (now - fields[SINCE]);
    if (fields[STEP_JOULES])
        joules -= fmod(joules, fields[STEP_JOULES]);
    out->energy =
        (uint64_t)(1e6 * (fields[WRAP_JOULES] ? fmod(joules, fields[WRAP_JOULES]) : joules));
    out->timestamp = (uint64_t)((now + 12345) * 1e6);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t PowerGetLimits(zes_pwr_handle_t power, zes_power_sustained_limit_t *sustained,
                                  zes_power_burst_limit_t *burst, zes_power_peak_limit_t *peak)
{
    (void)burst, (void)peak;
    ENTER(power, FAMILY_POWER);
    sustained->enabled = true; /* a limit that is off reads 0 */
    sustained->power = (int32_t)(fields[LIMIT_WATTS] * 1e3);
    return ZE_RESULT_SUCCESS;
}

/* As Intel's driver does, this refuses a tile, and never writes `enabled`. */
static ze_result_t PowerGetLimitsExt(zes_pwr_handle_t power, uint32_t *count,
                                     zes_power_limit_ext_desc_t *out)
{
    ENTER(power, FAMILY_POWER);
    const struct {
        zes_power_level_t level;
        double watts;
    } limits[] = {{ZES_POWER_LEVEL_SUSTAINED, fields[LIMIT_WATTS]},
                  {ZES_POWER_LEVEL_BURST, fields[BURST_WATTS]},
                  {ZES_POWER_LEVEL_PEAK, 900}};
    uint32_t room = *count;
    if (fields[TILE] >= 0) {
        *count = 0;
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    }

    *count = room ? MIN(room, COUNT_OF(limits)) : COUNT_OF(limits);
    for (uint32_t i = 0; room && i < *count; i++) {
        EXPECT_TYPE(&out[i], ZES_STRUCTURE_TYPE_POWER_LIMIT_EXT_DESC);
        out[i].level = limits[i].level;
        out[i].limitUnit = ZES_LIMIT_UNIT_POWER;
        out[i].limit = (int32_t)(limits[i].watts * 1e3);
        out[i].enabledStateLocked = true;
    }
    return ZE_RESULT_SUCCESS;
}

static ze_result_t EngineGetProperties(zes_engine_handle_t engine, zes_engine_properties_t *out)
{
    ENTER(engine, FAMILY_ENGINE);
    DESCRIBE(out, ZES_STRUCTURE_TYPE_ENGINE_PROPERTIES);
    out->type = (zes_engine_group_t)fields[KIND];
    return ZE_RESULT_SUCCESS;
}

static ze_result_t EngineGetActivity(zes_engine_handle_t engine, zes_engine_stats_t *out)
{
    ENTER(engine, FAMILY_ENGINE);
    double ticks = hardware_time() * fields[TICKS_PER_S];
    out->activeTime = (uint64_t)(ticks * fields[SHARE]);
    out->timestamp = (uint64_t)ticks;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t FrequencyGetProperties(zes_freq_handle_t clock, zes_freq_properties_t *out)
{
    ENTER(clock, FAMILY_CLOCK);
    DESCRIBE(out, ZES_STRUCTURE_TYPE_FREQ_PROPERTIES);
    out->type = (zes_freq_domain_t)fields[KIND];
    return ZE_RESULT_SUCCESS;
}

static ze_result_t FrequencyGetState(zes_freq_handle_t clock, zes_freq_state_t *out)
{
    ENTER(clock, FAMILY_CLOCK);
    EXPECT_TYPE(out, ZES_STRUCTURE_TYPE_FREQ_STATE);
    out->request = out->tdp = out->efficient = out->currentVoltage = -1;
    out->actual = fields[MEGAHERTZ];
    out->throttleReasons = (uint32_t)fields[THROTTLE_REASONS];
    return ZE_RESULT_SUCCESS;
}

static ze_result_t TemperatureGetProperties(zes_temp_handle_t sensor, zes_temp_properties_t *out)
{
    ENTER(sensor, FAMILY_TEMPERATURE);
    DESCRIBE(out, ZES_STRUCTURE_TYPE_TEMP_PROPERTIES);
    out->type = (zes_temp_sensors_t)fields[KIND];
    return ZE_RESULT_SUCCESS;
}

static ze_result_t TemperatureGetState(zes_temp_handle_t sensor, double *out)
{
    ENTER(sensor, FAMILY_TEMPERATURE);
    *out = fields[FIRST_VALUE];
    return ZE_RESULT_SUCCESS;
}

static ze_result_t MemoryGetProperties(zes_mem_handle_t memory, zes_mem_properties_t *out)
{
    ENTER(memory, FAMILY_MEMORY);
    DESCRIBE(out, ZES_STRUCTURE_TYPE_MEM_PROPERTIES);
    out->location = (zes_mem_loc_t)fields[KIND];
    return ZE_RESULT_SUCCESS;
}

static ze_result_t MemoryGetState(zes_mem_handle_t memory, zes_mem_state_t *out)
{
    ENTER(memory, FAMILY_MEMORY);
    EXPECT_TYPE(out, ZES_STRUCTURE_TYPE_MEM_STATE);
    out->size = (uint64_t)fields[SIZE];
    out->free = (uint64_t)fields[FREE];
    return ZE_RESULT_SUCCESS;
}

static ze_result_t MemoryGetBandwidth(zes_mem_handle_t memory, zes_mem_bandwidth_t *out)
{
    ENTER(memory, FAMILY_MEMORY);
    double now = hardware_time();
    out->readCounter = out->writeCounter = (uint64_t)(now * fields[BYTES_PER_S] / 2);
    out->maxBandwidth = (uint64_t)fields[BYTES_PER_S_MAX];
    out->timestamp = (uint64_t)(now * 1e6);
    return ZE_RESULT_SUCCESS;
}

TABLE(Power, zes_power_dditable_t, .pfnGetProperties = PowerGetProperties,
      .pfnGetEnergyCounter = PowerGetEnergyCounter, .pfnGetLimits = PowerGetLimits,
      .pfnGetLimitsExt = PowerGetLimitsExt)
TABLE(Engine, zes_engine_dditable_t, .pfnGetProperties = EngineGetProperties,
      .pfnGetActivity = EngineGetActivity)
TABLE(Frequency, zes_frequency_dditable_t, .pfnGetProperties = FrequencyGetProperties,
      .pfnGetState = FrequencyGetState)
TABLE(Temperature, zes_temperature_dditable_t, .pfnGetProperties = TemperatureGetProperties,
      .pfnGetState = TemperatureGetState)
TABLE(Memory, zes_memory_dditable_t, .pfnGetProperties = MemoryGetProperties,
      .pfnGetState = MemoryGetState, .pfnGetBandwidth = MemoryGetBandwidth)
