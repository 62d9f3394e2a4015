/* Why something has no value, held in place so that saying so cannot fail. Zeroed, there is
 * none. */
#pragma once

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define REASON_NO_MEMORY "the sampler is out of memory"
#define REASON_TOO_MANY_GPUS "only the first %d GPUs of a vendor are sampled"

struct reason {
    char text[512];
};

/* In a function whose arguments end in `format, ...`. */
#define REASON_FORMAT(reason, format)                                                              \
    do {                                                                                           \
        va_list arguments_;                                                                        \
        va_start(arguments_, format);                                                              \
        vsnprintf((reason)->text, sizeof((reason)->text), format, arguments_);                     \
        va_end(arguments_);                                                                        \
    } while (0)

/* NULL clears it. */
static inline void reason_set(struct reason *reason, const char *text)
{
    size_t length = text ? strnlen(text, sizeof(reason->text) - 1) : 0;
    if (length > 0)
        memcpy(reason->text, text, length);
    reason->text[length] = '\0';
}

static inline const char *reason_get(const struct reason *reason)
{
    return reason->text[0] ? reason->text : NULL;
}
