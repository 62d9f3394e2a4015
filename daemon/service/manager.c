#include "daemon/service/manager.h"

#include <malloc.h>
#include <signal.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>

#include "daemon/log.h"
#include "daemon/process_info.h"
#include "daemon/service/listener.h"
#include "daemon/service/peer.h"
#include "daemon/service/systemd_watchdog.h"

#define ACCEPTS_PER_TURN 64
#define ACCEPT_PAUSE_NS (100 * NS_PER_MS)
#define IDLE_EXIT_NS (3 * NS_PER_S)
#define TRIM_SPACING_NS (5 * NS_PER_S)
#define SHUTDOWN_MAX_NS (10 * NS_PER_S)

struct manager {
    const struct settings *settings;
    struct config config;
    sd_event *event;
    sd_event_source *timer, *listener_source;
    struct listener listener;

    /* The socket may have gone with the state folder, as that of a private daemon does. */
    struct query rebinding;
    struct listener rebound; /* its descriptor is -1 unless the query has made a new socket */

    struct systemd_watchdog watchdog;
    struct hardware hardware;
    struct run_table run_table;

    ARRAY_OF(struct peer *) peers;
    uint64_t connections;
    bool connection_waits;
    int64_t accept_at; /* while descriptors have run out */
    uint64_t generation;
    bool stop_asked, reload_asked;
    bool restart_asked;
    unsigned reopenings; /* of the state folder, as last seen */
    int64_t busy_at;
    bool resting; /* it has freed its scratch memory since it was last busy */
    int64_t trimmed_at;
};

static int manager_on_signal(sd_event_source *source __attribute__((unused)),
                             const struct signalfd_siginfo *signal, void *argument)
{
    struct manager *manager = argument;
    if (signal->ssi_signo == SIGCHLD)
        hardware_reap(&manager->hardware);
    else if (signal->ssi_signo == SIGHUP)
        manager->reload_asked = true;
    else
        manager->stop_asked = true;
    return 0;
}

static int manager_on_timer(sd_event_source *source __attribute__((unused)),
                            uint64_t time __attribute__((unused)),
                            void *argument __attribute__((unused)))
{
    return 0;
}

static int manager_on_connection(sd_event_source *source __attribute__((unused)),
                                 int fd __attribute__((unused)),
                                 uint32_t events __attribute__((unused)), void *argument)
{
    ((struct manager *)argument)->connection_waits = true;
    return 0;
}

static void manager_accept(struct manager *manager, int most, struct alarm *alarm)
{
    manager->connection_waits = false;
    for (int i = 0; i < most; i++) {
        struct peer *peer;
        int fd = accept4(manager->listener.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED) {
            manager->accept_at = alarm->now + ACCEPT_PAUSE_NS;
            sd_event_source_set_enabled(manager->listener_source, SD_EVENT_OFF);
        }
        if (fd < 0)
            return;
        if (peer_new(&peer, &manager->run_table, fd, ++manager->connections) == 0 &&
            ARRAY_PUSH(&manager->peers, peer) < 0)
            peer_free(peer);
    }
}

static void manager_step_peers(struct manager *manager, struct alarm *alarm)
{
    bool sweep = manager->run_table.sweep_asked;
    if (manager->connection_waits || sweep)
        manager_accept(manager, sweep ? SOMAXCONN : ACCEPTS_PER_TURN, alarm);
    if (manager->accept_at && alarm_due(alarm, manager->accept_at)) {
        manager->accept_at = 0;
        sd_event_source_set_enabled(manager->listener_source, SD_EVENT_ON);
    }

    size_t kept = 0;
    bool undecided = false;
    ARRAY_FOREACH(slot, &manager->peers) {
        struct peer *peer = *slot;
        peer->ready |= sweep;
        peer_step(peer, alarm);
        undecided |= peer_may_be_joining(peer);
        if (peer_is_over(peer))
            peer_free(peer);
        else
            manager->peers.items[kept++] = peer;
    }
    manager->peers.count = kept;
    manager->run_table.sweeps += sweep && !undecided;
    manager->run_table.sweep_asked &= undecided || !sweep;
}

