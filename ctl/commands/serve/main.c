/* gpureel-serve, which `gpureel serve` becomes. One thread follows the daemon and the other answers
 * scrapes from memory, so neither a stuck daemon nor a crowd of scrapers delays the other side. */
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>

#include "ctl/commands/cli/entry.h"
#include "ctl/commands/client/connection.h"
#include "ctl/commands/serve/http.h"
#include "ctl/commands/serve/page.h"
#include "ctl/commands/session_options.h"
#include "ctl/commands/verbs.h"
#include "ctl/render/message.h"
#include "proto/base/lock.h"
#include "proto/base/text.h"

#define RETRY_MS 500
#define STOP_TIMEOUT_S 2

struct endpoint {
    pthread_mutex_t lock; /* of `snapshot` */
    struct snapshot snapshot;
    bool dcgm;

    /* Used only by the thread that follows the daemon. */
    struct connection connection;
    struct request request;
    struct buffer logged; /* the last trouble that was logged */
};

static atomic_bool stopping;

static void stop_on_signal(int number)
{
    (void)number;
    atomic_store(&stopping, true);
}

/* Logs each change, not each retry. NULL means that all is well. */
static void endpoint_log(struct endpoint *endpoint, const char *trouble)
{
    if (text_equal(trouble ?: "", buffer_text(&endpoint->logged)))
        return;
    note("%s", trouble ?: "all is well again");
    buffer_explain(&endpoint->logged, "%s", trouble ?: "");
}

static int endpoint_poll(struct endpoint *endpoint)
{
    struct connection *connection = &endpoint->connection;
    struct reply reply;
    int asked = connection_ask(connection, &endpoint->request, &reply);

    pthread_mutex_lock(&endpoint->lock);
    endpoint->snapshot.connected = false;
    int r = asked < 0 ? asked : snapshot_take(&endpoint->snapshot, &reply, connection->hello->host);
    pthread_mutex_unlock(&endpoint->lock);

    for (size_t i = 0; r == 0 && i < reply.notes.count; i++)
        note("%s", reply.notes.items[i]);
    if (r < 0)
        endpoint_log(endpoint,
                     asked < 0 && r != -ENOMEM ? buffer_text(&connection->problem) : strerror(-r));
    else if (!endpoint->snapshot.user && !reply.all_users)
        endpoint_log(endpoint, "--all-users: the daemon shows this user only its own sessions; "
                               "see observer_group in gpureeld.conf(5)");
    else
        endpoint_log(endpoint, NULL);
    return r;
}

static void *endpoint_follow(void *argument)
{
    struct endpoint *endpoint = argument;
    while (!atomic_load(&stopping)) {
        if (endpoint_poll(endpoint) < 0) {
            connection_close(&endpoint->connection);
            poll(NULL, 0, RETRY_MS);
        }
    }
    return NULL;
}

static void endpoint_write_page(void *argument, int64_t interval_ns, struct buffer *page)
{
    struct endpoint *endpoint = argument;
    LOCKED(&endpoint->lock);
    page_write(&endpoint->snapshot, interval_ns, endpoint->dcgm, page);
}

static void endpoint_deinit(struct endpoint *endpoint)
{
    snapshot_deinit(&endpoint->snapshot);
    connection_deinit(&endpoint->connection);
    buffer_deinit(&endpoint->logged);
}

static int endpoint_run(struct endpoint *endpoint, const char *address)
{
    CLEANUP(buffer_deinit) struct buffer bound = {0};
    AUTO_CLOSE int listener = http_listen(address, &bound);
    if (listener < 0)
        return listener;

    signal(SIGPIPE, SIG_IGN);
    signal(SIGTERM, stop_on_signal);
    signal(SIGINT, stop_on_signal);
    note("serving http://%s/metrics", buffer_text(&bound));
    pthread_t follower;
    int r = -pthread_create(&follower, NULL, endpoint_follow, endpoint);
    if (r < 0)
        return fail(r, "cannot start a thread: %m");

    r = http_serve(fd_take(&listener), endpoint_write_page, endpoint, &stopping);
    atomic_store(&stopping, true);

    /* The follower may be waiting on a stuck daemon, and nothing here needs saving. */
    struct timespec deadline = {.tv_sec = time(NULL) + STOP_TIMEOUT_S};
    if (pthread_timedjoin_np(follower, NULL, &deadline) != 0)
        _exit(r < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
    return r;
}

static int serve_run(const struct invocation *invocation)
{
    if (invocation_has(invocation, &option_user))
        return fail_usage("'serve' names its own user's sessions, or with --all-users everyone's; "
                          "leave out --user");

    char uid[16];
    snprintf(uid, sizeof(uid), "%u", geteuid());
    const struct passwd *self = getpwuid(geteuid());
    AUTO_FREE char *user = strdup(self ? self->pw_name : uid);

    CLEANUP(session_options_deinit) struct session_options options = {0};
    CLEANUP(endpoint_deinit)
    struct endpoint endpoint = {
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .snapshot = {.user = invocation_has(invocation, &option_all_users) ? NULL : user,
                     .uid = uid},
        .dcgm = invocation_has(invocation, &option_dcgm),
        .connection = connection_for(invocation),
        .request = {.type = "monitor",
                    .cpu = true,
                    .pods = invocation_has(invocation, &option_all_users)},
    };
    int r = session_options_apply(&options, invocation, &endpoint.request);
    r = r ?: connection_open(&endpoint.connection, TIME_NEVER);
    endpoint.connection.quiet = true;
    const char *address = invocation_value(invocation, &option_listen);
    return r < 0 ? r : endpoint_run(&endpoint, address ?: SERVE_ADDRESS);
}

int main(int argc, char **argv)
{
    return helper_main(&verb_serve, serve_run, argc, argv);
}
