/* Gathers all that `gpureel doctor` finds into one JSON document, from which its text is made. */
#include <gnu/libc-version.h>
#include <sys/utsname.h>

#include "ctl/commands/client/connection.h"
#include "ctl/commands/client/gpu_health.h"
#include "ctl/commands/doctor/diagnosis.h"
#include "ctl/commands/doctor/verify.h"
#include "ctl/commands/run/adapters.h"
#include "ctl/commands/verbs.h"
#include "proto/base/text.h"
#include "proto/socket_path.h"
#include "proto/visibility.h"

#define PREFIX "GPUREEL"

static bool library_is_valid(const char *value)
{
    return access(value, R_OK) == 0;
}

static bool session_is_valid(const char *value)
{
    struct session_ref ref;
    return session_ref_parse(value, &ref) == 0 && ref.run != RUN_ALL;
}

static bool simulate_is_valid(const char *value)
{
    (void)value;
    return private_daemon_simulate() >= 0;
}

static const struct {
    const char *name;
    bool (*is_valid)(const char *value); /* NULL for any */
    const char *rule;
} variables[] = {
    {EXCLUDE_KERNELS_VARIABLE, NULL, NULL},
    {"GPUREEL_HELD", NULL, NULL},
    {INCLUDE_KERNELS_VARIABLE, NULL, NULL},
    {"GPUREEL_STAND_IN", NULL, NULL},
    {"GPUREEL_LIBRARY", library_is_valid, "must be the path of libgpureel.so.1"},
    {"GPUREEL_SESSION", session_is_valid, "must be NAME or NAME@RUN; " SESSION_NAME_RULE},
    {"GPUREEL_SIMULATE", simulate_is_valid, "must be a number of GPUs from 0 to 64"},
    {"GPUREEL_SIM_FAULTS", NULL, NULL},
    {"GPUREEL_SOCKET", NULL, NULL},
    {"GPUREEL_TRACE_BUDGET", NULL, NULL},
    {"GPUREEL_TRACE_CALLS", NULL, NULL},
    {"GPUREEL_TRACE_HIP", NULL, NULL},
};

static json_t *variable_json(const char *name, const char *value, const char *problem)
{
    return json_pack("{so so so}", "name", json_text(name), "value", json_text(value), "problem",
                     json_text(problem));
}

static json_t *variable_examine(const char *name, const char *value)
{
    struct nearest nearest = {.word = name};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        if (text_equal(name, variables[i].name)) {
            bool valid = !*value || !variables[i].is_valid || variables[i].is_valid(value);
            return variable_json(name, value, valid ? NULL : variables[i].rule);
        }
        nearest_offer(&nearest, variables[i].name);
    }

    char problem[128];
    if (strcasecmp(name, nearest.best) == 0)
        snprintf(problem, sizeof(problem), "ignored: letter case matters; write %s", nearest.best);
    else
        snprintf(problem, sizeof(problem), "ignored: unknown; did you mean %s?", nearest.best);
    return variable_json(name, NULL, problem);
}

/* Lists the variables that steer gpureel, and those that look as if they were meant to. An unknown
 * variable's value is withheld, since the output is meant to be pasted in public. */
static json_t *variables_examine(void)
{
    CLEANUP(visibility_deinit) struct visibility visibility = {0};
    visibility_gather(&visibility);
    json_t *array = json_array();
    for (char **entry = environ; *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        if (!equals || strncasecmp(*entry, PREFIX, strlen(PREFIX)) != 0)
            continue;
        AUTO_FREE char *name = strndup(*entry, (size_t)(equals - *entry));
        json_push(&array, variable_examine(name, equals + 1));
    }
    ARRAY_FOREACH(pair, &visibility.environment)
        json_push(&array, variable_json(pair->key, pair->value, NULL));
    return array;
}

