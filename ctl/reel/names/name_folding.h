/* Folds a flood of names, such as one for each request, into a few, so that a report on it fits in
 * memory. A name is either kept or folded in the whole run, so the figures of a kept name are
 * exact. A folded name becomes its pattern ("request *"), else its first word ("request-*"), else
 * NAME_OF_THE_REST. name_census_take chooses the names to keep. */
#pragma once

#include <stdbool.h>

#include "proto/base/buffer.h"
#include "proto/base/map.h"
#include "proto/records.h"

#define NAME_OF_THE_REST "(other names)"

#define SHAPE_LENGTHS 64
#define SHAPE_SORTS 16
#define SHAPES (128 * SHAPE_LENGTHS * SHAPE_SORTS)

/* While zeroed, it keeps no name. The keys of its first three maps are from text_hash(). */
struct name_folding {
    struct map kept;
    struct map patterns;         /* whose names are all folded */
    struct map first_words;      /* that names have been folded to */
    bool folds;                  /* some name in the cut is not kept */
    uint8_t passed_over[SHAPES]; /* by shape, uses of names in a flood of patterns; saturates */
    struct buffer text;

    /* By names_record_key(), the records whose names some value or count uses. */
    struct map numbers_names;
};

static inline uint64_t names_record_key(const struct names_record *record)
{
    return (uint64_t)record->process << 44 ^ (uint64_t)record->first;
}

struct run;

/* Fills `folding` with the names of the run's cut that a flood must not hide, in one pass through
 * the reel and in bounded memory. Gives 0 or a negative errno.
 *
 * A pattern that has many names is folded whole, and the names of the other patterns are kept. If
 * the patterns are themselves a flood, it keeps the first of each kind (ranges, values and so on)
 * and those that look unlike the flood, and of the other names the most used, the longest and the
 * latest. */
int name_census_take(const struct run *run, struct name_folding *folding);

/* Puts the name in `pattern`, with a star for each part that looks like a number or an id. */
void name_pattern(struct buffer *pattern, const char *name);

/* A number below SHAPES for a pattern's first byte, its length and its sorts of characters. */
uint32_t pattern_shape(const char *pattern, size_t length);

/* Whether a name was kept although it looks like the flood. Short lists put such names last.
 * `folding` may be NULL. */
bool name_folding_is_sample(struct name_folding *folding, const char *name);

/* Gives the name or what it is folded to, which lasts until the next call. */
const char *name_folding_apply(struct name_folding *folding, const char *name);

void name_folding_free(struct name_folding *folding);
