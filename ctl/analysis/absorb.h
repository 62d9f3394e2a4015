/* Takes a reel's records into a run, one at a time. */
#pragma once

#include "ctl/analysis/allowance.h"
#include "ctl/analysis/run.h"

/* Takes any record but samples, values and counts. What it adds to the run's arrays is in file
 * order and uncut, and a range's `name` is still a number in `aliases`.
 *
 * Gives 0, also for a record that makes no sense, which it counts in `bad_records`; -EFBIG once the
 * allowance is used up; -EXDEV for another run's header; or -ENOMEM. */
int run_absorb(struct run *run, struct parsed *record, struct allowance *allowance);

/* Pays for one more row; true once the allowance is used up. */
bool run_is_full(const struct run *run, struct allowance *allowance);

/* The part of run_absorb for names. It gives -EBADMSG too. */
int run_absorb_names(struct run *run, const struct names_record *record,
                     struct allowance *allowance);
