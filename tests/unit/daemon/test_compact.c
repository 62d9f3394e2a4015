#include "daemon/storage/compact.h"
#include "proto/samples.h"
#include "tests/unit/unit.h"

#define ROW(...) (const int64_t[]){__VA_ARGS__}, COUNT_OF(((const int64_t[]){__VA_ARGS__}))

/* Each value is its series times its time, in microseconds. */
static void put_samples(struct buffer *out, const int64_t *series, size_t series_count,
                        const int64_t *times, size_t count)
{
    CLEANUP(samples_writer_deinit) struct samples_writer writer = {0};
    struct samples_record record;
    struct sample samples[8];
    for (size_t s = 0; s < series_count; s++) {
        for (size_t i = 0; i < count; i++)
            samples[i] = (struct sample){times[i] * 1000, series[s] * times[i]};
        samples_writer_add(&writer, series[s], samples, count);
    }
    assert_int_equal(samples_writer_finish(&writer, &record), 0);
    codec_encode(out, &samples_schema, &record);
}

/* Every column holds `values`, each `repeats` times. */
static void put_rows(struct buffer *out, const struct schema *schema, int64_t process,
                     bool unfinished, size_t repeats, const int64_t *values, size_t count)
{
    CLEANUP(column_deinit) struct column_writer writer = {0};
    double numbers[8];
    for (size_t i = 0; i < count * repeats; i++)
        column_put(&writer, values[i / repeats]);
    for (size_t i = 0; i < count; i++)
        numbers[i] = (double)values[i] / 4;

    struct bytes c = column_finish(&writer, &out->failed);
    if (schema == &ranges_schema)
        codec_encode(out, schema, &(struct ranges_record){process, unfinished, c, c, c, c, c});
    else if (schema == &kernels_schema || schema == &copies_schema)
        codec_encode(
            out, schema,
            &(struct kernels_record){process, c, c, c, c, c, c, c, c, c, c, c, c, c, c, c, c});
    else if (schema == &calls_schema)
        codec_encode(out, schema, &(struct calls_record){process, c, c, c, c, c});
    else if (schema == &open_schema)
        codec_encode(out, schema, &(struct open_record){process, c, c, c, c, false});
    else
        codec_encode(out, schema, &(struct numbers_record){process, c, c, {numbers, count}});
}

static void put_progress(struct buffer *out, int64_t time)
{
    codec_encode(out, &progress_schema, &(struct progress_record){time});
}

static void assert_compacts_to(const struct buffer *records, const struct buffer *expected)
{
    CLEANUP(buffer_deinit) struct buffer compacted = {0};
    compact_records(&compacted, buffer_bytes(records));
    assert_false(compacted.failed);
    assert_int_equal(compacted.size, expected->size);
    assert_memory_equal(compacted.data, expected->data, expected->size);
}

UNIT_TEST(samples_become_one_record_whose_series_share_their_times)
{
    CLEANUP(buffer_deinit) struct buffer records = {0}, expected = {0};
    put_samples(&records, ROW(1, 2), ROW(10, 21));
    put_progress(&records, 1);
    put_samples(&records, ROW(2), ROW(33));
    put_samples(&records, ROW(1), ROW(33));
    put_progress(&records, 2);

    put_samples(&expected, ROW(1, 2), ROW(10, 21, 33));
    put_progress(&expected, 2);
    assert_compacts_to(&records, &expected);
}

UNIT_TEST(series_whose_times_are_all_round_are_stored_in_coarser_steps)
{
    CLEANUP(buffer_deinit) struct buffer records = {0}, compacted = {0};
    put_samples(&records, ROW(1, 2), ROW(20000, 40100));
    put_samples(&records, ROW(1), ROW(59900));
    put_samples(&records, ROW(2), ROW(59901));
    compact_records(&compacted, buffer_bytes(&records));

    CLEANUP(parsed_deinit) struct parsed parsed = {0};
    CLEANUP(samples_reader_deinit) struct samples_reader reader = {0};
    struct bytes rest = buffer_bytes(&compacted);
    for (int64_t expected = 2, series; expected > 0; expected--) {
        struct samples_record record;
        assert_int_equal(codec_parse(&parsed, &rest), 0);
        assert_int_equal(codec_decode(&parsed, &samples_schema, &record), 0);
        assert_int_equal(record.step_ns, expected == 1 ? 100000 : 0);
        samples_reader_start(&reader, &record);
        assert_int_equal(samples_reader_next(&reader, &series), 1);
        assert_int_equal(series, expected);
        assert_int_equal(reader.samples.count, 3);
        assert_int_equal(reader.samples.items[1].time, 40100000);
        assert_int_equal(reader.samples.items[2].time, expected == 1 ? 59900000 : 59901000);
    }
    assert_int_equal(rest.size, 0);
}

