/* A live run's files, and the jobs that work on them. The daemon holds the files open, so when they
 * are removed, renamed or replaced it copies them back. A run that began without room for files
 * gets them in the same way. Until then the run's state waits in the standby folder. */
#pragma once

#include "daemon/storage/trim.h"

struct run_files {
    struct disk_job job;
    struct write_job write;        /* has the files and the records */
    struct write_scratch *scratch; /* shared by all runs, whose jobs are in one queue */
    struct run_key key;
    const char *owner;   /* the user's name, for the log */
    int standby_fd;      /* of the state in the standby folder, or -1 */
    bool standby_failed; /* the log has said that the state cannot be saved */

    /* For run_files_write. */
    int refusal;         /* the error of a frame whose records were left out, or 0 */
    bool idle;           /* there is nothing to write */
    bool stopped;        /* the run has stopped, so its claim is marked as ending */
    bool ended;          /* the last frame is written; only the files are still to be put back */
    bool check_attended; /* see claims_is_attended */
    struct trim_draft draft; /* takes the reel's place first, if there is one */

    /* The results of run_files_write, beside those in `write`. */
    struct run_files_result {
        int placement_error; /* why the files are not in the state folder, or 0 */
        bool restored;       /* a copy has taken the reel's place */
        bool truncated;      /* another program has cut the reel short, so nothing was written */
        bool attended;
        int draft_error;
        int64_t freed; /* by the draft */
        bool retired;  /* the run is no longer live, and its files are closed */
    } result;
};

/* Puts missing files back, writes the frame, and retires a run that is then complete. */
void run_files_write(struct disk_job *job, const struct store *store);

/* Saves the records in the standby folder, where a restarted daemon finds them. */
void run_files_save_state(struct disk_job *job, const struct store *store);

/* Retires a run whose last frame cannot be written, and removes its reel if that is empty. */
void run_files_discard(struct disk_job *job, const struct store *store);

/* Opens for reading all that there is of the run, wherever that is. Gives the descriptor or a
 * negative errno. The caller is a job in the queue of the run's jobs. */
int run_files_open(const struct run_files *run, const struct store *store);

/* For a daemon that is leaving: copies a reel that only its descriptor keeps to the standby
 * folder. */
void run_files_rescue(const struct run_files *run, const struct store *store);

void run_files_close(struct run_files *run);
