/* One request on its way to a reply.
 *
 * A handler that must wait, for a sampler or for the disk, gives -EINPROGRESS. It is then called
 * again on each pass of the main loop, except while its query is with a storage thread, and finds
 * its place by `step`. No other request from that peer is read meanwhile. */
#pragma once

#include "daemon/service/gpu_access.h"
#include "daemon/sessions/frames.h"

struct monitor_cursor {
    int64_t serial; /* of a series */
    int64_t time;
};

/* A peer's subscription to readings. */
struct monitor {
    struct selection selection;
    bool cpu, pods; /* as in the request */
    int64_t answered_at;
    int64_t batch; /* the batch that the next answer waits for */
    ARRAY_OF(struct monitor_cursor) sent;
    struct samples_writer samples;
};

/* Who is asking, by the socket's credentials, and what they have opened. */
struct caller {
    uint64_t connection;
    pid_t pid; /* 0 if it lies outside our view */
    struct account *account;
    ARRAY_OF(gid_t) groups;
    struct gpu_access access;
    bool greeted;
    int64_t clock_offset; /* our clock minus theirs */
    struct live_run *run;
    int64_t member;
    struct monitor *monitor; /* once it has asked for readings */
    bool application;        /* as opposed to a command */
};

struct call {
    struct run_table *run_table;
    struct caller *caller;
    struct request request;
    int *descriptor_in; /* what came with this request or an earlier one; take it with fd_take */
    int (*handle)(struct call *call);
    struct relay *relay; /* see relay.h; may be NULL */

    /* Kept while it waits. */
    int step;
    int64_t began, deadline;
    struct alarm *alarm; /* of the present pass */
    struct run_key key;
    struct live_run *run;
    struct selection selection;
    bool wants_selection; /* `selection` is sampled while the call waits */
    bool wants_counters;  /* and so are its hardware counters */
    struct pool *pool;    /* charged to the caller */
    int64_t start_by;     /* on our clock */
    int64_t sync;         /* the readings that it waits for; see hardware_sync */
    uint64_t frame;       /* of `run`, that it waits for; or 0 */
    struct query query;
    unsigned queried;         /* a bit for each kind that has been submitted */
    uint64_t recount;         /* what usage_recount gave, if an "open" waits for that; or 0 */
    unsigned suffix;          /* the last that was tried to make the name unique */
    struct account *creating; /* the owner whose `creating` this call has set */
    note_array warnings;      /* notes that a new run keeps in its reel */

    struct reply reply; /* its lists may point into these: */
    note_array notes;
    note_array unproved;
    ARRAY_OF(void *) owned;
    struct buffer why; /* the message of an error */
    int descriptor_out;
};

void call_deinit(struct call *call);

/* The first time for each kind, it submits the query about `key` and gives -EINPROGRESS. From then
 * on it gives that query's outcome, so a handler can start from its top again. */
int call_query(struct call *call, enum query_kind kind);

/* The next call_query of that kind asks anew. */
void call_forget_query(struct call *call, enum query_kind kind);

/* Lets other calls create runs of the owner again. */
void call_end_creation(struct call *call);

/* Zeroed memory that lasts until the reply is sent; NULL if there is none. */
void *call_allocate(struct call *call, size_t count, size_t size);

bool call_is_from_group(const struct call *call, gid_t group);

/* Root, the daemon's own user, and the configured group; but no one in another pod. */
bool call_is_from_admin(const struct call *call);

/* Whether the caller may learn the name, user, labels and GPUs of everyone's live sessions. */
bool call_sees_everyone(const struct call *call);

/* Sets `key.uid` to the user that the request is about. */
int call_resolve_user(struct call *call);

/* The same, and checks the name and run into `key.ref`. */
int call_resolve_key(struct call *call);

/* Resolves the request to a run that exists: `call->run` is set if the run is still in the run
 * table, and otherwise `query.found` is its reel. */
int call_find_run(struct call *call);

/* The same for a run that must be live. */
int call_find_live_run(struct call *call);

/* Refuses a change to a locked run from anyone but an administrator. */
int call_check_lock(struct call *call, bool locked, const char *change);

/* Waits for `frame` of `call->run`, and describes that run in the reply. */
int call_await_frame(struct call *call);

/* Waits until `call->run`, which is ending, is complete on disk, and describes it likewise. */
int call_await_end(struct call *call);

/* Has `selection` sampled while the call lasts, and asks for the first readings. */
void call_sample(struct call *call);

/* Whether those readings have come, or `deadline` has. */
bool call_is_synced(struct call *call);

/* Takes over what `buffer` holds until the reply is sent, and gives it as text; NULL if it is empty
 * or memory has run out. */
const char *call_keep_text(struct call *call, struct buffer *buffer);

/* Describes a run; `run` is NULL for one that is only on disk. */
int call_describe(struct call *call, const struct stored_run *stored, struct live_run *run,
                  struct run_status *status);

/* Describes `call->run`, or else `query.found`, in the reply. */
int call_describe_session(struct call *call);
