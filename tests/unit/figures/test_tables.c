#include "ctl/figures/tables.h"
#include "tests/unit/unit.h"

/* Checks the columns that one output gets, and those of the tables nested in them. */
static void table_check(const struct figure_table *table, unsigned use)
{
    struct figure_row row;
    table_read(table, NO_ROW, use, &row);
    for (size_t i = 0; i < row.count; i++) {
        const struct figure_column *column = &row.columns[i];
        if (row_find(&row, column->key) != (int)i)
            fail_msg("%s is there twice", column->key);
        if (use & (IN_TEXT | IN_PAGE | IN_COMPARE_TEXT) && !column->heading)
            fail_msg("%s is shown without a heading", column->key);
        if (use == IN_COMPARE_TEXT && !(column->uses & IN_COMPARE))
            fail_msg("%s is in the text of compare, and is not compared", column->key);
        if (use == IN_COMPARE && column->figure.type > FIGURE_INTEGER)
            fail_msg("%s is compared, and is no number", column->key);
        if (column->figure.type == FIGURE_TABLE)
            table_check(&column->figure.table, use == AS_SQL_TABLE ? IN_SQL : use);
    }
}

UNIT_TEST(every_output_can_use_its_columns)
{
    for (enum table_id id = 0; id < TABLE_COUNT; id++) {
        struct figure_table table = report_table(NULL, id);
        for (unsigned use = IN_JSON; use <= AS_SQL_TABLE; use <<= 1)
            table_check(&table, use);
    }
}

UNIT_TEST(rows_are_ranked_by_a_compared_column)
{
    for (enum table_id id = 0; id < TABLE_COUNT; id++) {
        struct figure_table table = report_table(NULL, id);
        struct figure_row row;
        table_read(&table, NO_ROW, IN_COMPARE, &row);
        assert_true(!table.rank || row_find(&row, table.rank) >= 0);
        assert_int_equal(row.count > 0, !!(table.uses & IN_COMPARE));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_output_can_use_its_columns),
        cmocka_unit_test(rows_are_ranked_by_a_compared_column),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
