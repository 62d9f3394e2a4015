#include "ctl/render/message.h"

#include <stdarg.h>
#include <stdio.h>

#include "proto/base/cleanup.h"
#include "proto/base/text.h"

#define ERASE_REST "\033[K"

/* Of stderr, which the whole process shares. */
static bool line_is_passing;

void note_in_passing(const char *text, size_t length)
{
    fprintf(stderr, "%.*s" ERASE_REST "\r", (int)length, text);
    line_is_passing = true;
}

void note_erase(void)
{
    if (line_is_passing)
        fputs(ERASE_REST, stderr);
    line_is_passing = false;
}

__attribute__((format(printf, 1, 0))) static void message_print(const char *format, va_list values)
{

    CLEANUP(buffer_deinit) struct buffer line = {0};
    text_append_printable_format(&line, format, values);
    note_erase();
    fflush(stdout);
    fprintf(stderr, "gpureel: %s\n", buffer_text(&line));
}

void note(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    message_print(format, values);
    va_end(values);
}

int message_fail(int error, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    errno = -error;
    message_print(format, values);
    va_end(values);
    return error;
}
