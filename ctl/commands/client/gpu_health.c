#include "ctl/commands/client/gpu_health.h"

#include <math.h>

#include "proto/base/clock.h"
#include "proto/health/symptoms.h"

static double gpu_value(const struct gauges *gauges, const char *gpu, enum metric metric)
{
    const struct gauge *gauge = gauges_find(gauges, gpu, catalogue[metric].name, 0);
    double value = gauge_value(gauge, gauges_now(gauges));
    return catalogue[metric].kind == KIND_TOTAL && !isnan(value) ? gauge->raw.value : value;
}

/* What has gone wrong since the first reading; 0 if that is harmless. */
static double gauge_worsening(const struct gauge *gauge, const struct symptom *symptom)
{
    double change = symptom_worsening(symptom, gauge->first.value, gauge->latest.value);
    double minutes = (double)(gauge->latest.time - gauge->first.time) / (60.0 * NS_PER_S);
    return change > symptom->harmless_per_minute * fmax(minutes, 1) ? change : 0;
}

static void symptom_describe(const struct symptom *symptom, const struct gauges *gauges,
                             const char *gpu, struct buffer *text)
{
    const char *separator = text->size > 0 ? "; " : "";
    double value = gpu_value(gauges, gpu, symptom->metric);
    if (isnan(value))
        return;

    double change =
        gauge_worsening(gauges_find(gauges, gpu, catalogue[symptom->metric].name, 0), symptom);
    if (symptom->kind == SYMPTOM_BELOW) {
        double best = gpu_value(gauges, gpu, symptom->best);
        if (value < best && gpu_value(gauges, gpu, METRIC_BUSY) >= LOADED_BUSY)
            buffer_printf(text, "%s%s %.0f of %.0f under load", separator, symptom->text, value,
                          best);
    } else if (symptom->kind == SYMPTOM_COUNT) {
        /* A critical count matters until the GPU is reset, however old it is. */
        double count = symptom->level == HEALTH_CRITICAL ? value : change;
        if (count > 0)
            buffer_printf(text, "%s%.0f %s%s", separator, count, symptom->text,
                          count == 1 ? "" : "s");
    } else if (symptom->kind == SYMPTOM_FLAG ? value > 0 : change > 0) {
        buffer_printf(text, "%s%s", separator, symptom->text);
    }
}

void gpu_health_describe(const struct gauges *gauges, const char *gpu, struct buffer *text)
{
    for (size_t i = 0; i < SYMPTOMS; i++)
        symptom_describe(&symptoms[i], gauges, gpu, text);
}

json_t *gpu_health_json(const struct gauges *gauges, const char *gpu)
{
    json_t *object = json_object();
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        double value = metric_is_of_health(metric) && catalogue[metric].kind != KIND_RATE
                           ? gpu_value(gauges, gpu, metric)
                           : NAN;
        if (!isnan(value))
            json_put(&object, catalogue[metric].name, json_integer((json_int_t)value));
    }
    return object;
}
