/* A run's ranges a slice of time after another, so that a report on any number fits in memory.
 *
 * A slice is a stretch of the file, and ends with its latest range. Once a run has too many ranges,
 * it keeps only those that began before their slice did, or whose name is not listed. The others
 * are read again from the file when they are wanted. A smaller run is one slice. */
#pragma once

#include "ctl/reel/run.h"

/* For the loader: call before a frame's first record. */
void slices_begin_frame(struct run *run, int64_t offset);

/* For the loader: adds the last slice, or forgets all if the run still holds every range. */
void slices_finish(struct run *run);

/* Set `run`, and zero the rest. */
struct slice_reader {
    struct run *run;
    size_t next;

    /* The ranges that reach into the slice, ordered as a run's. The first `ending` end in it. */
    const range_array *ranges;
    size_t ending;
    range_array loaded;
};

/* False after the last slice. Ends the program if the file is no longer what it was. */
bool slice_reader_next(struct slice_reader *reader);
void slice_reader_deinit(struct slice_reader *reader);

/* Puts ranges in the order of their ends, so that no figure depends on how processes and threads
 * took turns in the reel. Equal ends keep their order, and so a range stays before its parent. */
void ranges_order_by_end(range_array *ranges);

/* Keeps the ranges that touch recording time, and gives them their names. */
void ranges_cut(range_array *ranges, struct run *run);
