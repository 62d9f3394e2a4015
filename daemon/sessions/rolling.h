/* Keeps a rolling run within its age and size. The copying goes on beside the run's frames, in a
 * queue of its own, one job at a time. */
#pragma once

#include "daemon/alarm.h"
#include "daemon/sessions/incidents.h"
#include "daemon/storage/earlier_runs.h"
#include "daemon/storage/trim.h"

struct rolling {
    struct trim trim;
    int64_t held_from;  /* the reel's start, once a job has told; else 0 */
    int64_t tried_size; /* of the reel, when a job last found nothing to drop */
    int64_t retry_at;   /* after a failure */
    int error;          /* of the last attempt */
    int64_t checkpoint_offset;

    struct earlier_runs earlier; /* of the whole host's session */
    int64_t earlier_size, earlier_due_at;

    struct incidents incidents;
};

#define ROLLING_INIT ((struct rolling){.trim.draft.fd = -1})

struct live_run;

/* Call it before frames_step, and also for a run that is done. */
void rolling_step(struct live_run *run, struct alarm *alarm);

/* Whether a job is under way or about to be, so that the run must stay in the run table. */
bool rolling_is_busy(const struct live_run *run);

/* Whether the run's next frame must wait, because the reel and its draft would pass the size. */
bool rolling_holds_frames(const struct live_run *run);

/* The error that keeps a reel of full size from rolling, and so from taking more; or 0. */
int rolling_refusal(const struct live_run *run);

/* Whether the reel needs another place at which it can be cut. */
bool rolling_wants_checkpoint(const struct live_run *run, int64_t now);

/* The most bytes that the next frame should take. The spool gets half of that. */
int64_t rolling_room(const struct live_run *run);

/* Call it when a frame's job has put the draft in place, or has failed to. */
void rolling_note_install(struct live_run *run);

void rolling_deinit(struct rolling *rolling);
