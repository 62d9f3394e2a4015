/* All the hardware as one: joins what every session wants into one order for each sampler. */
#pragma once

#include "daemon/hardware/selection.h"
#include "daemon/hardware/supervisor.h"

#define HUB_VENDORS_MAX 3

/* How old a survey may be for a new session. Asking about the hardware takes a fresher one. */
#define SURVEY_AGE_MAX_NS (30 * NS_PER_S)

struct hub {
    struct inventory inventory;
    struct supervisor supervisors[HUB_VENDORS_MAX];
    struct supervisor counters[HUB_VENDORS_MAX]; /* each vendor's second sampler */
    size_t count;
    int64_t sync_id;
    int64_t scan_id, scan_asked; /* the latest sync that asked for a scan, and when */
    int64_t sync_passed_on;      /* until then, it is not known which samplers must answer */
};

#define HUB_FOREACH(supervisor, hub)                                                               \
    for (__auto_type supervisor = (hub)->supervisors; /* NOLINT(bugprone-macro-parentheses) */     \
         (supervisor) < (hub)->supervisors + (hub)->count; (supervisor)++)

/* With `simulate` GPUs there are no real ones. `socket_dir` is as in struct launcher. */
void hub_init(struct hub *hub, sd_event *event, int simulate, const char *socket_dir);
void hub_deinit(struct hub *hub);

/* Whether the inventory matched the hardware at `since` or later. If not, it soon will. */
bool hub_survey(struct hub *hub, int64_t since);

/* The same for the GPUs that a request chooses. A sampler that is running takes seconds to notice a
 * new partition, so if the request names one that is not known, the answer is from `began` or
 * later. */
bool hub_survey_for(struct hub *hub, const struct request *request, int64_t since, int64_t began);

/* Whether such a search for partitions is under way. */
bool hub_is_scanning(const struct hub *hub);

/* Sets what is sampled: the union of these. */
void hub_want(struct hub *hub, const struct selection *const *selections, size_t count);
void hub_want_counters(struct hub *hub, const struct selection *const *selections, size_t count);

/* Asks for a reading of all that is wanted (see struct sync_message), and gives an id that
 * hub_is_synced accepts once those readings are in the inventory. */
int64_t hub_sync(struct hub *hub, bool settle);
bool hub_is_synced(const struct hub *hub, int64_t id);

/* The same for hardware counters. They stand apart, so as to delay only those who want them. */
bool hub_counters_are_synced(const struct hub *hub, int64_t id);

/* `in_use` says that a run or a request relies on the inventory. Without, it is forgotten once the
 * samplers have gone. */
void hub_step(struct hub *hub, bool in_use, struct alarm *alarm);
void hub_reap(struct hub *hub);

/* The time of the first regular batch that is still to come. */
int64_t hub_next_batch(const struct hub *hub, int64_t now);

/* Whether that batch has come from every sampler, or is too late to wait for. If not, there will be
 * a pass when it is. */
bool hub_batch_is_in(const struct hub *hub, int64_t batch, struct alarm *alarm);

/* Why the GPU as a whole cannot be read just now, or NULL. */
const char *hub_gpu_trouble(const struct hub *hub, const struct gpu *gpu);

/* The series as it stands now, with its serial for an id. The strings are borrowed. */
struct series_record hub_describe_series(const struct hub *hub, const struct series *series);
