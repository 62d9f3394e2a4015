#include "ctl/commands/serve/http.h"

#include <microhttpd.h>

#include "ctl/commands/serve/exposition.h"
#include "ctl/commands/serve/peaks.h"
#include "ctl/render/message.h"
#include "proto/base/cleanup.h"
#include "proto/base/duration.h"
#include "proto/base/text.h"

/* The library's own timeout starts anew with every byte, and at its limit on connections it turns
 * newcomers away. So a connection has one request and a fixed life, and the oldest gives way. */
#define VISIT_NS (5 * NS_PER_S)
#define VISITS_MAX 256u
#define REQUEST_MEMORY ((size_t)16 << 10)
#define TICK_MS 500

#define PROMETHEUS_INTERVAL_NS (60 * NS_PER_S) /* its default */

struct visit {
    int fd; /* the library's */
    int64_t deadline;
};

struct http {
    page_writer *write_page;
    void *context;
    ARRAY_OF(struct visit) visits; /* oldest first */
};

DEFINE_CLEANUP(struct MHD_Response *, MHD_destroy_response)

/* The library then finds the connection ended, and closes it. */
static void http_dismiss(struct http *http)
{
    int64_t now = clock_now();
    while (http->visits.count > VISITS_MAX ||
           (http->visits.count > 0 && http->visits.items[0].deadline <= now)) {
        shutdown(http->visits.items[0].fd, SHUT_RDWR);
        ARRAY_REMOVE(&http->visits, 0, 1);
    }
}

static void http_on_connection(void *argument, struct MHD_Connection *connection, void **unused,
                               enum MHD_ConnectionNotificationCode code)
{
    (void)unused;
    struct http *http = argument;
    int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    for (size_t i = 0; i < http->visits.count; i++)
        if (http->visits.items[i].fd == fd)
            ARRAY_REMOVE(&http->visits, i, 1);
    if (code == MHD_CONNECTION_NOTIFY_STARTED &&
        ARRAY_PUSH(&http->visits, (struct visit){fd, clock_now() + VISIT_NS}) < 0)
        shutdown(fd, SHUT_RDWR);
}

/* Gives the status. */
static unsigned http_answer(struct http *http, struct MHD_Connection *connection, const char *path,
                            const char *method, struct buffer *body)
{
    if (!text_equal(method, MHD_HTTP_METHOD_GET) && !text_equal(method, MHD_HTTP_METHOD_HEAD))
        return FAIL(body, MHD_HTTP_METHOD_NOT_ALLOWED, "Use GET.\n");
    if (!text_equal(path, "/metrics"))
        return FAIL(body, MHD_HTTP_NOT_FOUND, "gpureel's metrics are at /metrics.\n");

    const char *text = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "interval");
    int64_t interval_ns = PROMETHEUS_INTERVAL_NS;
    if ((text && duration_read(text, &interval_ns, body) < 0) ||
        interval_ns > PEAKS_INTERVAL_MAX_NS)
        return FAIL(body, MHD_HTTP_BAD_REQUEST,
                    "Give the scrape interval as in ?interval=15s; the longest is 1h.\n");
    http->write_page(http->context, interval_ns, body);
    return MHD_HTTP_OK;
}

/* Answering at the first call, which follows the headers, means that a body is never read. */
static enum MHD_Result http_on_request(void *argument, struct MHD_Connection *connection,
                                       const char *path, const char *method, const char *version,
                                       const char *upload, size_t *upload_size, void **unused)
{
    (void)version, (void)upload, (void)upload_size, (void)unused;
    CLEANUP(buffer_deinit) struct buffer body = {0};
    unsigned status = http_answer(argument, connection, path, method, &body);
    CLEANUP(MHD_destroy_responsep)
    struct MHD_Response *response =
        body.failed ? NULL
                    : MHD_create_response_from_buffer(body.size, body.data, MHD_RESPMEM_MUST_FREE);
    if (!response)
        return MHD_NO;
    body.data = NULL;

    if (!MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, EXPOSITION_TYPE) ||
        !MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD") ||
        !MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close"))
        return MHD_NO;
    return MHD_queue_response(connection, status, response);
}

int http_serve(int listener, page_writer *write_page, void *context, const atomic_bool *stop)
{
    struct http http = {.write_page = write_page, .context = context};
    struct MHD_Daemon *server = MHD_start_daemon(
        MHD_USE_EPOLL, 0, NULL, NULL, http_on_request, &http, MHD_OPTION_LISTEN_SOCKET, listener,
        MHD_OPTION_CONNECTION_LIMIT, 2 * VISITS_MAX, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
        REQUEST_MEMORY, MHD_OPTION_NOTIFY_CONNECTION, http_on_connection, &http, MHD_OPTION_END);
    if (!server)
        return fail(errno ? -errno : -EIO, "cannot start the HTTP server: %m");

    int r = 0;
    while (r == 0 && !atomic_load(stop)) {
        if (MHD_run_wait(server, TICK_MS) != MHD_YES)
            r = fail(errno ? -errno : -EIO, "the HTTP server failed: %m");
        http_dismiss(&http);
    }
    MHD_stop_daemon(server);
    ARRAY_FREE(&http.visits);
    return r;
}
