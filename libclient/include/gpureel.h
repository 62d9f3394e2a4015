/* libgpureel: tells the gpureel daemon what this process is doing, so that what the GPUs did can be
 * told by phase. Build with `pkg-config --cflags --libs gpureel`, or with CMake's
 * find_package(gpureel) and the target gpureel::gpureel.
 *
 * For every function:
 * - It is thread-safe, and harmless before gpureel_open, after gpureel_close and with no daemon.
 * - It leaves errno alone, is no cancellation point, and is not for signal handlers.
 * - An int result is 0 or a negative errno. Called from within the library, as by an allocator's
 *   hook, it may do nothing, and then gives -EDEADLK or 0.
 * - Text is copied before the call returns. It may hold any bytes, and is cut at 4,096 of them. A
 *   NULL or empty name of a range, value or count is recorded as "(unnamed)".
 * - Only gpureel_open and gpureel_close wait for the daemon. An event that does not fit is dropped,
 *   and counted with its cause in the report's "drops".
 *
 * A process has one session. If GPUREEL_SESSION is set, to NAME or NAME@RUN, the first call joins
 * that session as if gpureel_open had been called. A forked child belongs to its parent's run, with
 * no open ranges, and connects at its first call. */
#ifndef GPUREEL_H
#define GPUREEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif
#ifdef __cplusplus
extern "C" {
#endif

/* Zero it, and set `size` and what you need: a zero member means its default. A process that joins
 * a live session adds its `gpus` to it, and changes nothing else. */
struct gpureel_options {
    size_t size;          /* sizeof(struct gpureel_options); members beyond it count as zero */
    const char *gpus;     /* as --gpus takes them; by default "visible" */
    const char *metrics;  /* as --metrics takes them; by default all */
    uint64_t interval_ns; /* between samples, from 1 ms to 1 h; by default 100 ms */
    uint64_t flags;
};

/* A flag: a new run begins paused. */
#define GPUREEL_START_PAUSED 1u

/* Joins the live run of the session `name`, or begins its next one, and waits up to 3 s for
 * sampling to be live. With no daemon, or a slow one, it gives 0 and the library joins when it can;
 * gpureel_recording tells which.
 *
 * GPUREEL_SESSION takes precedence over `name`. A NULL name means the session that is open, or else
 * one named after the program. `options` may be NULL. Calls are counted: a further one ignores its
 * options, and needs a gpureel_close of its own. A call that fails needs none.
 *
 * -EINVAL  a bad name, flag, interval, GPU or metric
 * -E2BIG   a member that this library does not know is not zero, or a list exceeds 16 KiB
 * -EBUSY   another session is open
 * -EPERM   the process cannot open a GPU that it named
 * -EFBIG, -ENOMEM, -EMFILE  a resource limit leaves no room for the shared memory
 * Any other is the daemon's refusal, such as -EDQUOT past one of its limits. */
int gpureel_open(const char *name, const struct gpureel_options *options);

/* Undoes one gpureel_open. The last one leaves the session, and waits up to 3 s for this process's
 * events to be in the reel; open ranges end there. A run that the library began stops when its last
 * process leaves. Exiting without this call loses nothing. With nothing open it gives 0. */
int gpureel_close(void);

/* Pause or resume the whole session, from the instant of the call. Of all requests, from any
 * process or from outside, the last wins; a repeated one changes nothing. Until a daemon is reached
 * they choose the state in which a new run begins. With nothing open they give 0.
 *
 * -EPERM      the session is locked
 * -ESHUTDOWN  the run has stopped, or a daemon that came late refused the session
 * -ENOBUFS    32,768 requests are waiting for the daemon; this one had no effect */
int gpureel_pause(void);
int gpureel_resume(void);

/* Whether this process is connected to a daemon and its session is recording. It reflects this
 * process's own pause or resume at once, and another's once the daemon has seen it. */
bool gpureel_recording(void);

/* Begin and end a range on the calling thread. Ranges nest. A range that is open at a
 * resume, or when a daemon appears, counts from then. A pop with no push in this session does
 * nothing, and a thread's exit ends its ranges. */
void gpureel_push(const char *name);
void gpureel_pop(void);

/* Begin and end a range that may overlap others, and end on any thread; 262,144 may be open.
 * gpureel_begin gives 0 if the range will not be recorded. gpureel_end ignores 0, a range that has
 * ended, and one from another session or from before a fork. */
uint64_t gpureel_begin(const char *name);
void gpureel_end(uint64_t range);

/* As gpureel_end, and gives the range a weight, such as its tokens. Ranges that are open together
 * share the session's energy in proportion to their weights, which are 1 by default. A negative
 * weight or a NaN is ignored. Since 0.2.0. */
void gpureel_end_weighted(uint64_t range, double weight);

/* Notes an instant, also while paused. NULL is an empty text. */
void gpureel_mark(const char *text);

/* Records a level, such as a loss or a learning rate. The report tells when it turns NaN or
 * infinite. */
void gpureel_value(const char *name, double level);

/* Adds to a total, such as of tokens or images, that is summed over the session's processes. A NaN
 * or an infinity is reported, and left out of the total. */
void gpureel_count(const char *name, double delta);

/* The rest is not for use by name. With no session, it spares the events their call into the
 * library, which is nearly all that they then cost. Define GPUREEL_NO_INLINE to go without, as a
 * program that links the library weakly must. The macros have no parameters, so that a comma in a
 * template's arguments, or a member of the same name, still compiles. */
extern const void *const *const gpureel_gate; /* to NULL while an event would do nothing */

#if defined(__GNUC__) && !defined(GPUREEL_NO_INLINE)
#define GPUREEL_GATE_IS_OPEN __atomic_load_n(gpureel_gate, __ATOMIC_RELAXED)

static __inline__ void gpureel_gated_push(const char *name)
{
    if (GPUREEL_GATE_IS_OPEN)
        gpureel_push(name);
}
#define gpureel_push gpureel_gated_push

static __inline__ void gpureel_gated_pop(void)
{
    if (GPUREEL_GATE_IS_OPEN)
        gpureel_pop();
}
#define gpureel_pop gpureel_gated_pop

static __inline__ uint64_t gpureel_gated_begin(const char *name)
{
    return GPUREEL_GATE_IS_OPEN ? gpureel_begin(name) : 0;
}
#define gpureel_begin gpureel_gated_begin

static __inline__ void gpureel_gated_end(uint64_t range)
{
    if (GPUREEL_GATE_IS_OPEN)
        gpureel_end(range);
}
#define gpureel_end gpureel_gated_end

static __inline__ void gpureel_gated_mark(const char *text)
{
    if (GPUREEL_GATE_IS_OPEN)
        gpureel_mark(text);
}
#define gpureel_mark gpureel_gated_mark

static __inline__ void gpureel_gated_value(const char *name, double level)
{
    if (GPUREEL_GATE_IS_OPEN)
        gpureel_value(name, level);
}
#define gpureel_value gpureel_gated_value

static __inline__ void gpureel_gated_count(const char *name, double delta)
{
    if (GPUREEL_GATE_IS_OPEN)
        gpureel_count(name, delta);
}
#define gpureel_count gpureel_gated_count
#endif

#ifdef __cplusplus
}
#endif
#ifdef __GNUC__
#pragma GCC visibility pop
#endif

#endif