/* Says whether a run or a request relies on the hardware. */
static bool manager_update_sampling(struct manager *manager)
{
    CLEANUP(array_cleanup) ARRAY_OF(const struct selection *) wants = {0}, counting = {0};
    struct run_table *run_table = &manager->run_table;
    bool changed =
        run_table->wants_changed || manager->generation != manager->hardware.inventory.generation;
    bool in_use = run_table->runs.count > 0;
    bool cpu_is_monitored = false;
    int r = 0;

    ARRAY_FOREACH(peer, &manager->peers) {
        const struct call *call = (*peer)->call;
        const struct monitor *monitor = (*peer)->caller.monitor;
        in_use |= call || monitor;
        cpu_is_monitored |= monitor && monitor->cpu;
        if (changed && monitor)
            r |= ARRAY_PUSH(&wants, &monitor->selection);
        if (changed && !selection_is_empty(&(*peer)->caller.access.withheld))
            r |= ARRAY_PUSH(&wants, &(*peer)->caller.access.withheld);
        if (changed && call && call->wants_selection)
            r |= ARRAY_PUSH(&wants, &call->selection);
        if (changed && monitor && monitor->selection.counter_set)
            r |= ARRAY_PUSH(&counting, &monitor->selection);
        if (changed && call && call->wants_counters)
            r |= ARRAY_PUSH(&counting, &call->selection);
    }
    if (!changed)
        return in_use;

    size_t of_peers = wants.count;
    const struct selection of_cpu = {.metrics = (char[]){CPU_METRICS},
                                     .interval_ns = INTERVAL_DEFAULT_NS};
    if (cpu_is_monitored)
        r |= ARRAY_PUSH(&wants, &of_cpu);
    process_root_array roots = {0};
    ARRAY_FOREACH(run, &run_table->runs) {
        r |= ARRAY_PUSH(&wants, &(*run)->selection);
        r |= run_list_roots(*run, &roots);
        if (run_holds_counters(*run))
            r |= ARRAY_PUSH(&counting, &(*run)->selection);
    }
    hardware_want(&manager->hardware, wants.items, wants.count);
    hardware_want_host(&manager->hardware, wants.count > of_peers ? &wants.items[of_peers] : NULL,
                       wants.count - of_peers, &roots);
    hardware_want_counters(&manager->hardware, counting.items, counting.count);
    run_table->wants_changed = r < 0;
    manager->generation = manager->hardware.inventory.generation;
    return in_use;
}

/* The system's settings are for the service. The reels of a private daemon are in the user's own
 * folder, where only the file system limits them. */
static int manager_load_config(struct manager *manager, bool starting, struct buffer *why)
{
    const struct settings *settings = manager->settings;
    if (settings->config || !*settings->private_id.text)
        return config_load(&manager->config, settings->config, starting, why);

    int r = config_load(&manager->config, "/dev/null", starting, why);
    manager->config.disk = manager->config.runs = INT64_MAX;
    manager->config.keep_free = 0;
    return r;
}

static void manager_reload(struct manager *manager)
{
    CLEANUP(buffer_deinit) struct buffer why = {0};
    manager->reload_asked = false;
    if (manager_load_config(manager, false, &why) < 0) {
        log_line(LOG_ERR, "%s; the old settings stay", buffer_text(&why));
        return;
    }
    manager->run_table.retention.due_at = 0;
    log_line(LOG_INFO, "reloaded the configuration");
}

static void manager_check_idle(struct manager *manager, struct alarm *alarm)
{
    if (run_table_is_busy(&manager->run_table) || manager->peers.count > 0) {
        manager->busy_at = alarm->now;
        manager->resting = false;
    } else if (!manager->resting && alarm_due(alarm, manager->busy_at + IDLE_EXIT_NS)) {
        manager->stop_asked |= manager->settings->exit_when_idle;
        manager->resting = true;
        run_table_trim(&manager->run_table);
        manager->trimmed_at = 0;
    }
}

/* The allocator would keep the pages that a burst of requests has used, for as long as anything
 * lies above them in the heap. */
