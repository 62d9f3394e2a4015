#include <errno.h>
#include <string.h>

#include "daemon/sampler/amd/table.h"
#include "proto/base/array.h"
#include "tests/unit/unit.h"

struct file {
    uint8_t data[4096];
    size_t size;
};

static void file_put(struct file *file, size_t offset, size_t size, uint64_t value)
{
    for (size_t i = 0; i < size; i++)
        file->data[offset + i] = value >> 8 * i;
}

static struct file file_make(unsigned format, unsigned content, size_t size)
{
    struct file file = {.size = size};
    memset(file.data, 0xff, sizeof(file.data));
    file_put(&file, 0, 4, size | format << 16 | content << 24);
    return file;
}

static int file_parse(const struct file *file, struct amd_table *table)
{
    return amd_table_parse(table, (struct bytes){file->data, file->size});
}

UNIT_TEST(energy_is_found_in_every_version_and_all_ones_is_absent)
{
    static const size_t offsets[] = {36, 24, 24, 24, 24, 88, 16, 24, 24};
    for (unsigned content = 0; content < COUNT_OF(offsets); content++) {
        struct file file = file_make(1, content, 120);
        struct amd_table table;
        assert_int_equal(file_parse(&file, &table), 0);
        assert_false(table.energy.present);
        assert_false(table.throttles[AMD_THROTTLE_POWER].present);

        file_put(&file, offsets[content], content ? 8 : 4, 0x12345678);
        assert_int_equal(file_parse(&file, &table), 0);
        assert_true(table.energy.present);
        assert_int_equal(table.energy.value, 0x12345678);
    }
}

UNIT_TEST(each_throttle_bit_has_one_meaning)
{
    static const int first_and_last[AMD_THROTTLE_COUNT][2] = {
        [AMD_THROTTLE_POWER] = {0, 7},
        [AMD_THROTTLE_CURRENT] = {16, 23},
        [AMD_THROTTLE_THERMAL] = {32, 43},
        [AMD_THROTTLE_HARDWARE] = {44, 47},
    };
    for (int bit = 0; bit < 64; bit++) {
        struct file file = file_make(2, 2, 128);
        struct amd_table table;
        file_put(&file, 120, 8, UINT64_C(1) << bit);
        assert_int_equal(file_parse(&file, &table), 0);
        assert_false(table.energy.present);
        assert_int_equal(table.hotspot_flag, bit == 36);
        for (size_t i = 0; i < AMD_THROTTLE_COUNT; i++) {
            bool in_range = first_and_last[i][0] <= bit && bit <= first_and_last[i][1];
            assert_int_equal(table.throttles[i].value != 0,
                             (in_range && bit != 36) || (i == AMD_THROTTLE_POWER && bit == 56));
        }
    }
}

UNIT_TEST(residencies_of_one_meaning_add_up)
{
    struct file file = file_make(3, 0, 264);
    struct amd_table table;
    for (size_t i = 0; i < 7; i++)
        file_put(&file, 228 + 4 * i, 4, 1 << i);
    assert_int_equal(file_parse(&file, &table), 0);
    assert_true(table.residency);
    assert_int_equal(table.throttles[AMD_THROTTLE_HARDWARE].value, 1);
    assert_int_equal(table.throttles[AMD_THROTTLE_POWER].value, 2 + 4 + 8);
    assert_int_equal(table.throttles[AMD_THROTTLE_THERMAL].value, 16 + 32 + 64);
    assert_false(table.throttles[AMD_THROTTLE_CURRENT].present);
}

UNIT_TEST(a_list_of_attributes_is_walked_and_bounded)
{
    struct file file = file_make(1, 9, 50);
    struct amd_table table;
    file_put(&file, 4, 4, 3);
    file_put(&file, 8, 8, 2 << 20 | 33 << 10 | 3); /* three 16-bit clocks */
    file_put(&file, 22, 8, 6 << 20 | 7 << 10 | 1);
    file_put(&file, 30, 8, UINT64_C(1) << 40);
    file_put(&file, 38, 8, 4 << 20 | 11 << 10 | 1);
    file_put(&file, 46, 4, 77);
    assert_int_equal(file_parse(&file, &table), 0);
    assert_int_equal(table.energy.value, UINT64_C(1) << 40);
    assert_int_equal(table.throttles[AMD_THROTTLE_POWER].value, 77);

    file_put(&file, 4, 4, UINT32_MAX);
    assert_int_equal(file_parse(&file, &table), -EBADMSG);
}

UNIT_TEST(short_and_unknown_tables_are_refused)
{
    struct file file = file_make(1, 3, 120);
    struct amd_table table;
    for (file.size = 0; file.size < 120; file.size++)
        assert_int_equal(file_parse(&file, &table), -EBADMSG);

    file = file_make(1, 10, 120);
    assert_int_equal(file_parse(&file, &table), -ENOTSUP);
    assert_int_equal(table.content, 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(energy_is_found_in_every_version_and_all_ones_is_absent),
        cmocka_unit_test(each_throttle_bit_has_one_meaning),
        cmocka_unit_test(residencies_of_one_meaning_add_up),
        cmocka_unit_test(a_list_of_attributes_is_walked_and_bounded),
        cmocka_unit_test(short_and_unknown_tables_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
