#include <sys/mman.h>
#include <unistd.h>

#include "ctl/reel/tail.h"
#include "tests/unit/unit.h"

static void reel_append(int fd, const struct schema *schema, const void *record)
{
    CLEANUP(buffer_deinit) struct buffer records = {0};
    CLEANUP(buffer_deinit) struct buffer frame = {0};
    ZSTD_CCtx *context = ZSTD_createCCtx();
    codec_encode(&records, schema, record);
    assert_int_equal(reel_frame_encode(context, buffer_bytes(&records), FRAME_DENSE, &frame), 0);
    assert_int_equal(write(fd, frame.data, frame.size), frame.size);
    ZSTD_freeCCtx(context);
}

static void update_ignore(void *context, const struct update *update)
{
    (void)context, (void)update;
}

/* `follow` may run for weeks. */
UNIT_TEST(a_tail_keeps_no_weights)
{
    AUTO_CLOSE int fd = memfd_create("reel", MFD_CLOEXEC);
    CLEANUP(tail_deinit) struct tail tail = {.emit = update_ignore};
    CLEANUP(buffer_deinit) struct buffer problem = {0};
    reel_append(fd, &header_schema,
                &(struct header_record){.format = REEL_FORMAT, .version = REEL_VERSION});
    assert_int_equal(run_open(&tail.run, fd, &problem), 0);
    assert_int_equal(tail_update(&tail), 0);

    struct bytes one = {(const uint8_t[]){2}, 1}; /* a column that holds only a 1 */
    reel_append(fd, &weights_schema,
                &(struct weights_record){1, one, one, {(const double[]){3}, 1}});
    assert_int_equal(tail_update(&tail), 0);
    assert_int_equal(tail.run.processes.count, 1);
    assert_int_equal(tail.run.bad_records, 0);
    assert_int_equal(tail.run.weights.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_tail_keeps_no_weights)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
