/* Remarks for the user on a request that succeeded. */
#pragma once

#include "proto/base/array.h"

typedef ARRAY_OF(char *) note_array;

void notes_add(note_array *notes, const char *format, ...) __attribute__((format(printf, 2, 3)));
void notes_clear(note_array *notes);
