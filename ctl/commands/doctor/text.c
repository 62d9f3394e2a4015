/* The findings of `gpureel doctor` as text. */
#include "proto/base/text.h"
#include "ctl/commands/client/connection.h"
#include "ctl/commands/doctor/diagnosis.h"
#include "ctl/render/json.h"
#include "ctl/render/table.h"

static const char *text_or(const json_t *object, const char *key, const char *otherwise)
{
    return json_get_text(object, key) ?: otherwise;
}

static void detail_print(const char *label, const char *text)
{
    if (text)
        line_print(stdout, "  %-9s%s", label, text);
}

static bool daemon_is_private(const json_t *checkup)
{
    return json_is_true(json_object_get(json_object_get(checkup, "daemon"), "private"));
}

static void host_print(const json_t *checkup)
{
    const json_t *system = json_object_get(checkup, "system");
    const json_t *daemon = json_object_get(checkup, "daemon");
    line_print(stdout, "gpureel %s on %s, Linux %s %s, glibc %s, uid %lld",
               json_get_text(checkup, "version"),
               text_or(system, "distribution", "an unnamed system"),
               json_get_text(system, "kernel"), json_get_text(system, "machine"),
               json_get_text(system, "glibc"), json_integer_value(json_object_get(system, "uid")));

    puts(daemon_is_private(checkup) ? "\nPrivate daemon" : "\nDaemon");
    detail_print("socket", json_get_text(daemon, "socket"));
    detail_print("version", json_get_text(daemon, "version"));
    detail_print("problem", json_get_text(daemon, "problem"));

    size_t i;
    const json_t *backend;
    json_array_foreach(json_object_get(checkup, "backends"), i, backend) {
        const char *library = json_get_text(backend, "library"),
                   *reason = json_get_text(backend, "reason");
        const char *vendor = text_or(backend, "vendor", "?");
        if (library && reason)
            line_print(stdout, "  %-9s%s: %s", vendor, library, reason);
        else
            detail_print(vendor, library ?: reason ?: "in order");
    }
}

/* Metrics that are absent for one reason share a line. */
static void absent_print(json_t *absent)
{
    const char *name, *other_name;
    const json_t *reason, *other;
    json_object_foreach(absent, name, reason) {
        CLEANUP(buffer_deinit) struct buffer names = {0};
        json_object_foreach(absent, other_name, other) {
            if (!json_equal(reason, other))
                continue;
            if (names.size == 0 && other != reason)
                break;
            buffer_printf(&names, "%s%s", names.size > 0 ? ", " : "", other_name);
        }
        if (names.size > 0)
            line_print(stdout, "    %s: %s", buffer_text(&names), json_string_value(reason));
    }
}

static const char *status_words(const char *status)
{
    return text_equal(status, STATUS_SAMPLED)     ? "fully sampled"
           : text_equal(status, STATUS_PARTIAL)   ? "partly sampled"
           : text_equal(status, STATUS_UNSAMPLED) ? "not sampled"
                                                  : "cannot tell";
}

/* The PCIe link, and every other reading that is not 0. */
static void health_print(const json_t *gpu)
{
    json_t *health = json_object_get(gpu, "health");
    CLEANUP(buffer_deinit) struct buffer readings = {0};
    const char *name;
    const json_t *value;
    json_object_foreach(health, name, value) {
        if (json_integer_value(value) == 0)
            continue;
        if (strstr(name, ".max"))
            buffer_printf(&readings, " of %lld", json_integer_value(value));
        else
            buffer_printf(&readings, "%s%s %lld", readings.size > 0 ? ", " : "", name,
                          json_integer_value(value));
    }
    if (json_object_size(health) > 0)
        detail_print("health", text_or(gpu, "trouble", "no fault shows"));
    detail_print("", text_or_null(buffer_text(&readings)));
}

static void gpu_print(const json_t *gpu)
{
    const char *module = json_get_text(gpu, "kernel_driver"),
               *version = json_get_text(gpu, "driver");
    putchar('\n');
    line_print(stdout, "%s %s: %s", text_or(gpu, "pci", "(no PCI address)"),
               text_or(gpu, "name", text_or(gpu, "vendor", "")),
               status_words(json_get_text(gpu, "status")));
    detail_print("device", json_get_text(gpu, "pci_id"));
    if (module || version)
        line_print(stdout, "  %-9s%s%s%s", "driver", module ?: "", module && version ? " " : "",
                   version ?: "");
    detail_print("problem", json_get_text(gpu, "problem"));
    absent_print(json_object_get(gpu, "absent"));
    detail_print("remedy", json_get_text(gpu, "remedy"));
    health_print(gpu);
}

static void adapter_print(const json_t *adapter)
{
    const char *name = json_get_text(adapter, "name"),
               *variable = json_get_text(adapter, "variable");
    bool built = json_is_true(json_object_get(adapter, "built"));
    bool by_default = json_is_true(json_object_get(adapter, "default"));
    if (!built && json_get_text(adapter, "needs"))
        line_print(stdout, "  %-12snot built: it needs %s", name, json_get_text(adapter, "needs"));
    else if (!built)
        line_print(stdout, "  %-12smissing: %s", name, text_or(adapter, "library", "?"));
    else if (json_get_text(adapter, "taken_by"))
        line_print(stdout, "  %-12soff: %s belongs to another tool (%s)", name, variable,
                   json_get_text(adapter, "taken_by"));
    else
        line_print(stdout, "  %-12s%s, through %s", name,
                   by_default ? "on by default" : "on request", variable);
}

static void variable_print(const json_t *variable)
{
    const char *value = json_get_text(variable, "value"),
               *problem = json_get_text(variable, "problem");
    line_print(stdout, "  %s%s%s%s%s", json_get_text(variable, "name"), value ? "=" : "",
               value ?: "", problem ? "  <- " : "", problem ?: "");
}

void checkup_print(const json_t *checkup)
{
    const json_t *gpus = json_object_get(checkup, "gpus");
    const json_t *variables = json_object_get(checkup, "variables");
    const json_t *item;
    size_t i;

    host_print(checkup);
    if (json_is_true(json_object_get(checkup, "simulated")))
        detail_print("note", "its GPUs are simulated");
    if (json_get_text(checkup, "pci_problem"))
        printf("\nCannot list the PCI bus in /sys: %s\n", json_get_text(checkup, "pci_problem"));
    else if (json_array_size(gpus) == 0)
        printf("\nThe PCI bus has no NVIDIA, AMD or Intel GPU. %s.\n",
               connection_simulation_advice(daemon_is_private(checkup)));
    json_array_foreach(gpus, i, item)
        gpu_print(item);

    const json_t *cpu = json_object_get(checkup, "cpu_energy");
    if (json_is_object(cpu))
        printf("\nCPU energy: %s\n", json_get_text(cpu, "problem") ? "not sampled" : "sampled");
    detail_print("source", json_get_text(cpu, "source"));
    detail_print("problem", json_get_text(cpu, "problem"));

    puts("\nAdapters, for 'gpureel run --trace'");
    json_array_foreach(json_object_get(checkup, "adapters"), i, item)
        adapter_print(item);

    if (json_array_size(variables) > 0)
        puts("\nEnvironment");
    json_array_foreach(variables, i, item)
        variable_print(item);
}
