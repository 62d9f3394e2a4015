/* Writes a run down, a frame at a time. Nothing is taken from the inventory or the pools while a
 * frame is under way, so a slow disk makes no queue grow here. */
#pragma once

#include "daemon/sessions/run.h"

/* Begins a frame if one is due. */
void frames_step(struct live_run *run, struct alarm *alarm);

/* The `done` of a run's output. */
void frames_on_written(struct write_job *job);

/* Explains what is wrong with the run's storage, if anything is. */
void frames_explain_trouble(const struct live_run *run, struct buffer *why);

/* Why the run's frames are not being written, with the remedy. */
void frames_explain_loss(const struct live_run *run, int error, struct buffer *why);

/* Where a gap begins if nothing after `written_until` reaches the reel: at the last sample, unless
 * the run had long been without any. */
int64_t frames_gap_start(int64_t sampled_until, int64_t written_until);
