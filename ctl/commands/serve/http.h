/* GET /metrics, on the calling thread. No client can hold up another. */
#pragma once

#include <stdatomic.h>

#include "proto/base/buffer.h"

/* Writes the page for a scraper that comes every `interval_ns`. A failure sticks in `page`. */
typedef void page_writer(void *context, int64_t interval_ns, struct buffer *page);

/* Takes over the listening socket, and answers until `stop` is set. */
int http_serve(int listener, page_writer *write_page, void *context, const atomic_bool *stop);
