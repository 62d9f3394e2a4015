#include "ctl/commands/serve/exposition.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "proto/base/cleanup.h"
#include "proto/base/text.h"

void family_add(struct family *family, const struct buffer *labels, double value)
{
    struct buffer *out = family->out;
    if (isnan(value))
        return;
    if (!family->begun)
        buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", family->name, family->help, family->name,
                      family->counter ? "counter" : "gauge");
    family->begun = true;

    buffer_append(out, family->name, strlen(family->name));
    if (labels && labels->size > 0) {
        buffer_append(out, "{", 1);
        buffer_append(out, labels->data, labels->size);
        buffer_append(out, "}", 1);
    }
    buffer_printf(out, " %.15g\n", value);
}

/* The format has an escape for a newline, but would pass other control characters raw. */
static void labels_append_line(struct buffer *labels, const char *text, size_t length)
{
    CLEANUP(buffer_deinit) struct buffer line = {0}, printable = {0};
    buffer_printf(&line, "%.*s", (int)length, text);
    text_append_printable(&printable, buffer_text(&line));
    for (text = buffer_text(&printable); *text; text++) {
        if (*text == '\\' || *text == '"')
            buffer_append(labels, "\\", 1);
        buffer_append(labels, text, 1);
    }
}

void labels_add(struct buffer *labels, const char *name, const char *value)
{
    if (!value)
        return;

    buffer_printf(labels, "%s%s=\"", labels->size > 0 ? "," : "", name);
    for (const char *newline; (newline = strchr(value, '\n')); value = newline + 1) {
        labels_append_line(labels, value, (size_t)(newline - value));
        buffer_printf(labels, "\\n");
    }
    labels_append_line(labels, value, strlen(value));
    buffer_printf(labels, "\"");
}

void labels_add_number(struct buffer *labels, const char *name, int64_t value)
{
    buffer_printf(labels, "%s%s=\"%jd\"", labels->size > 0 ? "," : "", name, (intmax_t)value);
}

void labels_copy(struct buffer *labels, const struct buffer *other)
{
    buffer_clear(labels);
    buffer_append(labels, other->data, other->size);
}

void name_append(struct buffer *name, const char *text)
{
    for (; *text; text++)
        buffer_printf(name, "%c", isalnum((unsigned char)*text) ? *text : '_');
}
