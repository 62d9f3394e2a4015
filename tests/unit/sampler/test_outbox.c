#include <sys/socket.h>

#include "daemon/sampler/outbox.h"
#include "proto/sampling.h"
#include "tests/unit/unit.h"

/* Static, as the sampler's own is: it lasts as long as the process. */
static struct outbox outbox;
static struct wire daemon_end;

static const struct parsed *receive(void)
{
    while (wire_receive(&daemon_end) == -EAGAIN) {
        assert_true(outbox.wire.out.size > 0);
        outbox_flush(&outbox);
    }
    return &daemon_end.message;
}

UNIT_TEST(samples_go_out_before_the_description_that_replaces_theirs)
{
    struct series_buffer *buffered = NULL;
    outbox_describe(&outbox, &buffered, (struct series_record){.source = "first"});
    outbox_add(&outbox, buffered, (struct sample){1000, 7});
    outbox_describe(&outbox, &buffered, (struct series_record){.until = 2000});
    assert_null(buffered);
    assert_true(codec_is(receive(), &series_schema));
    assert_true(codec_is(receive(), &samples_schema));
    assert_true(codec_is(receive(), &series_schema));
}

UNIT_TEST(a_daemon_that_does_not_read_costs_bounded_memory_and_a_gap)
{
    struct series_buffer *buffered = NULL;
    outbox_describe(&outbox, &buffered, (struct series_record){0});
    for (int64_t i = 1; i <= 2000000; i++) {
        outbox_add(&outbox, buffered, (struct sample){i * NS_PER_US, i % 2 << 60});
        if (i % 1000 == 0)
            outbox_batch(&outbox);
    }
    assert_in_range(outbox.wire.out.size + buffered->samples.count * sizeof(struct sample), 1,
                    9 << 20);

    while (outbox_flush(&outbox) == -EAGAIN)
        receive();
    outbox_batch(&outbox);
    while (!codec_is(receive(), &gap_schema))
        continue;
    struct gap_record gap;
    assert_int_equal(codec_decode(&daemon_end.message, &gap_schema, &gap), 0);
    assert_in_range(gap.start, NS_PER_S / 2, 2 * NS_PER_S);
}

int main(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0 || outbox_init(&outbox, ends[0]) < 0)
        return EXIT_FAILURE;
    wire_init(&daemon_end, ends[1], SAMPLING_MESSAGE_MAX);

    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_go_out_before_the_description_that_replaces_theirs),
        cmocka_unit_test(a_daemon_that_does_not_read_costs_bounded_memory_and_a_gap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
