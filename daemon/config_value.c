#include "daemon/config_value.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/clock.h"
#include "proto/base/duration.h"
#include "proto/base/text.h"

#define DIGITS "0123456789"
#define NUMBER_MAX 0x1p62

/* A smaller number without a unit may be meant as kilobytes, megabytes or gigabytes. */
#define PLAIN_BYTES_MIN 1000000000

#define AGE_SPELLINGS "write such as 90min, 12h or 30d, and longer times in days, or off"

struct compact {
    char text[200];
};

/* "20 GiB" becomes "20gib". A space between digits stays, so that "1 000" is refused. */
static struct compact value_compact(const char *text)
{
    struct compact compact = {0};
    size_t length = 0;
    for (const char *in = text; *in && length + 1 < sizeof(compact.text); in++)
        if (*in != ' ' || (in > text && strchr(DIGITS ".", in[-1]) && strspn(in + 1, DIGITS ".")))
            compact.text[length++] = (char)tolower((unsigned char)*in);
    return compact;
}

static bool amount_parse(const char *text, bool is_size, int64_t *amount)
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

int config_count_parse(const char *text, int64_t *count, struct buffer *why)
{
    if (amount_parse(value_compact(text).text, false, count))
        return 0;
    return FAIL(why, -EINVAL, "'%s' is not a whole number above zero, such as 4096 or 50M", text);
}

int config_size_parse(const char *text, int64_t *bytes, struct buffer *why)
{
    if (amount_parse(value_compact(text).text, true, bytes))
        return 0;
    return FAIL(why, -EINVAL, "'%s' is not a size above zero, such as 500M, 1.5G or 20G", text);
}

/* In much of the world, 1.500 is fifteen hundred. */
static int value_check_point(const char *text, struct buffer *why)
{
    const char *point = strchr(text, '.');
    size_t whole = strspn(text, DIGITS);
    if (point != text + whole || whole < 1 || whole > 3 || *text == '0' ||
        strspn(point + 1, DIGITS) != 3)
        return 0;
    return FAIL(why, VALUE_UNCLEAR,
                "the point in '%s' may mark thousands or decimals; leave it out, or use a smaller "
                "unit",
                text);
}

int config_disk_size_parse(const char *text, int64_t *bytes, struct buffer *why)
{
    int r = config_size_parse(text, bytes, why) ?: value_check_point(text, why);
    if (r < 0 || !text_is_number(text) || *bytes >= PLAIN_BYTES_MIN)
        return r;
    return FAIL(why, VALUE_UNCLEAR, "'%s' needs a unit; write %sG, %sM, %sK or %sB", text, text,
                text, text, text);
}

/* Whether a compact duration has an "m" that no hours before it or seconds after it explain. */
static bool age_may_be_months(const char *text)
{
    for (const char *m = text; (m = strchr(m, 'm')); m++) {
        const char *number = m, *next = m + 1 + strspn(m + 1, DIGITS ".");
        while (number > text && strchr(DIGITS ".", number[-1]))
            number--;
        if (!isalpha((unsigned char)m[1]) && *next != 's' && (number == text || number[-1] != 'h'))
            return true;
    }
    return false;
}

int config_age_parse(const char *text, int64_t *ns, struct buffer *why)
{
    struct compact compact = value_compact(text);
    if (!text[strspn(text, DIGITS ".")])
        return FAIL(why, VALUE_UNCLEAR, "'%s' needs a unit; " AGE_SPELLINGS, text);
    if (duration_read(compact.text, ns, why) < 0)
        return FAIL(why, -EINVAL, "%s; " AGE_SPELLINGS, buffer_text(why));
    if (age_may_be_months(compact.text))
        return FAIL(why, VALUE_UNCLEAR,
                    "'%s' may mean minutes or months; write minutes as in 6min, and months in "
                    "days, as in 180d",
                    text);
    if (*ns > 0 && *ns < NS_PER_S)
        return FAIL(why, VALUE_UNCLEAR,
                    "'%s' is under a second, so no run could be read; " AGE_SPELLINGS, text);
    return value_check_point(text, why);
}
