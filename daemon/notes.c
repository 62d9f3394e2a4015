#include "daemon/notes.h"

#include <stdarg.h>
#include <stdio.h>

void notes_add(note_array *notes, const char *format, ...)
{
    char *note;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&note, format, arguments);
    va_end(arguments);
    if (length >= 0 && ARRAY_PUSH(notes, note) < 0)
        free(note);
}

void notes_clear(note_array *notes)
{
    ARRAY_FOREACH(note, notes)
        free(*note);
    ARRAY_FREE(notes);
}
