#include <sys/mman.h>

#include "proto/reel_file.h"
#include "tests/unit/unit.h"

/* A reel in memory whose records are marks with the times 1 to 9, read back as digits. */
struct tape {
    struct buffer bytes;
    struct reel_reader reader;
    char read[16];
};

static void tape_add_frame(struct tape *tape, struct bytes records)
{
    CLEANUP(buffer_deinit) struct buffer frame = {0};
    ZSTD_CCtx *context = ZSTD_createCCtx();
    assert_int_equal(reel_frame_encode(context, records, FRAME_DENSE, &frame), 0);
    ZSTD_freeCCtx(context);
    buffer_append(&tape->bytes, frame.data, frame.size);
}

/* A character that is no digit goes in as it is. Gives the size so far. */
static size_t tape_add(struct tape *tape, const char *digits)
{
    CLEANUP(buffer_deinit) struct buffer records = {0};
    for (; *digits; digits++) {
        if (*digits >= '1' && *digits <= '9')
            codec_encode(&records, &mark_schema, &(struct mark_record){.time = *digits - '0'});
        else
            buffer_append(&records, digits, 1);
    }
    tape_add_frame(tape, buffer_bytes(&records));
    return tape->bytes.size;
}

/* Makes the file hold the first `size` bytes, and reads on. */
static const char *tape_read_on(struct tape *tape, size_t size)
{
    assert_int_equal(pwrite(tape->reader.fd, tape->bytes.data, size, 0), size);
    assert_int_equal(ftruncate(tape->reader.fd, (off_t)size), 0);

    size_t count = 0;
    int r;
    while ((r = reel_reader_next(&tape->reader)) == 1) {
        struct mark_record mark;
        assert_int_equal(codec_decode(&tape->reader.record, &mark_schema, &mark), 0);
        assert_in_range(count, 0, sizeof(tape->read) - 2);
        tape->read[count++] = (char)('0' + mark.time);
    }
    assert_int_equal(r, 0);
    tape->read[count] = '\0';
    return tape->read;
}

static const char *tape_read_from(struct tape *tape, int64_t offset)
{
    int fd = tape->reader.fd;
    reel_reader_deinit(&tape->reader);
    reel_reader_init(&tape->reader, fd, offset);
    return tape_read_on(tape, tape->bytes.size);
}

static struct tape tape_open(void)
{
    struct tape tape = {0};
    reel_reader_init(&tape.reader, memfd_create("reel", 0), 0);
    return tape;
}

static void tape_close(struct tape *tape)
{
    close(tape->reader.fd);
    reel_reader_deinit(&tape->reader);
    buffer_deinit(&tape->bytes);
}

UNIT_TEST(a_live_reel_gives_each_frame_once_it_is_whole)
{
    CLEANUP(tape_close) struct tape tape = tape_open();
    size_t first = tape_add(&tape, "12"), second = tape_add(&tape, "3");
    for (size_t size = 0; size <= second; size++)
        assert_string_equal(tape_read_on(&tape, size), size == first    ? "12"
                                                       : size == second ? "3"
                                                                        : "");
    assert_int_equal(tape.reader.intact_end, second);
    assert_int_equal(tape.reader.damaged_bytes, 0);
    assert_string_equal(tape_read_from(&tape, 1), "3");
}

UNIT_TEST(a_torn_end_may_be_replaced)
{
    CLEANUP(tape_close) struct tape tape = tape_open();
    size_t first = tape_add(&tape, "1");
    assert_string_equal(tape_read_on(&tape, tape_add(&tape, "2") - 1), "1");
    assert_int_equal(tape.reader.intact_end, first);
    tape.bytes.size = first;
    assert_string_equal(tape_read_on(&tape, tape_add(&tape, "34")), "34");
}

UNIT_TEST(a_frame_torn_anywhere_costs_only_itself)
{
    CLEANUP(tape_close) struct tape tape = tape_open();
    size_t first = tape_add(&tape, "1"), second = tape_add(&tape, "23");
    for (size_t cut = second - 1; cut > first; cut--) {
        tape.bytes.size = cut;
        tape_add(&tape, "4");
        assert_string_equal(tape_read_from(&tape, 0), "14");
        assert_int_equal(tape.reader.damaged_bytes, cut - first);
    }
}

UNIT_TEST(a_flipped_bit_never_gives_a_wrong_record)
{
    CLEANUP(tape_close) struct tape tape = tape_open();
    size_t first = tape_add(&tape, "1"), second = tape_add(&tape, "23");
    tape_add(&tape, "4");
    for (size_t bit = 8 * first; bit < 8 * second; bit++) {
        tape.bytes.data[bit / 8] ^= 1 << bit % 8;
        if (strcmp(tape_read_from(&tape, 0), "1234") != 0) {
            assert_string_equal(tape.read, "14");
            assert_int_equal(tape.reader.damaged_bytes, second - first);
        }
        tape.bytes.data[bit / 8] ^= 1 << bit % 8;
    }
}

UNIT_TEST(a_frame_is_found_across_any_edge_of_a_read)
{
    for (size_t edge = 1 << 16; edge <= 1 << 20; edge *= 2) {
        for (size_t junk = edge - 4; junk <= edge; junk++) {
            CLEANUP(tape_close) struct tape tape = tape_open();
            memset(buffer_reserve(&tape.bytes, junk), 0x28, junk);
            tape.bytes.size = junk;
            assert_string_equal(tape_read_on(&tape, tape_add(&tape, "5")), "5");
        }
    }
}

UNIT_TEST(a_whole_frame_of_junk_is_counted)
{
    CLEANUP(tape_close) struct tape tape = tape_open();
    tape_add(&tape, "1x2");
    assert_string_equal(tape_read_on(&tape, tape_add(&tape, "3")), "13");
    assert_int_equal(tape.reader.bad_frames, 1);
}

UNIT_TEST(an_oversized_frame_is_refused_whether_or_not_it_says_so)
{
    size_t size = REEL_FRAME_MAX + 1, room = 1 << 20;
    AUTO_FREE uint8_t *zeros = calloc(size, 1);
    ZSTD_CCtx *context = ZSTD_createCCtx();
    assert_int_equal(
        reel_frame_encode(context, (struct bytes){zeros, size}, FRAME_DENSE, &(struct buffer){0}),
        -EMSGSIZE);

    for (int says = 0; says < 2; says++) {
        CLEANUP(tape_close) struct tape tape = tape_open();
        tape_add(&tape, "1");
        ZSTD_CCtx_setParameter(context, ZSTD_c_contentSizeFlag, says);
        size_t stored =
            ZSTD_compress2(context, buffer_reserve(&tape.bytes, room), room, zeros, size);
        assert_false(ZSTD_isError(stored));
        tape.bytes.size += stored;

        assert_string_equal(tape_read_on(&tape, tape.bytes.size), "1");
        assert_string_equal(tape_read_on(&tape, tape_add(&tape, "2")), "2");
        assert_int_equal(tape.reader.oversized_frames, 1);
    }
    ZSTD_freeCCtx(context);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_live_reel_gives_each_frame_once_it_is_whole),
        cmocka_unit_test(a_torn_end_may_be_replaced),
        cmocka_unit_test(a_frame_torn_anywhere_costs_only_itself),
        cmocka_unit_test(a_flipped_bit_never_gives_a_wrong_record),
        cmocka_unit_test(a_frame_is_found_across_any_edge_of_a_read),
        cmocka_unit_test(a_whole_frame_of_junk_is_counted),
        cmocka_unit_test(an_oversized_frame_is_refused_whether_or_not_it_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
