#include "ctl/commands/doctor/variables.h"

#include "proto/base/text.h"
#include "proto/control.h"
#include "proto/session_name.h"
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
} known[] = {
    {"GPUREEL_LIBRARY", library_is_valid, "must be the path of libgpureel.so.1"},
    {"GPUREEL_SESSION", session_is_valid, "must be NAME or NAME@RUN; " SESSION_NAME_RULE},
    {"GPUREEL_SIMULATE", simulate_is_valid, "must be a number of GPUs from 0 to 64"},
    {"GPUREEL_SIM_FAULTS", NULL, NULL},
    {"GPUREEL_SOCKET", NULL, NULL},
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
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (text_equal(name, known[i].name)) {
            bool valid = !*value || !known[i].is_valid || known[i].is_valid(value);
            return variable_json(name, value, valid ? NULL : known[i].rule);
        }
        nearest_offer(&nearest, known[i].name);
    }

    char problem[128];
    if (strcasecmp(name, nearest.best) == 0)
        snprintf(problem, sizeof(problem), "ignored: letter case matters; write %s", nearest.best);
    else
        snprintf(problem, sizeof(problem), "ignored: unknown; did you mean %s?", nearest.best);
    return variable_json(name, NULL, problem);
}

json_t *variables_examine(void)
{
    CLEANUP(visibility_deinit) struct visibility visibility = {0};
    json_t *array = visibility_gather(&visibility) < 0 ? NULL : json_array();
    for (char **entry = environ; *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        if (!equals || strncasecmp(*entry, PREFIX, strlen(PREFIX)) != 0)
            continue;
        AUTO_FREE char *name = strndup(*entry, (size_t)(equals - *entry));
        json_push(&array, name ? variable_examine(name, equals + 1) : NULL);
    }
    ARRAY_FOREACH(pair, &visibility.environment)
        json_push(&array, variable_json(pair->key, pair->value, NULL));
    return array;
}
