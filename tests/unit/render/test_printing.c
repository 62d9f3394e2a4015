/* Tables and JSON. */
#include <math.h>

#include "ctl/render/json.h"
#include "ctl/render/table.h"
#include "tests/unit/unit.h"

UNIT_TEST(columns_align_by_width_on_the_screen)
{
    CLEANUP(table_deinit) struct table table = {.alignment = "lrl"};
    TABLE_ROW(&table, "NAME", "TIME", "NOTE");
    TABLE_ROW(&table, "学习率", "5 µs", "");
    TABLE_ROW(&table, "\x1b[2J", NULL, "a\nb");

    char text[256] = "";
    FILE *out = fmemopen(text, sizeof(text), "w");
    table_print(&table, out);
    fclose(out);
    assert_string_equal(text, "NAME     TIME  NOTE\n"
                              "学习率   5 µs\n"
                              "\\x1b[2J     -  a\\nb\n");
}

UNIT_TEST(json_takes_any_text_and_any_number)
{
    json_t *object = json_object();
    json_put(&object, "k\xff", json_text("\x1b\xc2\x9b\xfe"));
    json_put(&object, "tenth", json_figure(0.1));
    json_put(&object, "unknown", json_figure(NAN));
    json_put(&object, "date", json_date(INT64_C(1700000000012999999)));

    char text[256] = "";
    FILE *out = fmemopen(text, sizeof(text), "w");
    assert_int_equal(json_print_line(out, object), 0);
    fclose(out);
    assert_string_equal(text, "{\"k\\\\xff\":\"\\u001B\\u009B\\\\xfe\",\"tenth\":0.1,"
                              "\"unknown\":null,\"date\":\"2023-11-14T22:13:20.012Z\"}\n");
}

UNIT_TEST(a_lost_part_fails_the_whole_document)
{
    json_t *array = json_array();
    json_push(&array, NULL);
    json_push(&array, json_true());
    assert_int_equal(json_print(stdout, array), -EILSEQ);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_align_by_width_on_the_screen),
        cmocka_unit_test(json_takes_any_text_and_any_number),
        cmocka_unit_test(a_lost_part_fails_the_whole_document),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
