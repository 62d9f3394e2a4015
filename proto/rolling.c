#include "proto/rolling.h"

const char *const incident_cause_names[INCIDENT_CAUSES] = {
    [INCIDENT_LOST] = "lost",       [INCIDENT_FAULT] = "fault", [INCIDENT_MEMORY] = "memory",
    [INCIDENT_FAILURE] = "failure", [INCIDENT_STALL] = "stall",
};

static const struct field keep_fields[] = {
    FIELD(keep, age_ns),
    FIELD(keep, size),
    FIELD(keep, stall_ns),
};
const struct schema keep_schema = SCHEMA(NULL, keep, keep_fields);

static const struct field incident_fields[] = {
    FIELD(incident, cause),       FIELD(incident, time),    FIELD(incident, text),
    FIELD(incident, session),     FIELD(incident, gpu),     FIELD(incident, pid),
    FIELD(incident, exit_status), FIELD(incident, unix_ns),
};
const struct schema incident_schema = SCHEMA(NULL, incident, incident_fields);
