/* Remarks for the user on a request that succeeded. */
#pragma once

#include "proto/codec.h"

typedef ARRAY_OF(char *) note_array;

void notes_add(note_array *notes, const char *format, ...) __attribute__((format(printf, 2, 3)));
void notes_clear(note_array *notes);

static inline text_list notes_list(const note_array *notes)
{
    return (text_list){(const char *const *)notes->items, notes->count};
}
