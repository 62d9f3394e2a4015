#include "proto/base/amount.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base/text.h"

#define DIGITS "0123456789"
#define NUMBER_MAX 0x1p62

bool amount_parse(const char *text, bool is_size, int64_t *amount)
{
    const char *unit = text + strspn(text, DIGITS ".");
    char *end;
    double number = strtod(text, &end);
    bool plain = end == unit && end > text;

    const char *prefixes = "kmgt", *prefix = *unit ? strchr(prefixes, *unit) : NULL;
    for (const char *step = prefixes; prefix && step <= prefix; step++)
        number *= is_size ? 1024 : 1000;
    unit += prefix != NULL;
    if (is_size && (text_equal(unit, "b") || (prefix && text_equal(unit, "ib"))))
        unit = "";

    /* Without a prefix, 1.000 may well mean a thousand. */
    if (!plain || *unit || number < 1 || number > NUMBER_MAX || (!prefix && strchr(text, '.')))
        return false;
    *amount = (int64_t)number;
    return true;
}
