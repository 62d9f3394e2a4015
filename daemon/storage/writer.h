/* The thread that compresses and writes frames, so that a slow disk stalls no peer. Its queue is
 * bounded because each run has one job, and does not submit it again until it is done. */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/storage/write_job.h"

struct frame_writer;

/* Call it with all signals that the loop handles blocked. */
int writer_new(struct frame_writer **made, sd_event *event);

/* Finishes the jobs that it has, without calling their `done`. */
void writer_free(struct frame_writer *writer);

/* The job is the writer's until its `done` is called, on the event loop. */
void writer_submit(struct frame_writer *writer, struct write_job *job);