static json_t *distribution_json(void)
{
    static const char key[] = "PRETTY_NAME=";
    char line[256];
    char *name = NULL;
    CLEANUP(fclosep) FILE *file = fopen("/etc/os-release", "re");
    while (file && !name && fgets(line, sizeof(line), file)) {
        if (text_after(line, key)) {
            name = line + strlen(key) + (line[strlen(key)] == '"');
            name[strcspn(name, "\"\n")] = '\0';
        }
    }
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

static json_t *backend_json(const struct backend_status *backend)
{
    return json_pack("{ss? ss? ss?}", "vendor", backend->vendor, "library", backend->library,
                     "reason", backend->reason);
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
    json_put(&object, "kernel_driver", json_text(text_or_null(pci ? pci->driver : NULL)));
    json_put(&object, "driver", json_text(text_or_null(version)));
    json_put(&object, "status", json_text(diagnosis->status));
    json_put(&object, "problem", json_text(text_or_null(diagnosis->problem)));
    json_put(&object, "remedy", json_text(diagnosis->remedy));
    json_put(&object, "absent", absent_json(listed, reply));
    json_put(&object, "health", json_object());
    json_put(&object, "trouble", json_null());
    return object;
}

static json_t *adapters_json(void)
{
    json_t *array = json_array();
    ARRAY_FOREACH(adapter, &adapters) {
        if (!adapter->variable)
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

/* Null if the daemon does not tell. */
static json_t *cpu_energy_json(struct connection *connection)
{
    struct request request = {.type = "monitor", .options.metrics = CPU_METRICS, .cpu = true};
    struct reply reply;
    if (connection_ask(connection, &request, &reply) < 0)
        return json_null();
    ARRAY_FOREACH(series, &reply.metrics)
        if (text_equal(series->metric, catalogue[METRIC_CPU_ENERGY].name))
            return json_pack("{so so}", "source", json_text(series->reason ? NULL : series->source),
                             "problem", json_text(series->reason));
    return json_null();
}

/* Adds the readings of health to each of `gpus` that this user may watch. */
static void gpus_add_health(json_t *gpus, struct connection *connection)
{
    CLEANUP(gauges_deinit) struct gauges gauges = {0};
    struct reply reply;
    if (connection_ask(connection, &(struct request){.type = "monitor"}, &reply) < 0 ||
        gauges_take(&gauges, &reply) < 0)
        return;

    size_t i;
    json_t *object;
    json_array_foreach(gpus, i, object) {
        ARRAY_FOREACH(gpu, &reply.gpus) {
            if (!gpu->pci || !text_equal(gpu->pci, json_get_text(object, "pci")))
                continue;
            CLEANUP(buffer_deinit) struct buffer trouble = {0};
            gpu_health_describe(&gauges, gpu->id, &trouble);
            json_put(&object, "health", gpu_health_json(&gauges, gpu->id));
            json_put(&object, "trouble", json_text(text_or_null(buffer_text(&trouble))));
        }
    }
}

/* An unreachable daemon is a finding, not a failure. */
static json_t *checkup_make(struct connection *connection)
{
    CLEANUP(array_cleanup) pci_gpus bus = {0};
    CLEANUP(array_cleanup) diagnoses made = {0};
    struct reply reply;
    connection->quiet = true;
    bool answered = connection_ask(connection, &(struct request){.type = "metrics"}, &reply) == 0;
    struct daemon_answer answer = {
        .metrics = answered ? &reply : NULL,
        .simulated = connection_is_simulated(connection),
        .as_this_user = connection->state_dir != NULL,
    };
    int bus_error = pci_gpus_find(&bus);
    diagnoses_make(&made, &bus, &answer);

    json_t *checkup = json_object();
    json_put(&checkup, "version", json_text(GPUREEL_RELEASE));
    json_put(&checkup, "system", system_json());
    json_put(&checkup, "daemon", daemon_json(connection, answered));
    json_put(&checkup, "simulated", json_boolean(answer.simulated));
    json_put(&checkup, "backends", JSON_LIST(backend, &reply.backends, backend_json(backend)));
    json_put(&checkup, "pci_problem", json_text(bus_error < 0 ? strerror(-bus_error) : NULL));
    json_put(&checkup, "gpus", JSON_LIST(diagnosis, &made, diagnosis_json(diagnosis, &reply)));
    json_put(&checkup, "cpu_energy", answered ? cpu_energy_json(connection) : json_null());
    connection_close(connection); /* a connection monitors one choice of metrics */
    if (answered && made.count > 0)
        gpus_add_health(json_object_get(checkup, "gpus"), connection);
    json_put(&checkup, "adapters", adapters_json());
    json_put(&checkup, "variables", variables_examine());
    return checkup;
}

static const struct option_info option_verify = {
    "--verify", .help = "instead, check each GPU's figures against its vendor's own tool"};

static int doctor_run(const struct invocation *invocation)
{
    CLEANUP(connection_deinit) struct connection connection = connection_for(invocation);
    if (invocation_has(invocation, &option_verify))
        return verify_run(&connection, system_json(), invocation_has(invocation, &option_json));

    json_t *checkup = checkup_make(&connection);
    if (invocation_has(invocation, &option_json))
        return json_print(stdout, checkup);
    checkup_print(checkup);
    json_decref(checkup);
    return 0;
}

const struct verb verb_doctor = {
    .name = "doctor",
    .summary = "Explain why a GPU is not sampled, in words fit for a bug report",
    .example = "gpureel doctor\ngpureel doctor --verify",
    .options = OPTIONS(&option_verify),
    .run = doctor_run,
};
