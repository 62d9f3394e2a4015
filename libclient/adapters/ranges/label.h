/* A range's or mark's name as it is recorded: "DOMAIN:NAME" in UTF-8. */
#pragma once

#include <stddef.h>

#include "proto/pool.h"

/* Room for a character more than libgpureel keeps, so that libgpureel does the cutting. */
struct label {
    size_t length;
    char text[POOL_TEXT_MAX + 8];
};

/* Each gives the whole text, which lasts as long as `label` and the arguments do. A NULL or empty
 * domain adds nothing, and a NULL name is an empty one. */
const char *label_make(struct label *label, const char *domain, const char *name);
const char *label_make_wide(struct label *label, const char *domain, const wchar_t *name);
