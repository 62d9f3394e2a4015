/* A live run's news, for programs and for people. Both suit `tell` of a tail, with a printer as
 * the context, and give 0, -ENOMEM, or the error of a failed write. */
#pragma once

#include <stdio.h>

#include "ctl/analysis/tail.h"
#include "proto/catalogue.h"

#define DEVICE_NOT_SAMPLED "kernels run on it, but this run does not sample it"

/* Set `out`, and zero the rest. */
struct news_printer {
    FILE *out;

    /* Text gathers samples and ranges, and prints them at each lull. */
    ARRAY_OF(struct gpu_latest) gpus;
    ARRAY_OF(struct name_latest) names;
};

int news_print_json(void *context, const struct news *news);
int news_print_text(void *context, const struct news *news);
void news_printer_deinit(struct news_printer *printer);

static inline int news_flush(FILE *out)
{
    return fflush(out) != 0 ? -errno : ferror(out) ? -EIO : 0;
}
