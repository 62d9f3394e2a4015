#include "proto/control.h"
#include "tests/unit/unit.h"

#define BYTES(literal) ((struct bytes){(const uint8_t *)(literal), sizeof(literal) - 1})

static const char *const words[] = {"python3", "", "träin.py"};
static const struct pair labels[] = {{"team", "vision"}, {"gone", ""}};
static const struct request full = {
    .type = "open",
    .name = "train",
    .run = INT64_MAX,
    .unix_offset_ns = INT64_MIN,
    .join = true,
    .exit_status = {true, 0},
    .command = {words, COUNT_OF(words)},
    .options = {.interval_ns = 5, .labels = {labels, COUNT_OF(labels)}},
};

/* From a copy of the exact size, so that AddressSanitizer sees any read past the end. */
static int request_try(struct bytes input)
{
    AUTO_FREE uint8_t *copy = malloc(MAX(input.size, 1));
    CLEANUP(parsed_deinit) struct parsed parsed = {0};
    input.data = memcpy(copy, input.data, input.size);
    int r = codec_parse(&parsed, &input);
    return r < 0 ? r : codec_decode(&parsed, &request_schema, &(struct request){0});
}

UNIT_TEST(a_clone_keeps_every_kind_of_member)
{
    CLEANUP(codec_freep) struct request *copy = codec_clone(&request_schema, &full);
    assert_string_equal(copy->name, "train");
    assert_ptr_not_equal(copy->name, full.name);
    assert_null(copy->user);
    assert_true(copy->run == INT64_MAX && copy->unix_offset_ns == INT64_MIN);
    assert_true(copy->join && !copy->paused);
    assert_true(copy->exit_status.set && copy->exit_status.value == 0);
    assert_int_equal(copy->command.count, 3);
    assert_string_equal(copy->command.items[1], "");
    assert_string_equal(copy->command.items[2], "träin.py");
    assert_int_equal(copy->options.interval_ns, 5);
    assert_string_equal(pair_list_get(copy->options.labels, "gone"), "");
    assert_null(pair_list_get(copy->options.labels, "other"));
}

UNIT_TEST(the_type_comes_first_and_zeros_are_left_out)
{
    CLEANUP(buffer_deinit) struct buffer out = {0};
    CLEANUP(parsed_deinit) struct parsed parsed = {0};
    struct bytes expected = BYTES("\x82\xa4type\xa4mark\xa4time\x07");
    codec_encode(&out, &mark_schema, &(struct mark_record){.time = 7});
    assert_int_equal(out.size, expected.size);
    assert_memory_equal(out.data, expected.data, expected.size);

    assert_int_equal(codec_parse(&parsed, &expected), 0);
    assert_int_equal(expected.size, 0);
    assert_true(codec_is(&parsed, &mark_schema));
    assert_false(codec_is(&parsed, &gap_schema));
}

UNIT_TEST(unknown_keys_and_nil_are_skipped_and_bad_text_is_escaped)
{
    CLEANUP(parsed_deinit) struct parsed parsed = {0};
    struct bytes input = BYTES("\x84\xa3new\x92\x80\xd4\x01\x02"
                               "\x05\x06"
                               "\xa3run\xc0"
                               "\xa4text\xa3x\xff\x00");
    struct request request = {.run = 9};
    assert_int_equal(codec_parse(&parsed, &input), 0);
    assert_int_equal(codec_decode(&parsed, &request_schema, &request), 0);
    assert_int_equal(request.run, 0);
    assert_string_equal(request.text, "x\\xff\\x00");
}

UNIT_TEST(hostile_messages_are_refused)
{
    const struct bytes hostile[] = {
        BYTES(""),
        BYTES("\x01"),                                            /* no map */
        BYTES("\x81\xa1x\xc1"),                                   /* the unused tag */
        BYTES("\xdf\xff\xff\xff\xff"),                            /* four billion entries */
        BYTES("\x81\xa1x\xdd\xff\xff\xff\xff"),                   /* or items */
        BYTES("\x81\xa1x\xdb\xff\xff\xff\xff"),                   /* or characters */
        BYTES("\x81\xa1x\xc9\xff\xff\xff\xff\x01"),               /* or extension bytes */
        BYTES("\x81\xa3run\xcf\x80\x00\x00\x00\x00\x00\x00\x00"), /* beyond int64_t */
        BYTES("\x81\xa3run\xa1z"),                                /* wrong types from here on */
        BYTES("\x81\xa4name\x01"),
        BYTES("\x81\xa4join\x01"),
        BYTES("\x81\xa7options\x90"),
        BYTES("\x81\xa7\x63ommand\x91\xc0"),
        BYTES("\x81\xa7options\x81\xa6labels\x81\xa1k\x01"),
    };
    for (size_t i = 0; i < COUNT_OF(hostile); i++)
        if (request_try(hostile[i]) != -EBADMSG)
            fail_msg("message %zu was accepted", i);
}

UNIT_TEST(nesting_and_the_number_of_values_are_bounded)
{
    CLEANUP(buffer_deinit) struct buffer deep = {0};
    buffer_append(&deep, "\x81\xa1x", 3);
    for (int i = 0; i < 100000; i++)
        buffer_append(&deep, "\x91", 1);
    buffer_append(&deep, "\x00", 1);
    assert_int_equal(request_try(buffer_bytes(&deep)), -EBADMSG);

    /* The map, its key and the array count too. */
    for (uint32_t items = CODEC_VALUES_MAX - 3; items <= CODEC_VALUES_MAX - 2; items++) {
        AUTO_FREE uint8_t *wide = calloc(8 + items, 1);
        memcpy(wide, (uint8_t[]){0x81, 0xa1, 'x', 0xdd, 0, items >> 16, items >> 8, items}, 8);
        assert_int_equal(request_try((struct bytes){wide, 8 + items}),
                         items + 3 > CODEC_VALUES_MAX ? -EBADMSG : 0);
    }
}

UNIT_TEST(every_cut_is_refused_and_every_changed_byte_is_survived)
{
    CLEANUP(buffer_deinit) struct buffer out = {0};
    codec_encode(&out, &request_schema, &full);
    for (size_t at = 0; at < out.size; at++) {
        assert_int_equal(request_try((struct bytes){out.data, at}), -EBADMSG);

        /* The last step restores the byte. */
        for (int step = 0; step < 256; step++) {
            out.data[at]++;
            int r = request_try(buffer_bytes(&out));
            assert_true(r == 0 || (r == -EBADMSG && step < 255));
        }
    }
}

UNIT_TEST(error_codes_map_both_ways)
{
    assert_string_equal(control_error_code(-ESHUTDOWN), "stopped");
    assert_int_equal(control_error_number("stopped"), -ESHUTDOWN);
    assert_string_equal(control_error_code(-EMLINK), "failed");
    assert_int_equal(control_error_number("from a newer daemon"), -EIO);
    assert_int_equal(control_error_number(NULL), -EIO);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_clone_keeps_every_kind_of_member),
        cmocka_unit_test(the_type_comes_first_and_zeros_are_left_out),
        cmocka_unit_test(unknown_keys_and_nil_are_skipped_and_bad_text_is_escaped),
        cmocka_unit_test(hostile_messages_are_refused),
        cmocka_unit_test(nesting_and_the_number_of_values_are_bounded),
        cmocka_unit_test(every_cut_is_refused_and_every_changed_byte_is_survived),
        cmocka_unit_test(error_codes_map_both_ways),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
