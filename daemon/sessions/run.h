/* One run of a session: its state, its processes, and when it ends. frames.h writes its reel. */
#pragma once

#include "daemon/sessions/member.h"
#include "daemon/sessions/recorded_series.h"
#include "daemon/sessions/reel_output.h"
#include "daemon/sessions/rolling.h"
#include "daemon/sessions/run_table.h"

/* How late a process's pause or resume may reach us, and still find the samples that it needs. */
#define RUN_HINDSIGHT_NS (5 * NS_PER_S)

/* A run with a longer interval gets a reading at a pause or resume, but no more often than this. */
#define RUN_EDGE_SPACING_NS (500 * NS_PER_MS)

#define RUN_FORMER_PIDS 16

/* The error for the setting `disk`, as opposed to the file system's own EDQUOT. */
#define OVER_DISK_LIMIT (-EUSERS)

enum run_phase {
    RUN_LIVE,
    RUN_SETTLING, /* stopped, and waiting for the samples that cover its end */
    RUN_CLOSING,  /* the last frames are being written */
    RUN_DONE,     /* complete and synced; only references keep it */
};

/* What is known of the run's processes, beside its members. */
struct run_processes {
    /* The process that asked for the run, if run_names_no_process. Zeroed after a restart. */
    struct process_info starter;

    pid_t former_pids[RUN_FORMER_PIDS]; /* a GPU's driver can name a process after it has left */
    size_t former_count;
    int64_t quiet_member; /* the id of the member that was told to leave its events out, or 0 */
    int64_t commands_joined;
    bool refusal_noted; /* the reel says that a process could not join */
};

/* What the run still has to ask of the hardware, or to say about it. */
struct run_sampling {
    bool edge_unread; /* a pause or resume has yet to get its reading of every source */
    int64_t edge_read_at;
    bool failed_vendors[VENDOR_COUNT]; /* those of which the reel has a warning */
    int64_t leases_checked_at;
};

/* When the run stops, and why. */
struct run_ending {
    sd_event_source *until_source;
    const char *reason; /* set once the run is to stop */
    bool left_cleanly;  /* the deciding process left, as opposed to vanishing */
    struct maybe_int exit_status;
    int64_t ranks_awaited_until; /* the run does not stop by itself before then; or 0 */
    int64_t abandoned_at;        /* its end, unless someone joins, steers or marks it again; or 0 */
    uint64_t sweep;              /* the stop waits for this sweep of the run table; or 0 */
    int64_t sync;                /* the readings that cover the end; see hardware_sync */
    int64_t deadline; /* of the wait for joiners, and after the stop of that for `sync` */
};

/* The time without a daemon, for a run that was continued after a restart. */
struct run_outage {
    int64_t start; /* of the gap, until that is in the reel; else 0 */
    int64_t sync, end;
    bool framed;           /* the frame under way has the whole gap */
    int64_t awaited_until; /* for the processes that have not returned; or 0 */
};

/* What goes into the run's frames, and when. Requests change it only through frames.h. */
struct run_frames {
    int64_t next_at;    /* the batch that brings the next regular frame */
    int64_t compact_at; /* regular frames wait in the spool until then */
    int64_t submitted_at, touched_at;
    int64_t saved_at;       /* when the state last went to the standby folder, or 0 */
    size_t first_member;    /* moves on, so that a short budget starves no process */
    bool for_reader;        /* the next frame is for a reader who waits */
    bool asked;             /* someone asked for the frame under way */
    bool complete;          /* the frame under way has all that the processes had written */
    bool rate_limited;      /* that frame is incomplete because the owner is past the event rate */
    uint64_t last_complete; /* the last written frame that was complete */
    bool checkpoint_due, options_changed;
    bool describing; /* the last checkpoint has yet to repeat some names */
    int64_t checkpoint_at, checkpoint_size, since_checkpoint;
    int64_t revised_at;    /* see reel_records_revise */
    int64_t sampled_until; /* in the reel */
    int64_t loss_start;    /* while frames cannot be written, or 0 */
    int loss_error;
    bool final_begun; /* the last frame from a daemon that is leaving has been begun */
    bool discard;     /* see frames_discard */
};

