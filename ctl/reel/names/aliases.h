/* What a process's numbers for names stand for.
 *
 * While a reel is read, ranges and kernels hold a reference to their name, so that a description
 * that was lost to damage can still come with a later checkpoint. Numbers from NAME_UNLISTED_FIRST
 * up are used only just after their description, so only the latest of those are kept. */
#pragma once

#include "ctl/reel/run.h"

#define NAME_UNKNOWN "(unnamed)"

/* A reference with this bit is a number in the run's `names`; others are in its `aliases`. */
#define REFERS_TO_NAME (UINT32_C(1) << 31)

/* One frame describes fewer unlisted names of a process than this. */
#define UNLISTED_KEPT (1 << 19)

/* In these two, the process's `number` is not negative. aliases_refer gives a reference. */
void aliases_describe(struct run *run, struct process *process, int64_t number, const char *text);
uint32_t aliases_refer(struct run *run, const struct process *process, int64_t number);

/* Turns a reference into a number in the run's `names`. */
uint32_t aliases_resolve(struct run *run, uint32_t reference);

/* Takes the unlisted names out of the run's `names`, but for those of open ranges, and numbers the
 * rest anew. The run must hold no other references. */
void aliases_forget_unlisted(struct run *run);
