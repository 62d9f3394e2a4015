#include "ctl/commands/doctor/checkup.h"

#include <gnu/libc-version.h>
#include <sys/utsname.h>

#include "ctl/commands/doctor/diagnosis.h"
#include "ctl/commands/doctor/variables.h"
#include "ctl/commands/run/adapters.h"
#include "proto/base/text.h"

static json_t *json_text_if_any(const char *text)
{
    return json_text(text && *text ? text : NULL);
}

static json_t *distribution_json(void)
{
    static const char key[] = "PRETTY_NAME=";
    char line[256];
    char *name = NULL;
    FILE *file = fopen("/etc/os-release", "re");
    while (file && !name && fgets(line, sizeof(line), file)) {
        if (text_after(line, key)) {
            name = line + strlen(key) + (line[strlen(key)] == '"');
            name[strcspn(name, "\"\n")] = '\0';
        }
    }
    if (file)
        fclose(file);
    return json_text(name);
}

static json_t *system_json(void)
{
    struct utsname kernel;
    uname(&kernel);
    return json_pack("{so so so ss sI}", "distribution", distribution_json(), "kernel",
                     json_text(kernel.release), "machine", json_text(kernel.machine), "glibc",
                     gnu_get_libc_version(), "uid", (json_int_t)geteuid());
}

static json_t *daemon_json(const struct connection *connection, bool answered)
{
    return json_pack("{so sb so so}", "socket", json_text(connection->socket), "private",
                     connection->state_dir != NULL, "version",
                     json_text(connection->hello ? connection->hello->release : NULL), "problem",
                     json_text(answered ? NULL : buffer_text(&connection->problem)));
}

static json_t *backends_json(const struct reply *reply)
{
    json_t *array = json_array();
    ARRAY_FOREACH(backend, &reply->backends)
        json_push(&array, json_pack("{ss? ss? ss?}", "vendor", backend->vendor, "library",
                                    backend->library, "reason", backend->reason));
    return array;
}

static json_t *absent_json(const struct gpu_record *gpu, const struct reply *reply)
{
    json_t *object = json_object();
    ARRAY_FOREACH(metric, &reply->metrics)
        if (gpu && text_equal(metric->gpu, gpu->id) && metric->metric && metric->reason)
            json_put(&object, metric->metric, json_text(metric->reason));
    return object;
}

static json_t *diagnosis_json(const struct diagnosis *diagnosis, const struct reply *reply)
{
    const struct pci_gpu *pci = diagnosis->pci;
    const struct gpu_record *listed = diagnosis->listed;
    const struct gpu_record gpu =
        listed ? *listed : (struct gpu_record){.pci = pci->address, .vendor = pci->vendor->name};
    const char *version = gpu.driver || !pci ? gpu.driver : pci->driver_version;

    json_t *object = json_object();
    json_put(&object, "index", listed ? json_integer(listed - reply->gpus.items) : json_null());
    json_put(&object, "pci", json_text(gpu.pci));
    json_put(&object, "pci_id",
             pci ? json_sprintf("%04x:%04x", pci->vendor->pci_id, pci->device) : json_null());
    json_put(&object, "vendor", json_text(gpu.vendor));
    json_put(&object, "name", json_text(gpu.name));
    json_put(&object, "kernel_driver", json_text_if_any(pci ? pci->driver : NULL));
    json_put(&object, "driver", json_text_if_any(version));
    json_put(&object, "status", json_text(diagnosis->status));
    json_put(&object, "problem", json_text_if_any(diagnosis->problem));
    json_put(&object, "remedy", json_text(diagnosis->remedy));
    json_put(&object, "absent", absent_json(listed, reply));
    return object;
}

static json_t *adapters_json(void)
{
    json_t *array = json_array();
    ARRAY_FOREACH(adapter, &adapters) {
        if (!adapter->library)
            continue;
        AUTO_FREE char *path = adapter_path(adapter);
        json_push(&array, json_pack("{ss so ss sb sb ss? so}", "name", adapter->name, "library",
                                    json_text(path), "variable", adapter->variable, "built",
                                    adapter_is_built(adapter), "default",
                                    adapter_is_default(adapter), "needs", adapter->needs,
                                    "taken_by", json_text(adapter_rival(adapter))));
    }
    return array;
}

json_t *checkup_make(struct connection *connection)
{
    CLEANUP(array_cleanup) pci_gpus bus = {0};
    CLEANUP(array_cleanup) diagnoses made = {0};
    struct reply reply;
    connection->quiet = true;
    bool answered = connection_ask(connection, &(struct request){.type = "metrics"}, &reply) == 0;
    struct testimony testimony = {
        .metrics = answered ? &reply : NULL,
        .simulated = connection_is_simulated(connection),
        .as_this_user = connection->state_dir != NULL,
    };
    int bus_error = pci_gpus_find(&bus);

    json_t *gpus = diagnoses_make(&made, &bus, &testimony) < 0 ? NULL : json_array();
    ARRAY_FOREACH(diagnosis, &made)
        json_push(&gpus, diagnosis_json(diagnosis, &reply));

    json_t *checkup = json_object();
    json_put(&checkup, "version", json_text(GPUREEL_RELEASE));
    json_put(&checkup, "system", system_json());
    json_put(&checkup, "daemon", daemon_json(connection, answered));
    json_put(&checkup, "simulated", json_boolean(testimony.simulated));
    json_put(&checkup, "backends", backends_json(&reply));
    json_put(&checkup, "pci_problem", json_text(bus_error < 0 ? strerror(-bus_error) : NULL));
    json_put(&checkup, "gpus", gpus);
    json_put(&checkup, "adapters", adapters_json());
    json_put(&checkup, "variables", variables_examine());
    return checkup;
}
