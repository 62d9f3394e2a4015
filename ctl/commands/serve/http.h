/* GET /metrics, on the calling thread. No client can hold up another. */
#pragma once

#include <stdatomic.h>

#include "proto/base/buffer.h"

/* Writes the page for a scraper that comes every `interval_ns`. */
typedef void page_writer(void *context, int64_t interval_ns, struct buffer *page);

/* Listens on ADDR:PORT, [ADDR]:PORT or :PORT, and gives the descriptor. `bound` gets the address in
 * numbers, with the port that the kernel chose for 0. */
int http_listen(const char *address, struct buffer *bound);

/* Takes over the listening socket, and answers until `stop` is set. */
int http_serve(int listener, page_writer *write_page, void *context, const atomic_bool *stop);