static void manager_trim_heap(struct manager *manager, int64_t now)
{
    if (manager->trimmed_at && now - manager->trimmed_at < TRIM_SPACING_NS)
        return;
    manager->trimmed_at = now;
    malloc_trim(0);
}

/* Runs on a storage thread. */
static bool manager_rebind(void *context, const char *socket)
{
    struct manager *manager = context;
    CLEANUP(buffer_deinit) struct buffer why = {0};
    int r = listener_replace(&manager->listener, &manager->rebound,
                             socket ?: manager->settings->socket, &why);
    if (r < 0)
        log_line(LOG_ERR, "%s", buffer_text(&why));
    return r > 0;
}

static void manager_on_rebound(void *context)
{
    struct manager *manager = context;
    const struct listener *fresh = &manager->rebound;
    if (fresh->fd < 0)
        return;
    if (manager->listener_source)
        sd_event_source_set_io_fd(manager->listener_source, fresh->fd);
    free(manager->listener.own_path);
    close(manager->listener.fd);
    manager->listener = *fresh;
}

/* In the service's sandbox only systemd can make the state folder, which it does at a start. */
static void manager_follow_store(struct manager *manager)
{
    struct run_table *run_table = &manager->run_table;
    const struct disk *disk = &run_table->disk;
    if (manager->reopenings != disk->reopenings && !manager->rebinding.job.busy) {
        manager->reopenings = disk->reopenings;
        manager->rebound.fd = -1;
        manager->rebinding = (struct query){.job = {.done = manager_on_rebound, .context = manager},
                                            .listen = manager_rebind};
        query_submit(&manager->rebinding, QUERY_LISTEN, run_table, NULL);
    }
    if (disk->folder_error == -EROFS && getenv("STATE_DIRECTORY") && run_table_can_leave(run_table))
        manager->stop_asked = manager->restart_asked = true;
}

static void manager_pass(struct manager *manager, struct alarm *alarm)
{
    systemd_watchdog_wake(&manager->watchdog, alarm->now);
    if (manager->reload_asked)
        manager_reload(manager);

    manager_step_peers(manager, alarm);
    run_table_step(&manager->run_table, alarm);
    manager_follow_store(manager);
    bool in_use = manager_update_sampling(manager);
    hardware_step(&manager->hardware, in_use, alarm);

    manager_check_idle(manager, alarm);
    manager_trim_heap(manager, alarm->now);
    systemd_watchdog_step(&manager->watchdog, !in_use, alarm);
}

static int manager_wait(struct manager *manager, const struct alarm *alarm)
{
    bool timed = alarm->next > alarm->now && alarm->next != TIME_NEVER;
    if (timed)
        sd_event_source_set_time(manager->timer, (uint64_t)(alarm->next / NS_PER_US + 1));
    sd_event_source_set_enabled(manager->timer, timed ? SD_EVENT_ONESHOT : SD_EVENT_OFF);

    int r = sd_event_run(manager->event, alarm->next <= alarm->now ? 0 : UINT64_MAX);
    return MIN(r, 0);
}

static int manager_loop(struct manager *manager)
{
    int r = 0;
    while (r == 0) {
        struct alarm alarm = {.now = clock_now(), .next = TIME_NEVER};
        manager_pass(manager, &alarm);
        if (manager->stop_asked)
            break;
        r = manager_wait(manager, &alarm);
    }
    return r;
}

/* Live runs get a last frame and stay live, so that a restart or an upgrade only leaves a gap. */
static void manager_shut_down(struct manager *manager)
{
    sd_notify(false, "STOPPING=1");
    manager->listener_source = sd_event_source_disable_unref(manager->listener_source);
    if (!manager->rebinding.job.busy)
        listener_close(&manager->listener);
    ARRAY_FOREACH(peer, &manager->peers)
        sd_event_source_set_enabled((*peer)->source, SD_EVENT_OFF);

    manager->run_table.closing = true;
    for (int64_t end = clock_now() + SHUTDOWN_MAX_NS;;) {
        struct alarm alarm = {.now = clock_now(), .next = TIME_NEVER};
        run_table_step(&manager->run_table, &alarm);
        if (run_table_is_flushed(&manager->run_table) || alarm_due(&alarm, end) ||
            manager_wait(manager, &alarm) < 0)
            break;
    }
}

