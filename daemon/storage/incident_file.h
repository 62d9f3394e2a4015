/* Keeps the time around an incident, from a rolling reel, as a stopped run of its own. */
#pragma once

#include "daemon/storage/disk.h"
#include "proto/records.h"

#define INCIDENT_ID_SIZE 33

struct incident_file {
    struct disk_job job;
    struct run_key source;
    int64_t size; /* of the source */
    int64_t from, now;
    int64_t margin_ns; /* see reel_part_header */
    int64_t keep_free; /* the setting */
    char id[INCIDENT_ID_SIZE];
    struct incident *incident;

    /* With RUN_LATEST the job makes the next run, and sets its number. With that number it writes
     * the run again, with what the source has gained, unless the run has been removed. */
    struct run_key key;

    int error; /* TOO_MANY_INCIDENTS if there have been too many of that kind lately */
};

#define TOO_MANY_INCIDENTS (-ETOOMANYREFS)

/* The caps count each kind of incident apart, so that many of one kind leave room for the rest.
 * A kind is a cause and a user, or without a user a cause and a GPU. */
uint64_t incident_kind(const struct incident *incident);

void incident_file_write(struct disk_job *job, const struct store *store);

/* A clone of what triggered a run, or NULL if the run is no incident. */
struct incident *incident_file_read(const struct store *store, const struct stored_run *run);
