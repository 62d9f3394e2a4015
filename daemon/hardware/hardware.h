/* All the hardware as one: joins what every session wants into one order for each sampler. */
#pragma once

#include "daemon/hardware/selection.h"
#include "daemon/hardware/supervisor.h"
#include "proto/vendors.h"

/* How old a discovery may be for a new session. A request to list the hardware starts a new one. */
#define DISCOVERY_AGE_MAX_NS (30 * NS_PER_S)

struct hardware {
    struct inventory inventory;
    struct supervisor supervisors[VENDOR_COUNT];
    struct supervisor counters[VENDOR_COUNT]; /* each vendor's second sampler */
    size_t count;

    /* The host's sampler runs only while its metrics are wanted. No session waits for its start. */
    struct supervisor host;
    bool host_is_wanted;

    int64_t sync_id;
    int64_t scan_id, scan_asked; /* the latest sync that asked for a scan, and when */
    int64_t sync_passed_on;      /* until then, it is not known which samplers must answer */
};

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define HARDWARE_FOREACH(supervisor, hardware)                                                     \
    for (__auto_type supervisor = (hardware)->supervisors;                                         \
         (supervisor) < (hardware)->supervisors + (hardware)->count; (supervisor)++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* With `simulate` GPUs there are no real ones. `socket_dir` is as in struct launcher. */
void hardware_init(struct hardware *hardware, sd_event *event, int simulate,
                   const char *socket_dir);
void hardware_deinit(struct hardware *hardware);

/* Whether the inventory matched the hardware at `since` or later. If not, it soon will. */
bool hardware_discover(struct hardware *hardware, int64_t since);

/* The same for the GPUs that a request chooses. A sampler that is running takes seconds to notice a
 * new partition, so if the request names one that is not known, the answer is from `began` or
 * later. */
bool hardware_discovery_for(struct hardware *hardware, const struct request *request, int64_t since,
                            int64_t began);

/* Whether such a search for partitions is under way. */
bool hardware_is_scanning(const struct hardware *hardware);

/* Sets what is sampled: the union of these. */
void hardware_want(struct hardware *hardware, const struct selection *const *selections,
                   size_t count);
void hardware_want_counters(struct hardware *hardware, const struct selection *const *selections,
                            size_t count);

/* The same for the host, with the processes whose descendants are read too. Takes `roots`. */
void hardware_want_host(struct hardware *hardware, const struct selection *const *selections,
                        size_t count, process_root_array *roots);

/* Asks for a reading of all that is wanted (see struct sync_message), and gives an id that
 * hardware_is_synced accepts once those readings are in the inventory. */
int64_t hardware_sync(struct hardware *hardware, bool settle);
bool hardware_is_synced(const struct hardware *hardware, int64_t id);

/* The same for hardware counters and the host. They stand apart, so as to delay only those who
 * want them. */
bool hardware_counters_are_synced(const struct hardware *hardware, int64_t id);
bool hardware_host_is_synced(const struct hardware *hardware, int64_t id);

/* `in_use` says that a run or a request relies on the inventory. Otherwise the inventory is cleared
 * once the samplers have gone. */
void hardware_step(struct hardware *hardware, bool in_use, struct alarm *alarm);
void hardware_reap(struct hardware *hardware);

/* The time of the first regular batch that is still to come. */
int64_t hardware_next_batch(const struct hardware *hardware, int64_t now);

/* Whether that batch has come from every sampler, or is too late to wait for. If not, there will be
 * a pass when it is. */
bool hardware_batch_is_in(const struct hardware *hardware, int64_t batch, struct alarm *alarm);

/* Why none of the vendor's GPUs is in the inventory although the host has some, or NULL. */
const char *hardware_vendor_trouble(const struct hardware *hardware,
                                    const struct supervisor *supervisor);

/* Why the GPU as a whole cannot be read just now, or NULL. */
const char *hardware_gpu_trouble(const struct hardware *hardware, const struct gpu *gpu);

/* The series as it stands now, with its serial for an id. The strings are borrowed. */
struct series_record hardware_describe_series(const struct hardware *hardware,
                                              const struct series *series);
