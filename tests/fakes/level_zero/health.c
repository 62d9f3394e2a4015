/* Sysman's calls on sets of errors and on fabric ports, named as in device.c. */
#include "tests/fakes/level_zero/hardware.h"

/* The numbers of a "port" line, after its status and tile. A "ras" line has each category's count.
 */
enum {
    RX_PER_S = FIRST_VALUE,
    TX_PER_S,
    LINK_FAILURES,
    LINK_DEGRADATIONS,
    FIRMWARE_ERRORS,
};

static ze_result_t RasGetProperties(zes_ras_handle_t set, zes_ras_properties_t *out)
{
    ENTER(set, FAMILY_RAS);
    DESCRIBE(out, ZES_STRUCTURE_TYPE_RAS_PROPERTIES);
    out->type = (zes_ras_error_type_t)fields[KIND];
    return ZE_RESULT_SUCCESS;
}

/* Intel's driver adds to what the caller passes. */
static ze_result_t RasGetState(zes_ras_handle_t set, ze_bool_t clear, zes_ras_state_t *out)
{
    ENTER(set, FAMILY_RAS);
    EXPECT_TYPE(out, ZES_STRUCTURE_TYPE_RAS_STATE);
    hardware_expect(!clear, __func__, "the counts to be left for others");
    for (size_t i = 0; i < ZES_MAX_RAS_ERROR_CATEGORY_COUNT; i++)
        out->category[i] += (uint64_t)fields[FIRST_VALUE + i];
    return ZE_RESULT_SUCCESS;
}

static ze_result_t FabricPortGetState(zes_fabric_port_handle_t port, zes_fabric_port_state_t *out)
{
    ENTER(port, FAMILY_PORT);
    EXPECT_TYPE(out, ZES_STRUCTURE_TYPE_FABRIC_PORT_STATE);
    out->status = (zes_fabric_port_status_t)fields[KIND];
    return ZE_RESULT_SUCCESS;
}

static ze_result_t FabricPortGetThroughput(zes_fabric_port_handle_t port,
                                           zes_fabric_port_throughput_t *out)
{
    ENTER(port, FAMILY_PORT);
    double now = hardware_time();
    *out = (zes_fabric_port_throughput_t){.timestamp = (uint64_t)(now * 1e6),
                                          .rxCounter = (uint64_t)(fields[RX_PER_S] * now),
                                          .txCounter = (uint64_t)(fields[TX_PER_S] * now)};
    return ZE_RESULT_SUCCESS;
}

ze_result_t port_get_errors(zes_fabric_port_handle_t port, struct port_error_counters *out)
{
    ENTER(port, FAMILY_PORT);
    EXPECT_TYPE(out, PORT_ERROR_COUNTERS_TYPE);
    out->linkFailureCount = (uint64_t)fields[LINK_FAILURES];
    out->linkDegradeCount = (uint64_t)fields[LINK_DEGRADATIONS];
    out->fwCommErrorCount = out->fwErrorCount = (uint64_t)fields[FIRMWARE_ERRORS];
    return ZE_RESULT_SUCCESS;
}

TABLE(Ras, zes_ras_dditable_t, .pfnGetProperties = RasGetProperties, .pfnGetState = RasGetState)
TABLE(FabricPort, zes_fabric_port_dditable_t, .pfnGetState = FabricPortGetState,
      .pfnGetThroughput = FabricPortGetThroughput)
