/* What makes a rolling run keep an incident, and when the incident is written: at once, since a
 * reboot may follow, and again when the time after it has passed. The triggers are crude on
 * purpose. Whether the job hung or the hardware failed is for the reader of the reel to judge. */
#pragma once

#include "daemon/alarm.h"
#include "daemon/sessions/member.h"
#include "daemon/storage/incident_file.h"
#include "proto/base/map.h"

struct trigger {
    enum incident_cause cause;
    uint64_t kind; /* see incident_kind */
    struct incident *incident;
};

struct incidents {
    /* Of the incident that is being kept, if there is one: a trigger of each kind, the gravest
     * first. The first names the incident. If its kind is past a cap, the next takes its place. */
    ARRAY_OF(struct trigger) triggers;

    int64_t from, until; /* the time that is kept */
    int64_t number;      /* of its run, or RUN_LATEST before that is made */
    int64_t write_at;    /* TIME_NEVER if it is next written at `until` */
    uint64_t frame;      /* which the next writing waits for; or 0 */
    bool last;           /* that writing is the last */
    char id[INCIDENT_ID_SIZE];
    struct incident_file file;

    struct map capped_until; /* by kind: the time before which the disk is not asked again */
    int64_t watched_at;
    int64_t faults_seen;
};

struct live_run;

static inline bool incidents_have_open(const struct incidents *incidents)
{
    return incidents->triggers.count > 0;
}

/* Looks for triggers in the hardware and the processes. Call it before each frame's series. */
void incidents_watch(struct live_run *run, int64_t now);

/* `records` are those that a frame has just taken of the member. */
void incidents_note_events(struct live_run *run, struct member *member, struct bytes records);

/* A member has left the run. A job's failure is an incident of the whole host's session too. */
void incidents_note_leaving(struct live_run *run, const struct member *member, bool cleanly,
                            struct maybe_int exit_status);

/* Moves the open incident on. It is cut short if the reel `must_roll`. */
void incidents_step(struct live_run *run, bool must_roll, struct alarm *alarm);
void incidents_deinit(struct incidents *incidents);
