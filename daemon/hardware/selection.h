/* What a session records: which GPUs, which metrics, how often. */
#pragma once

#include "daemon/hardware/inventory.h"
#include "daemon/notes.h"
#include "proto/control.h"

#define LIST_ITEM_MAX 160 /* bytes of one item in a list of GPUs or metrics */

/* A zeroed selection has no GPU. */
struct selection {
    bool all;               /* also those that appear later */
    bool chosen;            /* someone listed the GPUs, as opposed to taking what is visible */
    note_array gpus;        /* ids */
    note_array parts;       /* the MIG devices that were named, each by its id or a prefix of it */
    struct buffer deferred; /* lists of GPUs that wait for a driver; see gpu_choice.h */
    note_array leases;      /* see lease.h */
    char *metrics;          /* a --metrics list, or NULL for all */
    int64_t interval_ns;
    char *counter_set; /* as counter_set_normalise gives it, or NULL for no counters */
    int64_t counter_interval_ns;
    bool counters_yield; /* a monitor's set gives way to a session's */
    struct keep keep;
};

/* Replaces the metrics, intervals, counters and limits that `options` gives; gpu_choice.h sets the
 * GPUs. On failure it explains `why`, and `selection` is fit only to be dropped. */
int selection_apply(struct selection *selection, const struct options *options, struct buffer *why);

void selection_clear_gpus(struct selection *selection);

/* Notes the MIG devices in a list of GPUs, which may be NULL. */
void selection_note_parts(struct selection *selection, const char *list);
bool selection_names_part(const struct selection *selection, const char *id);

/* Says whether the GPU was listed. */
bool selection_remove_gpu(struct selection *selection, const char *id);

/* These give 0, -ENOMEM, or -EDQUOT with too many leases or deferred lists. selection_copy fills a
 * zeroed `to`. */
int selection_add_gpu(struct selection *selection, const char *id);
int selection_add_lease(struct selection *selection, const char *lease);
int selection_add_gpus(struct selection *to, const struct selection *from);
int selection_copy(struct selection *to, const struct selection *from);
int selection_set_counters(struct selection *selection, const char *set, int64_t interval_ns);

/* To and from the form in a reel. `ids` holds the list that `record` points to. */
void selection_to_record(const struct selection *selection, struct options_record *record,
                         struct buffer *ids);
int selection_from_record(struct selection *selection, const struct options_record *record);

/* How often the selection has the series read, and the spacing that its samples then have. */
int64_t series_asked_interval(const struct series *series, const struct selection *selection);
int64_t series_interval(const struct series *series, const struct selection *selection);

/* Whether it has no GPU, and no deferred list that may bring one. */
bool selection_is_empty(const struct selection *selection);

bool selection_has_gpu(const struct selection *selection, const char *id);

/* A partition is selected with its GPU. A CPU or the host is part of every selection. */
bool selection_has_device(const struct selection *selection, const struct gpu *device);
void selection_deinit(struct selection *selection);
