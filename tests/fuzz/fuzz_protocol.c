/* Two peers talk to the daemon. The input is a run of steps: a byte of flags, then a msgpack value,
 * or all the rest if it does not begin with one. Every reply and every reel must be well formed. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "tests/fuzz/stage.h"

#define STEPS_MAX 24

enum {
    STEP_SECOND_PEER = 1,
    STEP_UNFRAMED = 2,
    STEP_WITH_POOL = 4,
    STEP_THEN_WAIT = 8,
    STEP_THEN_HANG_UP = 16,
    STEP_THEN_RESTART = 32,
};

static void client_connect(struct wire *client, struct stage *stage, size_t index, uint64_t number)
{
    int pair[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) == 0);
    REQUIRE(peer_new(&stage->peers[index], &stage->run_table, pair[0], number) == 0);
    wire_deinit(client);
    wire_init(client, pair[1], REPLY_SIZE_MAX);
}

static void client_send(struct wire *client, uint64_t flags, struct bytes message)
{
    uint32_t length = htobe32((uint32_t)message.size);
    if (!(flags & STEP_UNFRAMED))
        buffer_append(&client->out, &length, sizeof(length));
    buffer_append(&client->out, message.data, message.size);

    if (flags & STEP_WITH_POOL) {
        AUTO_CLOSE int pool = memfd_create("pool", MFD_CLOEXEC | MFD_ALLOW_SEALING);
        REQUIRE(ftruncate(pool, sizeof(struct pool)) == 0);
        REQUIRE(fcntl(pool, F_ADD_SEALS, F_SEAL_SHRINK) == 0);
        (void)wire_attach(client, pool);
    }
    (void)wire_flush(client);
}

static void client_check_replies(struct wire *client)
{
    int r;
    while ((r = wire_receive(client)) == 0) {
        struct reply reply;
        REQUIRE(codec_decode(&client->message, &reply_schema, &reply) == 0);
        REQUIRE(strcmp(reply.type, "ok") == 0 || (reply.code && reply.message));
        fd_close(&client->descriptor_in);
    }
    REQUIRE(r == -EAGAIN || r == -ECONNRESET);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = {data, size};
    struct stage stage;
    struct wire clients[COUNT_OF(stage.peers)];
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        wire_init(&clients[i], -1, 0);
    stage_init(&stage);
    stage_start(&stage);

    for (uint64_t step = 1; step <= STEPS_MAX && input.size > 0; step++) {
        uint64_t flags = input_number(&input, 1);
        size_t index = flags & STEP_SECOND_PEER;
        if (!stage.peers[index])
            client_connect(&clients[index], &stage, index, step);
        client_send(&clients[index], flags, input_bytes(&input, input_value_size(input)));
        if (flags & STEP_THEN_HANG_UP)
            shutdown(clients[index].fd, SHUT_RDWR);

        stage_run(&stage, flags & STEP_THEN_WAIT ? NS_PER_S : 0);
        client_check_replies(&clients[index]);
        if (flags & STEP_THEN_RESTART) {
            stage_stop(&stage);
            stage_start(&stage);
        }
    }

    for (size_t i = 0; i < COUNT_OF(clients); i++)
        wire_deinit(&clients[i]);
    stage_run(&stage, 0);
    stage_finish(&stage, true);
    return 0;
}
