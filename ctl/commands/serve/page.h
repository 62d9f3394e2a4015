/* The page that a scrape gets. docs/clusters.md lists its series. */
#pragma once

#include "ctl/commands/serve/exposition.h"
#include "ctl/commands/serve/snapshot.h"
#include "proto/counters.h"

void page_write(struct snapshot *snapshot, int64_t interval_ns, bool dcgm, struct buffer *out);

/* The rest is for the files that write parts of the page. */

#define ENERGY_HELP "Energy used since the endpoint started"

struct page {
    struct snapshot *snapshot;
    int64_t now; /* on the daemon's clock */
    struct buffer *out;
    struct buffer *labels; /* for each of the snapshot's GPUs */
};

/* Adds each GPU's value of a metric, times `factor`. */
void page_add_metric(const struct page *page, struct family *family, enum metric metric,
                     double factor);
void page_add_counter(const struct page *page, const char *name, enum counter counter);
void page_add_sessions(const struct page *page);

/* Call it last: it replaces the page's `labels` with dcgm-exporter's. */
void page_add_dcgm(const struct page *page);

/* Under the names that dcgm-exporter gives them. */
void labels_add_pod(struct buffer *labels, const struct pod_tenant *tenant);
