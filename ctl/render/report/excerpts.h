/* Counts each part of a run once, if it is given in several reels: as copies, or as excerpts beside
 * each other or beside the whole. */
#pragma once

#include "ctl/reel/run.h"

/* What the reels of the latest run have given so far. A zeroed one is empty. */
struct excerpts {
    struct texts ids;   /* of its reels */
    struct texts notes; /* marks and events */
    windows counted;
};

/* Puts the reels of one run together, the whole one first. */
int excerpts_order(const struct run *a, const struct run *b);

/* Whether two reels are of one run. */
bool excerpts_are_of_one_run(const struct run *a, const struct run *b);

/* Call these before and after loading each reel, in that order. They give 1 to go on with it, or 0
 * if it adds nothing. */
int excerpts_admit(struct excerpts *excerpts, struct run *run);
int excerpts_trim(struct excerpts *excerpts, struct run *run);

/* Call this once a reel has been used. */
void excerpts_count(struct excerpts *excerpts, const struct run *run);
void excerpts_deinit(struct excerpts *excerpts);