UNIT_TEST(each_kind_of_event_is_joined_by_process)
{
    const struct schema *const kinds[] = {&ranges_schema,  &values_schema, &counts_schema,
                                          &kernels_schema, &copies_schema, &calls_schema};
    CLEANUP(buffer_deinit) struct buffer records = {0}, expected = {0};
    for (int64_t round = 0; round < 2; round++)
        for (size_t i = 0; i < COUNT_OF(kinds); i++) {
            put_rows(&records, kinds[i], 1, false, 1, ROW(0, 7 * round));
            put_rows(&records, kinds[i], 2, false, 1, ROW((int64_t)i - round));
        }
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        put_rows(&expected, kinds[i], 1, false, 1, ROW(0, 0, 0, 7));
        put_rows(&expected, kinds[i], 2, false, 1, ROW((int64_t)i, (int64_t)i - 1));
    }
    assert_compacts_to(&records, &expected);
}

UNIT_TEST(only_the_last_open_ranges_and_cursor_of_each_process_stay)
{
    CLEANUP(buffer_deinit) struct buffer records = {0}, expected = {0};
    put_rows(&records, &open_schema, 1, false, 1, ROW(5));
    put_rows(&records, &open_schema, 2, false, 1, ROW(6));
    codec_encode(&records, &cursor_schema, &(struct cursor_record){1, .dropped = 3});
    codec_encode(&records, &open_schema, &(struct open_record){.process = 1});
    codec_encode(&records, &cursor_schema, &(struct cursor_record){1, .dropped = 4});

    codec_encode(&expected, &open_schema, &(struct open_record){.process = 1});
    put_rows(&expected, &open_schema, 2, false, 1, ROW(6));
    codec_encode(&expected, &cursor_schema, &(struct cursor_record){1, .dropped = 4});
    assert_compacts_to(&records, &expected);
}

UNIT_TEST(no_data_passes_a_checkpoint_or_the_end_of_its_series_process_or_run)
{
    CLEANUP(buffer_deinit) struct buffer records = {0};
    put_samples(&records, ROW(2), ROW(5));
    codec_encode(&records, &header_schema, &(struct header_record){.version = REEL_VERSION});
    put_samples(&records, ROW(1), ROW(10));
    codec_encode(&records, &series_schema, &(struct series_record){.id = 1, .decimals = 3});
    put_samples(&records, ROW(1), ROW(20));
    put_rows(&records, &ranges_schema, 1, false, 1, ROW(5));
    put_rows(&records, &ranges_schema, 1, true, 1, ROW(6));
    put_rows(&records, &values_schema, 1, false, 1, ROW(7));
    codec_encode(&records, &process_schema, &(struct process_record){.id = 1, .left = 9});
    put_samples(&records, ROW(1), ROW(30));
    codec_encode(&records, &state_schema, &(struct state_record){.state = STATE_STOPPED});
    assert_compacts_to(&records, &records);
}

UNIT_TEST(other_records_keep_their_order_and_part_nothing)
{
    CLEANUP(buffer_deinit) struct buffer records = {0}, expected = {0};
    codec_encode(&expected, &mark_schema, &(struct mark_record){.text = "here"});
    codec_encode(&expected, &series_schema, &(struct series_record){.id = 2});
    codec_encode(&expected, &state_schema, &(struct state_record){.state = STATE_PAUSED});
    put_samples(&records, ROW(1), ROW(10));
    buffer_append(&records, expected.data, expected.size);
    put_samples(&records, ROW(1), ROW(20));
    put_samples(&expected, ROW(1), ROW(10, 20));
    assert_compacts_to(&records, &expected);
}

UNIT_TEST(too_many_rows_for_one_record_and_junk_stay_as_they_are)
{
    CLEANUP(buffer_deinit) struct buffer records = {0};
    put_rows(&records, &ranges_schema, 1, false, RECORD_ROWS_MAX, ROW(5));
    put_rows(&records, &ranges_schema, 1, false, 1, ROW(5));
    assert_compacts_to(&records, &records);

    buffer_clear(&records);
    put_progress(&records, 1);
    put_progress(&records, 2);
    buffer_append(&records, "\xc1", 1);
    assert_compacts_to(&records, &records);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_become_one_record_whose_series_share_their_times),
        cmocka_unit_test(series_whose_times_are_all_round_are_stored_in_coarser_steps),
        cmocka_unit_test(each_kind_of_event_is_joined_by_process),
        cmocka_unit_test(only_the_last_open_ranges_and_cursor_of_each_process_stay),
        cmocka_unit_test(no_data_passes_a_checkpoint_or_the_end_of_its_series_process_or_run),
        cmocka_unit_test(other_records_keep_their_order_and_part_nothing),
        cmocka_unit_test(too_many_rows_for_one_record_and_junk_stay_as_they_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
