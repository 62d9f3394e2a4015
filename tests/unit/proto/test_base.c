#include "proto/base/array.h"
#include "proto/base/cleanup.h"
#include "proto/base/map.h"
#include "proto/base/text.h"
#include "tests/unit/unit.h"

UNIT_TEST(malformed_utf8_is_told_from_valid)
{
    const char *bad[] = {"\x80",     "\xc0\xaf",         "\xe0\x9f\xbf", "\xed\xa0\x80",
                         "\xe2\x82", "\xf4\x90\x80\x80", "\xff",         "\xc3("};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(text_is_valid(bad[i], strlen(bad[i])));
    assert_false(text_is_valid("a\0b", 3));
    assert_true(text_is_valid("aé€\xf4\x8f\xbf\xbf", 10));
}

UNIT_TEST(printable_text_cannot_steer_a_terminal)
{
    CLEANUP(buffer_deinit) struct buffer out = {0};
    const char override[] = {'\xe2', '\x80', '\xae', '\0'};
    text_append_printable(&out, "é\x1b[2J\n\t\x7f\xc2\x9b\xff");
    text_append_printable(&out, override);
    assert_string_equal(buffer_text(&out), "é\\x1b[2J\\n\\t\\x7f\\u009b\\xff\\u202e");
}

UNIT_TEST(characters_are_encoded_and_invalid_ones_replaced)
{
    const uint32_t codes[] = {'a', 0xe9, 0x20ac, 0x10ffff, 0xd800, 0x110000};
    const char *texts[] = {"a", "é", "€", "\xf4\x8f\xbf\xbf", "\ufffd", "\ufffd"};
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        char text[5];
        character_encode(codes[i], text);
        assert_string_equal(text, texts[i]);
    }
}

UNIT_TEST(a_cut_never_splits_a_character)
{
    const size_t kept[] = {0, 1, 1, 1, 4, 4};
    for (size_t limit = 0; limit < COUNT_OF(kept); limit++)
        assert_int_equal(text_cut("a€", 4, limit), kept[limit]);
}

UNIT_TEST(lists_ignore_spaces_and_empty_items)
{
    const char *list = " a b ,, longer,\r\n";
    char item[5];
    assert_true(text_list_next(&list, item, sizeof(item)));
    assert_string_equal(item, "a b");
    assert_true(text_list_next(&list, item, sizeof(item)));
    assert_string_equal(item, "long");
    assert_false(text_list_next(&list, item, sizeof(item)));
}

UNIT_TEST(the_nearest_choice_allows_for_slips_case_and_short_forms)
{
    const char *choices[] = {"power", "power.limit", "temperature", "busy"};
    const char *cases[][2] = {{"pwoer", "power"}, {"BUSY", "busy"}, {"temp", "temperature"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct nearest nearest = {.word = cases[i][0]};
        for (size_t j = 0; j < COUNT_OF(choices); j++)
            nearest_offer(&nearest, choices[j]);
        assert_string_equal(nearest.best, cases[i][1]);
    }
}

UNIT_TEST(arrays_keep_their_order)
{
    CLEANUP(array_cleanup) ARRAY_OF(int) numbers = {0};
    for (int i = 0; i < 100; i++)
        assert_int_equal(ARRAY_PUSH(&numbers, i), 0);
    ARRAY_REMOVE(&numbers, 1, 97);
    assert_int_equal(numbers.count, 3);
    assert_int_equal(ARRAY_EXTEND(&numbers, 5), 0);
    assert_int_equal(ARRAY_EXTEND(&numbers, 1), 0);
    assert_int_equal(numbers.count, 5);
    assert_memory_equal(numbers.items, ((int[]){0, 98, 99, 0, 0}), 5 * sizeof(int));
}

UNIT_TEST(a_buffers_failure_sticks)
{
    CLEANUP(buffer_deinit) struct buffer buffer = {0};
    buffer_printf(&buffer, "%d", 12);
    assert_null(buffer_reserve(&buffer, SIZE_MAX));
    buffer_printf(&buffer, "lost");
    assert_true(buffer.failed);
    assert_string_equal(buffer_text(&buffer), "12");
}

UNIT_TEST(a_map_keeps_its_entries_as_it_grows)
{
    CLEANUP(map_deinit) struct map map = {0};
    char values[1000];
    assert_null(map_get(&map, 0));
    for (uint64_t i = 0; i < 2 * sizeof(values); i++)
        assert_int_equal(map_put(&map, i / 2 << 40, &values[i % 2 ? i / 2 : 0]), 0);
    assert_int_equal(map.count, sizeof(values));
    for (uint64_t i = 0; i < sizeof(values); i++)
        assert_ptr_equal(map_get(&map, i << 40), &values[i]);
    assert_null(map_get(&map, 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(malformed_utf8_is_told_from_valid),
        cmocka_unit_test(printable_text_cannot_steer_a_terminal),
        cmocka_unit_test(characters_are_encoded_and_invalid_ones_replaced),
        cmocka_unit_test(a_cut_never_splits_a_character),
        cmocka_unit_test(lists_ignore_spaces_and_empty_items),
        cmocka_unit_test(the_nearest_choice_allows_for_slips_case_and_short_forms),
        cmocka_unit_test(arrays_keep_their_order),
        cmocka_unit_test(a_buffers_failure_sticks),
        cmocka_unit_test(a_map_keeps_its_entries_as_it_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
