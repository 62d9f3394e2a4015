/* Long names in a table, shortened so that they still differ. */
#pragma once

#include <stddef.h>

#include "ctl/render/table.h"

/* Adds `names[index]` as a cell, cut after `limit` bytes. If another of the names would then read
 * the same, as instances of a C++ template do, it keeps instead its start and each word at which it
 * parts from another. */
void table_add_name(struct table *table, int indent, const char *const *names, size_t count,
                    size_t index, size_t limit);
