/* What the adapters for vendors' ranges share. */
#pragma once

#include "libclient/tracing.h"
#include "proto/base/cleanup.h"

/* Which adapter this is. Each defines it. */
extern const enum tracer range_tracer;

/* A guard around each of a vendor's calls. Those calls do nothing without a tool, so a program may
 * make one from its allocator or a signal handler while its thread is inside another. This declares
 * a bool, which is false in that inner call, and the caller must then give up. The functions below
 * that record something have this guard. */
#define ENTRY(name) CLEANUP(entry_end) bool name = entry_begin()

bool entry_begin(void);
void entry_end(const bool *entered);

/* Call before a range begins. */
void entry_announce_range(const char *name);

/* As gpureel_mark, gpureel_begin and gpureel_end. */
void entry_mark(const char *text);
uint64_t entry_range_begin(const char *name);
void entry_range_end(uint64_t range);

/* A thread has a stack of ranges for each of a vendor's domains, in each adapter. The stacks need
 * not nest with each other, so at most one at a time uses gpureel_push; the rest use gpureel_begin.
 * A thread's exit ends its ranges. These two give the range's level in its stack, from 0, or -1 if
 * there is no range or no memory. */
int stack_push(uint64_t domain, const char *name, bool may_nest);
int stack_pop(uint64_t domain);

/* Ends all of the thread's ranges. */
void stacks_clear(void);

/* Open ranges that the application or its vendor's library has numbered, and that may end on any
 * thread. Each adapter has a table of its own, which a forked child finds empty. */
struct range_key {
    uint64_t group; /* within which ids are unique */
    uint64_t id[3];
};

/* Does nothing if that range is open. */
void keyed_begin(struct range_key key, const char *name);

/* Ends that range if it is open; if not and `or_latest`, the one of its group that began last. */
void keyed_end(struct range_key key, bool or_latest);
