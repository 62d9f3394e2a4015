#include "proto/health/symptoms.h"

/* PCIe allows one bad bit in 10^12, which on 16 lanes of generation 5 is 31 a minute. */
#define REPLAYS_PER_MINUTE 31

const struct symptom symptoms[SYMPTOMS] = {
    {METRIC_ERRORS_UNCORRECTED, SYMPTOM_COUNT, HEALTH_CRITICAL, "uncorrected memory error",
     .advice = ADVICE_MEMORY},
    {METRIC_REMAP_FAILED, SYMPTOM_FLAG, HEALTH_CRITICAL, "faulty memory could not be remapped",
     .advice = ADVICE_REPLACE},
    {METRIC_RESET_NEEDED, SYMPTOM_FLAG, HEALTH_CRITICAL, "the driver asks for a reset",
     .advice = ADVICE_RESET},
    {METRIC_LINK_ACTIVE, SYMPTOM_FALL, HEALTH_CRITICAL, "a link to other GPUs went down",
     .advice = ADVICE_LINK},
    {METRIC_PCIE_WIDTH, SYMPTOM_BELOW, HEALTH_WARNING, "PCIe width", ADVICE_PCIE,
     .best = METRIC_PCIE_WIDTH_MAX},
    {METRIC_PCIE_GENERATION, SYMPTOM_BELOW, HEALTH_WARNING, "PCIe generation", ADVICE_PCIE,
     .best = METRIC_PCIE_GENERATION_MAX},
    {METRIC_REMAP_ROWS, SYMPTOM_COUNT, HEALTH_WARNING, "newly remapped memory row",
     .advice = ADVICE_REMAP},
    {METRIC_REMAP_PENDING, SYMPTOM_FLAG, HEALTH_WARNING, "faulty memory waits to be remapped",
     .advice = ADVICE_REMAP},
    {METRIC_LINK_ERRORS, SYMPTOM_COUNT, HEALTH_WARNING, "link error", .advice = ADVICE_LINK},
    {METRIC_PCIE_REPLAYS, SYMPTOM_COUNT, HEALTH_WARNING, "PCIe replay", ADVICE_PCIE,
     .harmless_per_minute = REPLAYS_PER_MINUTE},
    {METRIC_ERRORS_CORRECTED, SYMPTOM_COUNT, HEALTH_WARNING, "corrected memory error",
     ADVICE_WATCH_MEMORY, .harmless_per_minute = 100},
};

const struct symptom *symptom_of(int metric)
{
    for (size_t i = 0; i < SYMPTOMS; i++)
        if ((int)symptoms[i].metric == metric)
            return &symptoms[i];
    return NULL;
}

double symptom_worsening(const struct symptom *symptom, double before, double after)
{
    double rise = after - before;
    double worse = symptom->kind == SYMPTOM_COUNT || symptom->kind == SYMPTOM_FLAG ? rise : -rise;
    return worse > 0 ? worse : 0;
}

bool metric_is_of_health(int metric)
{
    return symptom_of(metric) || metric == METRIC_PCIE_WIDTH_MAX ||
           metric == METRIC_PCIE_GENERATION_MAX || metric == METRIC_LINK_RX ||
           metric == METRIC_LINK_TX;
}
