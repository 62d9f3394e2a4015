/* Keeps a run's files in the state folder. The daemon holds them open, so when they are removed,
 * renamed or replaced it copies them back. A run that began without room for files gets them in the
 * same way. Until then the run's state waits in the standby folder. */
#pragma once

#include "daemon/storage/write_job.h"

struct live_run;

struct placement {
    int error;             /* why the files are not in the state folder, or 0 */
    bool just_tried;       /* a copy has ended, and the run's next frame is due before another */
    struct write_job copy; /* fills the new files */
    int standby_fd;        /* of the state in the standby folder, or -1 */
    int64_t saved_at;      /* when that was written */
};

void placement_init(struct placement *placement);
void placement_deinit(struct placement *placement);

/* Looks at the files of a run whose output is idle, and sets `error`. Gives true if it has begun a
 * copy, during which the output is busy. */
bool placement_begin(struct live_run *run);

/* Saves the records from which a restarted daemon can continue the run, or forgets them. */
void placement_save_state(struct live_run *run, const struct buffer *records);
void placement_forget_state(struct live_run *run);

/* For a daemon that is leaving: copies a reel that only its descriptor keeps to the standby
 * folder. */
void placement_rescue(const struct live_run *run);

/* Opens for reading all that there is of the run, wherever that is. Gives a negative errno or the
 * descriptor. */
int placement_open_reel(const struct live_run *run);
