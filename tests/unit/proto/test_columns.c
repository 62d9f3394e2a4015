#include "proto/samples.h"
#include "tests/unit/unit.h"

#define VALUES(...)                                                                                \
    (const int64_t[]){__VA_ARGS__}, sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t)

static struct bytes column_of(struct column_writer *writer, const int64_t *values, size_t count)
{
    bool failed = false;
    column_clear(writer);
    for (size_t i = 0; i < count; i++)
        column_put(writer, values[i]);
    struct bytes column = column_finish(writer, &failed);
    assert_false(failed);
    return column;
}

static void assert_column(struct bytes column, const int64_t *values, size_t count)
{
    struct column_reader reader = column_read(column);
    int64_t value = 0;
    for (size_t i = 0; i < count; i++) {
        assert_true(column_next(&reader, &value));
        assert_int_equal(value, values[i]);
    }
    assert_false(column_next(&reader, &value));
}

UNIT_TEST(the_coding_is_the_documented_one)
{
    CLEANUP(column_deinit) struct column_writer writer = {0};
    const uint8_t expected[] = {0, 0, 10, 0, 2, 1, 0xd0, 0x04};
    struct bytes column = column_of(&writer, VALUES(0, 5, 5, 5, 5, 4, 300));
    assert_int_equal(column.size, sizeof(expected));
    assert_memory_equal(column.data, expected, sizeof(expected));
}

UNIT_TEST(extreme_steps_come_back)
{
    CLEANUP(column_deinit) struct column_writer writer = {0};
    const int64_t values[] = {INT64_MIN, INT64_MAX, INT64_MAX, 0, INT64_MIN, -1, -1};
    for (size_t count = 0; count <= COUNT_OF(values); count++)
        assert_column(column_of(&writer, values, count), values, count);
}

UNIT_TEST(values_put_in_bulk_go_on_from_those_before)
{
    CLEANUP(column_deinit) struct column_writer single = {0};
    CLEANUP(column_deinit) struct column_writer bulk = {0};
    const int64_t values[] = {0, 5, 5, 5, INT64_MIN, INT64_MAX, 4, 4};
    struct bytes expected = column_of(&single, values, COUNT_OF(values));
    for (size_t cut = 0; cut <= COUNT_OF(values); cut++) {
        bool failed = false;
        column_clear(&bulk);
        column_put_all(&bulk, values, cut);
        column_put_all(&bulk, values + cut, COUNT_OF(values) - cut);
        struct bytes column = column_finish(&bulk, &failed);
        assert_int_equal(column.size, expected.size);
        assert_memory_equal(column.data, expected.data, expected.size);
    }
}

UNIT_TEST(a_torn_or_endless_varint_ends_the_column)
{
    uint8_t endless[16];
    memset(endless, 0x80, sizeof(endless));
    endless[0] = 2;
    assert_column((struct bytes){endless, 2}, VALUES(1));
    assert_column((struct bytes){endless, sizeof(endless)}, VALUES(1));
    assert_column((struct bytes){(const uint8_t[]){2, 0}, 2}, VALUES(1));
}

UNIT_TEST(series_read_together_share_their_times)
{
    CLEANUP(samples_writer_deinit) struct samples_writer writer = {0};
    CLEANUP(samples_reader_deinit) struct samples_reader reader = {0};
    const struct sample samples[3][2] = {
        {{5000, 1}, {9000, -2}}, {{5000, 3}, {9000, 3}}, {{1000, 7}, {9000, 8}}};
    struct samples_record record;
    for (int i = 0; i < 3; i++)
        samples_writer_add(&writer, 10 + i, samples[i], 2);
    assert_int_equal(samples_writer_finish(&writer, &record), 0);
    assert_column(record.counts, VALUES(2, 0, 2));

    int64_t series;
    samples_reader_start(&reader, &record);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(samples_reader_next(&reader, &series), 1);
        assert_int_equal(series, 10 + i);
        assert_int_equal(reader.samples.count, 2);
        assert_memory_equal(reader.samples.items, samples[i], sizeof(samples[i]));
    }
    assert_int_equal(samples_reader_next(&reader, &series), 0);
}

/* Every other column repeats `filler` without end. */
static int samples_try(struct bytes counts, int64_t filler)
{
    CLEANUP(column_deinit) struct column_writer writer = {0};
    CLEANUP(samples_reader_deinit) struct samples_reader reader = {0};
    bool failed = false;
    column_put(&writer, filler);
    writer.repeats = UINT64_MAX;
    struct bytes endless = column_finish(&writer, &failed);
    samples_reader_start(&reader,
                         &(struct samples_record){0, 0, endless, counts, endless, endless});

    int64_t series;
    int whole = 0, r;
    while ((r = samples_reader_next(&reader, &series)) == 1)
        whole++;
    assert_int_equal(r, -EBADMSG);
    return whole;
}

UNIT_TEST(hostile_samples_are_refused)
{
    CLEANUP(column_deinit) struct column_writer writer = {0};
    assert_int_equal(samples_try(column_of(&writer, VALUES(1, 1)), 1), 2);
    assert_int_equal(samples_try(column_of(&writer, VALUES(0, 1)), 1), 0);
    assert_int_equal(samples_try(column_of(&writer, VALUES(-1, 1)), 1), 0);
    assert_int_equal(samples_try(column_of(&writer, VALUES(INT64_MAX)), 1), 0);
    assert_int_equal(samples_try(column_of(&writer, VALUES(RECORD_ROWS_MAX, 0, 0)), 1), 1);
    assert_int_equal(samples_try(column_of(&writer, VALUES(1)), INT64_MAX), 0);
    assert_int_equal(samples_try(column_of(&writer, VALUES(2)), INT64_MAX / 1000), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_coding_is_the_documented_one),
        cmocka_unit_test(extreme_steps_come_back),
        cmocka_unit_test(values_put_in_bulk_go_on_from_those_before),
        cmocka_unit_test(a_torn_or_endless_varint_ends_the_column),
        cmocka_unit_test(series_read_together_share_their_times),
        cmocka_unit_test(hostile_samples_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
