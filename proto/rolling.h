/* Rolling sessions, which hold only their latest part, and the incidents that are kept of them. */
#pragma once

#include "proto/base/clock.h"
#include "proto/codec.h"

/* In a request, this turns a limit off. */
#define KEEP_OFF (-1)

#define KEEP_AGE_MIN_NS NS_PER_S
#define KEEP_AGE_MAX_NS (3650 * 86400 * NS_PER_S)
#define KEEP_SIZE_MIN (32 << 10)
#define KEEP_STALL_MIN_NS NS_PER_S

/* What a rolling session holds. A limit of 0 is none. */
struct keep {
    int64_t age_ns;
    int64_t size;
    int64_t stall_ns; /* an incident if no range ends for this long; 0 for the default */
};

static inline bool keep_rolls(const struct keep *keep)
{
    return keep->age_ns > 0 || keep->size > 0;
}

/* The name of the session that records the whole host. */
#define HOST_SESSION "host"

/* Follows a session's name in the name of its incidents. */
#define INCIDENT_SUFFIX "-incident"

/* The gravest first. */
enum incident_cause {
    INCIDENT_LOST,
    INCIDENT_FAULT,
    INCIDENT_MEMORY,
    INCIDENT_FAILURE,
    INCIDENT_STALL,
    INCIDENT_CAUSES,
};

extern const char *const incident_cause_names[INCIDENT_CAUSES];

/* What triggered an incident. */
struct incident {
    const char *cause; /* one of incident_cause_names; NULL if the run is no incident */
    int64_t time, unix_ns;
    const char *text;
    const char *session; /* the NAME@RUN that the incident was kept of */
    const char *gpu;
    int64_t pid;
    struct maybe_int exit_status;
    struct maybe_int uid; /* whose job it was, in the whole host's session */
};

extern const struct schema keep_schema, incident_schema;
