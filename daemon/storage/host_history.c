#include "daemon/storage/host_history.h"

#include "daemon/storage/claims.h"
#include "proto/base/text.h"

/* The reader makes the exact cut, and knows of steps of the wall clock. */
#define MARGIN_NS (60 * NS_PER_S)

static int history_open_run(const struct host_history *wanted, const struct store *store,
                            const struct stored_run *run)
{
    CLEANUP(reel_source_close) struct reel_source source = REEL_SOURCE_NONE;
    if (!text_equal(run->key.ref.name, HOST_SESSION) ||
        reel_source_open(&source, store, &run->key, INT64_MAX) < 0 || !source.header->whole_host)
        return -ESRCH;
    if ((wanted->last_run && run->key.ref.run > wanted->last_run) ||
        (run->written_unix_ns < wanted->since_unix_ns && !claims_has(store, &run->key)))
        return -ENOENT;
    if (!wanted->viewer.set)
        return fd_take(&source.fd);

    /* The reel may have rolled since it was listed. */
    source.size = lseek(source.fd, 0, SEEK_END);
    const struct clock_record *clock = &source.first.clock;
    return user_view_make(&source, (user_id)wanted->viewer.value,
                          clock->time + MAX(wanted->since_unix_ns - clock->unix_ns, 0) - MARGIN_NS);
}

int host_history_open(const struct host_history *wanted, const struct store *store,
                      struct stored_run *found)
{
    CLEANUP(array_cleanup) stored_run_array runs = {0};
    int absence = -ESRCH, r = geteuid() == 0 ? 0 : store_list(store, geteuid(), &runs);
    r = r ?: store_list(store, 0, &runs);
    for (size_t i = runs.count; r == 0 && i-- > 0;) {
        int fd = history_open_run(wanted, store, &runs.items[i]);
        *found = runs.items[i];
        if (fd != -ESRCH && fd != -ENOENT)
            return fd;
        absence = fd == -ENOENT ? fd : absence;
    }
    return r ?: absence;
}
