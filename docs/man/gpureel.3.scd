gpureel(3)

# NAME

gpureel - tell the GPU recorder what a program is doing

# SYNOPSIS

```
#include <gpureel.h>

struct gpureel_options {
    size_t size;
    const char *gpus, *metrics;
    uint64_t interval_ns, flags;
};

int gpureel_open(const char *name, const struct gpureel_options *options);
int gpureel_close(void);
int gpureel_pause(void);
int gpureel_resume(void);
bool gpureel_recording(void);

void gpureel_push(const char *name);
void gpureel_pop(void);
uint64_t gpureel_begin(const char *name);
void gpureel_end(uint64_t range);
void gpureel_end_weighted(uint64_t range, double weight);
void gpureel_mark(const char *text);
void gpureel_value(const char *name, double level);
void gpureel_count(const char *name, double delta);
```

Build with *pkg-config --cflags --libs gpureel*, or in CMake with
*find_package(gpureel)* and the target *gpureel::gpureel*.

# DESCRIPTION

Every function is thread-safe, leaves _errno_ alone, and is harmless with no
session and with no daemon. None is for signal handlers. Text is copied, and cut
at 4,096 bytes. Only *gpureel_open*() and *gpureel_close*() wait, for up to 3
seconds. An event that does not fit is dropped, and the report gives its cause.

## Sessions

*gpureel_open*() joins the live run of the session _name_, or begins its next run.
A process has one session. Calls are counted, and each needs a *gpureel_close*().
A NULL _name_ means the open session, or else the program's name. With no daemon
the call succeeds, and the library joins when a daemon appears. A run that the library
began stops when its last process leaves; exiting without closing loses nothing.

_options_ may be NULL. Otherwise zero it, set _size_ to its size, and set what you
need. _gpus_, _metrics_ and _interval_ns_ are as the options of *gpureel*(1). The one
flag is *GPUREEL_START_PAUSED*.

*gpureel_pause*() and *gpureel_resume*() switch the whole session, from the instant
of the call. *gpureel_recording*() says whether the process is connected and its
session is recording.

A forked child belongs to its parent's run, and has no open ranges.

## Events

*gpureel_push*() and *gpureel_pop*() begin and end a range on the calling thread.
Ranges nest. *gpureel_begin*() and *gpureel_end*() do so for a range that
may overlap others and end on any thread; 262,144 may be open. Ranges are in host
time, so synchronise with the GPU before one ends.

Ranges that overlap share the session's energy in proportion to their weights,
which are 1 by default. *gpureel_end_weighted*() is *gpureel_end*() with another
_weight_, such as a request's number of tokens. A negative weight or a NaN is
ignored.

*gpureel_mark*() notes an instant, also while paused. *gpureel_value*() records a
level, such as a loss. *gpureel_count*() adds to a total, such as of tokens, that
is summed over the session's processes.

Except for *gpureel_end_weighted*(), the header replaces these calls with inline
functions, which skip the library while there is no session. Define
*GPUREEL_NO_INLINE* to get plain calls.

# RETURN VALUE

An _int_ is 0 or a negative errno. *gpureel_begin*() gives 0 for a range that will
not be recorded, which *gpureel_end*() ignores.

# ERRORS

*-EINVAL*
	A bad name, flag, interval, GPU or metric.

*-E2BIG*
	An option that this library does not know is set, or a list exceeds 16 KiB.

*-EBUSY*
	Another session is open.

*-EDQUOT*
	The user is past a limit of *gpureeld.conf*(5).

*-EFBIG*, *-ENOMEM*, *-EMFILE*
	A resource limit leaves no room for the shared memory.

*-EPERM*
	The session is locked, or the process cannot open a GPU that it named.

*-ESHUTDOWN*
	The run has stopped.

*-ENOBUFS*
	Too many pauses and resumes are waiting for the daemon.

# ENVIRONMENT

*GPUREEL_SESSION*
	_NAME_ or _NAME_*@*_RUN_. It takes precedence over _name_, and makes the first call
	of any function join that session. *gpureel run* sets it.

*GPUREEL_SOCKET*
	The daemon's socket.

*RANK*, *OMPI_COMM_WORLD_RANK*, *SLURM_PROCID* and the like
	The process's rank in a parallel job, which is recorded when it joins.

# EXAMPLE

```
#include <gpureel.h>

int main(void)
{
    gpureel_open("train", NULL);
    for (int i = 0; i < 100; i++) {
        gpureel_push("step");
        /* Launch the step, and synchronise. */
        gpureel_count("tokens", 4096);
        gpureel_pop();
    }
    return gpureel_close() < 0;
}
```

# SEE ALSO

*gpureel*(1), *gpureeld*(8)
