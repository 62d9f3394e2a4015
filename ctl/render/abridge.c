#include "ctl/render/abridge.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#include "proto/base/cleanup.h"
#include "proto/base/text.h"

#define HEAD_BYTES 16

/* How much of a word is kept on each side of a difference. */
#define REACH_BYTES 24

/* The first place from `from` on at which the name parts from another; else SIZE_MAX. */
static size_t next_parting(const char *const *names, size_t count, size_t index, size_t from)
{
    size_t first = SIZE_MAX;
    for (size_t other = 0; other < count; other++) {
        size_t at = 0;
        while (names[index][at] && names[index][at] == names[other][at])
            at++;
        if (other != index && at >= from)
            first = MIN(first, at);
    }
    return first;
}

static bool is_in_word(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || (byte & 0x80);
}

static void name_abridge(struct buffer *out, const char *const *names, size_t count, size_t index,
                         size_t limit)
{
    const char *name = names[index];
    size_t length = strlen(name), shown = text_cut(name, length, limit);
    bool twinned = shown < length && next_parting(names, count, index, shown) != SIZE_MAX;
    if (twinned)
        shown = text_cut(name, length, HEAD_BYTES);
    buffer_printf(out, "%.*s", (int)shown, name);

    for (size_t at; twinned && (at = next_parting(names, count, index, shown)) < length;) {
        size_t start = at, end = at + 1;
        while (start > shown && at - start < REACH_BYTES && is_in_word(name[start - 1]))
            start--;
        while (end < length && end - at < REACH_BYTES && is_in_word(name[end]))
            end++;
        while ((name[end] & 0xc0) == 0x80)
            end++;
        start = start - shown <= strlen("…") ? shown : text_cut(name, length, start);
        buffer_printf(out, "%s%.*s", start > shown ? "…" : "", (int)(end - start), name + start);
        shown = end;
    }
    if (shown < length)
        buffer_printf(out, "…");
}

void table_add_name(struct table *table, int indent, const char *const *names, size_t count,
                    size_t index, size_t limit)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    name_abridge(&text, names, count, index, limit);
    table_addf(table, "%*s%s", indent, "", buffer_text(&text));
}
