/* Drops the start of a rolling reel. The part that stays is copied to a draft, which then takes the
 * reel's name. So the reel is whole at every instant, on any file system, and a reader who has it
 * open reads on undisturbed. */
#pragma once

#include "daemon/storage/disk.h"

/* A new reel with the latest part of the old one. */
struct trim_draft {
    int fd; /* or -1 */
    int64_t size;
    int64_t copied; /* how far into the old reel the draft goes */
};

struct trim {
    struct disk_job job;
    struct run_key key;
    const char *id; /* of the run, or NULL; another program may have replaced its reel */
    int64_t size;   /* of the reel */
    int64_t now;
    int64_t keep_from;  /* all from this time on stays, if it fits `keep_bytes` */
    int64_t keep_bytes; /* INT64_MAX for no limit */
    int64_t margin_ns;  /* see reel_part_header */

    int error;
    struct trim_draft draft; /* none if there is nothing to drop */
    int64_t held_from;       /* the start of the draft, or else of the reel */
};

/* Makes the draft, while the run goes on writing to its reel. */
void trim_prepare(struct disk_job *job, const struct store *store);

/* Removes the draft. */
void trim_abandon(struct disk_job *job, const struct store *store);

/* Adds to the draft what the reel has gained, and puts it in the reel's place. The draft is used up
 * either way. No frame may wait in the spool. */
int trim_install(struct trim_draft *draft, const struct store *store, const struct run_key *key,
                 struct reel_files *files);
