#include "daemon/service/sibling.h"

#include "proto/base/text.h"

static int sibling_on_socket(sd_event_source *source __attribute__((unused)),
                             int fd __attribute__((unused)),
                             uint32_t events __attribute__((unused)),
                             void *argument __attribute__((unused)))
{
    return 0;
}

void sibling_init(struct sibling *sibling, const struct run_table *run_table,
                  const struct daemon_id *id, int fd)
{
    struct request hello = control_hello();
    *sibling = (struct sibling){.id = *id};
    wire_init(&sibling->wire, MAX(fd, -1), REPLY_SIZE_MAX);

    int r = fd < 0 ? fd : wire_queue(&sibling->wire, &request_schema, &hello);
    if (r == 0)
        r = sd_event_add_io(run_table->event, &sibling->source, fd, EPOLLIN | EPOLLOUT | EPOLLET,
                            sibling_on_socket, NULL);
    sibling->outcome = r < 0 ? r : -EINPROGRESS;
}

void sibling_deinit(struct sibling *sibling)
{
    sibling->source = sd_event_source_disable_unref(sibling->source);
    wire_deinit(&sibling->wire);
    codec_free(TAKE(sibling->reply));
}

static int sibling_exchange(struct sibling *sibling, const struct request *request)
{
    struct wire *wire = &sibling->wire;
    struct request passed = *request;
    passed.relayed = true;
    for (;;) {
        struct reply reply;
        int r = wire_flush(wire) ?: wire_receive(wire);
        if (r < 0 || (r = codec_decode(&wire->message, &reply_schema, &reply)) < 0)
            return r == -EAGAIN ? -EINPROGRESS : r;
        if (sibling->greeted || !text_equal(reply.type, "ok"))
            return (sibling->reply = codec_clone(&reply_schema, &reply)) ? 0 : -ENOMEM;

        sibling->greeted = true;
        if ((r = wire_queue(wire, &request_schema, &passed)) < 0)
            return r;
    }
}

int sibling_ask(struct sibling *sibling, const struct request *request)
{
    if (sibling->outcome == -EINPROGRESS)
        sibling->outcome = sibling_exchange(sibling, request);
    return sibling->outcome;
}
