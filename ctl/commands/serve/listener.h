/* The endpoint's TCP socket. */
#pragma once

#include "proto/base/buffer.h"

/* Listens on ADDR:PORT, [ADDR]:PORT or :PORT, and gives the descriptor. `bound` gets the address in
 * numbers, with the port that the kernel chose for 0. */
int listener_open(const char *address, struct buffer *bound);
