#include "ctl/render/progress.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "ctl/render/message.h"
#include "proto/base/cleanup.h"
#include "proto/base/clock.h"
#include "proto/base/text.h"

#define TIMEOUT_NS (2 * NS_PER_S)
#define SPACING_NS (200 * NS_PER_MS)
#define COLUMNS_USUAL 80

struct progress progress_start(void)
{
    bool wanted = isatty(STDERR_FILENO) && !text_equal(getenv("TERM") ?: "dumb", "dumb");
    return (struct progress){.due = wanted ? clock_now() + TIMEOUT_NS : TIME_NEVER};
}

/* Whether progress would mix with the output of another foreground job, or with our own. stdout has
 * a buffer once it has been used. */
static bool terminal_is_busy(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return (foreground > 0 && foreground != getpgrp()) ||
           (isatty(STDOUT_FILENO) && __fbufsize(stdout) > 0);
}

void progress_tell(struct progress *progress, const char *format, ...)
{
    if (clock_now() < progress->due)
        return;
    progress->due = clock_now() + SPACING_NS;
    if (terminal_is_busy())
        return;

    CLEANUP(buffer_deinit) struct buffer line = {0};
    va_list values;
    va_start(values, format);
    text_append_printable_format(&line, format, values);
    va_end(values);

    /* A line that wrapped could not be erased. */
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    size_t length = text_cut(buffer_text(&line), line.size, (window.ws_col ?: COLUMNS_USUAL) - 1);
    note_in_passing(buffer_text(&line), length);
}