static int manager_add_sources(struct manager *manager)
{
    static const int signals[] = {SIGTERM, SIGINT, SIGHUP, SIGCHLD};
    sigset_t blocked;
    sigemptyset(&blocked);
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        sigaddset(&blocked, signals[i]);
        signal(signals[i], SIG_DFL); /* an inherited SIG_IGN would discard it */
    }
    sigprocmask(SIG_BLOCK, &blocked, NULL);

    int r = interrupter_init(&manager->run_table.interrupter);
    if (r == 0)
        r = sd_event_new(&manager->event);
    for (size_t i = 0; r >= 0 && i < COUNT_OF(signals); i++)
        r = sd_event_add_signal(manager->event, NULL, signals[i], manager_on_signal, manager);
    if (r >= 0)
        r = sd_event_add_time(manager->event, &manager->timer, CLOCK_BOOTTIME, 0, 1,
                              manager_on_timer, manager);
    return r;
}

static int manager_start(struct manager *manager, struct buffer *why)
{
    const struct settings *settings = manager->settings;
    int r = manager_load_config(manager, true, why);
    if (r < 0)
        return r;
    if ((r = manager_add_sources(manager)) < 0)
        return FAIL(why, r, "cannot set up the event loop: %s", strerror(-r));

    if (!*settings->private_id.text)
        process_info_separate_pods();
    hardware_init(&manager->hardware, manager->event, settings->simulate, settings->sampler_dir);
    snprintf(manager->run_table.host, sizeof(manager->run_table.host), "%s",
             settings->host_name ?: "");
    manager->run_table.event = manager->event;
    manager->run_table.config = &manager->config;
    manager->run_table.hardware = &manager->hardware;
    manager->run_table.simulated = settings->simulate;
    if ((r = run_table_init(&manager->run_table, settings->state_dir, why)) < 0 ||
        (r = listener_open(&manager->listener, settings->socket, why)) < 0)
        return r;
    r = sd_event_add_io(manager->event, &manager->listener_source, manager->listener.fd, EPOLLIN,
                        manager_on_connection, manager);
    if (r < 0)
        return FAIL(why, r, "cannot watch the socket: %s", strerror(-r));

    run_table_announce(&manager->run_table);
    systemd_watchdog_init(&manager->watchdog);
    manager->busy_at = clock_now();
    sd_notify(false, "READY=1");
    log_line(LOG_INFO, "version " GPUREEL_RELEASE " is ready%s; reels are in %s",
             settings->simulate ? ", with simulated GPUs" : "", settings->state_dir);
    return 0;
}

static void manager_deinit(struct manager *manager)
{
    run_table_close(&manager->run_table);
    ARRAY_FOREACH(peer, &manager->peers)
        peer_free(*peer);
    ARRAY_FREE(&manager->peers);
    interrupter_deinit(&manager->run_table.interrupter);
    sd_event_source_unref(manager->listener_source);
    listener_close(&manager->listener);
    run_table_deinit(&manager->run_table);
    hardware_deinit(&manager->hardware);
    sd_event_source_unref(manager->timer);
    sd_event_unref(manager->event);
}

int manager_run(const struct settings *settings)
{
    CLEANUP(buffer_deinit) struct buffer why = {0};
    struct manager manager = {
        .settings = settings, .listener.fd = -1, .run_table = RUN_TABLE_INIT(settings->private_id)};

    int r = manager_start(&manager, &why);
    if (r == 0) {
        if ((r = manager_loop(&manager)) < 0)
            buffer_explain(&why, "the event loop failed: %s", strerror(-r));
        else if (manager.restart_asked)
            r = FAIL(&why, -ESTALE, "%s has gone; restarting, so that systemd makes it anew",
                     settings->state_dir);
        manager_shut_down(&manager);
    }
    if (r < 0)
        log_line(LOG_ERR, "%s", buffer_text(&why));
    manager_deinit(&manager);
    return r;
}
