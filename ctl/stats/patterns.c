#include "ctl/stats/patterns.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

/* The pairs of neighbouring characters in a text, by their low five bits, which ignore case. */
struct pair_set {
    uint32_t followers[32];
};

/* Whether the set has each pair of a pattern's first word. Few patterns pass this cheap test. */
static bool pair_set_admits(const struct pair_set *pairs, const char *pattern)
{
    const unsigned char *at = (const unsigned char *)pattern + (*pattern == '*');
    for (; (isalnum(at[0]) || at[0] == '_') && (isalnum(at[1]) || at[1] == '_'); at++)
        if (!(pairs->followers[at[0] % 32] & (1U << at[1] % 32)))
            return false;
    return true;
}

bool patterns_match(const char *patterns, const char *text)
{
    struct pair_set pairs = {0};
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        pairs.followers[at[0] % 32] |= 1U << at[1] % 32;

    for (const char *at = patterns, *end; *at; at = *end ? end + strlen(", ") : end) {
        char pattern[64];
        end = strchrnul(at, ',');
        if (!pair_set_admits(&pairs, at))
            continue;
        *(char *)mempcpy(pattern, at, MIN((size_t)(end - at), sizeof(pattern) - 1)) = '\0';
        if (fnmatch(pattern, text, FNM_CASEFOLD) == 0)
            return true;
    }
    return false;
}
