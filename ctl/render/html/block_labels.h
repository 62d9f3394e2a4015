/* What the blocks of the page's timeline are called. Each distinct label is held once. */
#pragma once

#include <stdio.h>

#include "ctl/render/trace/trace.h"

struct block_label;

/* A zeroed table is empty. */
struct block_labels {
    struct texts texts;
    struct map by_parts;
    struct map by_frame; /* of the run that is being added */
    ARRAY_OF(struct block_label *) used;
};

/* `stacks` are those of the slice's run. */
struct block_label *block_labels_add(struct block_labels *labels, const struct stacks *stacks,
                                     const struct lane *lane, const struct slice *slice);
void block_labels_end_run(struct block_labels *labels);

/* Gives the label's place in what block_labels_print prints, which is only the labels that were
 * used. */
size_t block_labels_use(struct block_labels *labels, struct block_label *label);
void block_labels_print(const struct block_labels *labels, FILE *out);
void block_labels_deinit(struct block_labels *labels);