struct live_run {
    unsigned references;
    struct run_table *run_table;
    struct account *owner;
    struct run_key key;
    struct header_record *header;
    struct options_record *labelled; /* only its labels are used */
    enum run_phase phase;
    struct selection selection;
    struct timeline timeline;
    member_array members;

    struct run_processes processes;
    struct run_sampling sampling;
    struct run_ending ending;
    struct run_outage outage;

    struct series_set series_set;
    struct run_frames frames;
    struct reel_output output;
    struct rolling rolling;
};

/* Adds a run to the run table, which holds the one reference. It takes `files` and copies
 * the header. The caller gives it a selection, labels and a first state. NULL without memory. */
struct live_run *run_new(struct run_table *run_table, const struct run_key *key,
                         const struct header_record *header, struct reel_files *files);

struct live_run *run_ref(struct live_run *run);
void run_unref(struct live_run *run);

/* Stops the run when its until_pid exits. Takes the descriptor, which is from process_info_watch,
 * also on failure. */
int run_watch_process(struct live_run *run, int watch);

/* Replaces the selection, by moving from `selection`, and notes the options in the reel. */
void run_select(struct live_run *run, struct selection *selection);
int run_label(struct live_run *run, pair_list labels);
void run_note_options(struct live_run *run);

/* Adds GPUs as if the run had had them from its start, as far as their readings are still kept. */
int run_add_gpus(struct live_run *run, const struct selection *added);

/* Resolves the lists of GPUs that were deferred, as far as the drivers have started, and drops
 * the GPUs whose leases have expired. */
void run_resolve_gpus(struct live_run *run);

/* Warns of each vendor whose GPUs the run would have if their driver worked. */
void run_note_failed_vendors(struct live_run *run);

/* Keeps a text for every report on the run. */
void run_warn(struct live_run *run, const char *text);

/* Applies the pauses and resumes that its processes have made. */
void run_collect(struct live_run *run);

/* A pause or resume, at `time` or, if that is 0, now. */
void run_toggle(struct live_run *run, bool recording, int64_t time);
void run_mark(struct live_run *run, const char *text);
const char *run_state(const struct live_run *run);

/* Tells every process the state. Call it after attaching a pool. */
void run_publish(struct live_run *run);

/* The member that is `record`'s process from before a broken connection, else a new one. */
struct member *run_join(struct live_run *run, const struct process_record *record,
                        uint64_t connection);
void run_leave(struct live_run *run, struct member *member, bool cleanly,
               struct maybe_int exit_status);

/* Ends a member's recording at `time` or, if that is 0, now. Its events so far are still
 * written. */
void run_end_member(struct live_run *run, struct member *member, int64_t time);

/* Drops the pool of a member whose events cannot be read or kept, with a gap that says so. */
void run_drop_pool(struct live_run *run, struct member *member, int error);

/* Call it when a command has left. If that ends a run that fewer than `ranks` commands have joined,
 * the run waits briefly for another. If none comes, it ends where this command left. */
void run_await_ranks(struct live_run *run, int64_t ranks);

void run_ask_stop(struct live_run *run, const char *reason);

/* Stops a live run at once, without a look for processes that are just joining. */
void run_stop(struct live_run *run, const char *reason);

/* Whether the run is live and has no reason to stop. */
bool run_goes_on(const struct live_run *run);

/* Whether the run needs its hardware counters. It does until its last samples have come. */
bool run_holds_counters(const struct live_run *run);

/* Whether its frames cannot be written, or its files cannot be put in the state folder. */
bool run_is_stalled(const struct live_run *run);

bool run_owner_is_at_disk_limit(const struct live_run *run);

/* Call it once the run has been retired from the state folder. */
void run_finish(struct live_run *run);

void run_step(struct live_run *run, struct alarm *alarm);
