/* The layouts are those of kgd_pp_interface.h in Linux, and the throttle bits of amdgpu_smu.h. */
#include "daemon/sampler/amd/table.h"

#include <errno.h>

#include "proto/base/array.h"

#define HEADER_SIZE 4
#define LINKS 8
#define LISTED_CONTENT 9 /* version 1.9 is a list of tagged attributes */

/* Offsets in bytes; 0 where a version has no such field. */
struct table_layout {
    unsigned format, first_content, last_content;
    size_t energy, energy_size;
    size_t throttle_bits, hotspot;
    size_t replays, link_data, link_states; /* the data that was read, and then that written */
    size_t residencies;                     /* 32-bit counters in a row, with these meanings */
    const enum amd_throttle *meanings;
    size_t meaning_count;
};

/* PROCHOT, package power, then the temperatures of socket, regulators and HBM. */
static const enum amd_throttle instinct_meanings[] = {
    AMD_THROTTLE_HARDWARE, AMD_THROTTLE_POWER,   AMD_THROTTLE_THERMAL,
    AMD_THROTTLE_THERMAL,  AMD_THROTTLE_THERMAL,
};

/* PROCHOT, three power limits, then the temperatures of cores, graphics and the rest. */
static const enum amd_throttle apu_meanings[] = {
    AMD_THROTTLE_HARDWARE, AMD_THROTTLE_POWER,   AMD_THROTTLE_POWER,   AMD_THROTTLE_POWER,
    AMD_THROTTLE_THERMAL,  AMD_THROTTLE_THERMAL, AMD_THROTTLE_THERMAL,
};

#define RESIDENCIES(offset, list)                                                                  \
    .residencies = (offset), .meanings = (list), .meaning_count = COUNT_OF(list)

static const struct table_layout layouts[] = {
    {1, 0, 0, .energy = 36, .energy_size = 4},
    {1, 1, 2, .energy = 24, .energy_size = 8},
    {1, 3, 3, .energy = 24, .energy_size = 8, .throttle_bits = 112, .hotspot = 6},
    {1, 4, 4, .energy = 24, .energy_size = 8, .replays = 88, .link_data = 104},
    {1, 5, 5, .energy = 88, .energy_size = 8, .replays = 152, .link_data = 176},
    {1, 6, 6, .energy = 16, .energy_size = 8, .replays = 104, .link_data = 128,
     RESIDENCIES(36, instinct_meanings)},
    {1, 7, 8, .energy = 24, .energy_size = 8, .replays = 112, .link_data = 136, .link_states = 264,
     RESIDENCIES(44, instinct_meanings)},
    {2, 0, 1, .energy = 0},
    {2, 2, 4, .throttle_bits = 120},
    {3, 0, 0, RESIDENCIES(228, apu_meanings)},
};

#define HOTSPOT_FLAG (UINT64_C(1) << 36)

static const uint64_t throttle_masks[AMD_THROTTLE_COUNT] = {
    [AMD_THROTTLE_POWER] = UINT64_C(0xff) | UINT64_C(1) << 56, /* and the platform's manager */
    [AMD_THROTTLE_CURRENT] = UINT64_C(0xff) << 16,
    [AMD_THROTTLE_THERMAL] = (UINT64_C(0xfff) << 32) & ~HOTSPOT_FLAG,
    [AMD_THROTTLE_HARDWARE] = UINT64_C(0xf) << 44, /* the VRHOT and PROCHOT lines */
};

/* The kernel fills the table with ones before it sets the fields that a chip has. */
static struct amd_field field_read(struct bytes file, size_t offset, size_t size)
{
    struct amd_field field = {0};
    for (size_t i = 0; i < size && offset + size <= file.size; i++) {
        field.value |= (uint64_t)file.data[offset + i] << 8 * i;
        field.present |= file.data[offset + i] != 0xff;
    }
    return field;
}

/* The sum of a value for each xGMI link. */
static struct amd_field links_add(struct bytes file, size_t offset, size_t size)
{
    struct amd_field sum = {0};
    for (size_t link = 0; link < LINKS; link++) {
        struct amd_field field = field_read(file, offset + link * size, size);
        if (field.present)
            sum = (struct amd_field){true, sum.value + field.value};
    }
    return sum;
}

static void table_add_residency(struct amd_table *table, enum amd_throttle meaning,
                                struct amd_field counter)
{
    table->residency = true;
    if (counter.present)
        table->throttles[meaning] =
            (struct amd_field){true, table->throttles[meaning].value + counter.value};
}

static void table_parse_fixed(struct amd_table *table, struct bytes file,
                              const struct table_layout *layout)
{
    table->energy = field_read(file, layout->energy, layout->energy_size);
    if (layout->throttle_bits) {
        struct amd_field bits = field_read(file, layout->throttle_bits, 8);
        for (size_t i = 0; i < AMD_THROTTLE_COUNT; i++)
            table->throttles[i] = (struct amd_field){bits.present, bits.value & throttle_masks[i]};
        table->hotspot_flag = bits.present && bits.value & HOTSPOT_FLAG;
        if (layout->hotspot)
            table->hotspot = field_read(file, layout->hotspot, 2);
    }
    if (layout->link_data) {
        table->replays = field_read(file, layout->replays, 8);
        table->link_read = links_add(file, layout->link_data, 8);
        table->link_written = links_add(file, layout->link_data + LINKS * sizeof(uint64_t), 8);
    }
    if (layout->link_states)
        table->links_up = links_add(file, layout->link_states, 2);
    for (size_t i = 0; i < layout->meaning_count; i++)
        table_add_residency(table, layout->meanings[i],
                            field_read(file, layout->residencies + 4 * i, 4));
}

/* A 32-bit count, then for each attribute a 64-bit tag and its values, without padding. */
static int table_parse_listed(struct amd_table *table, struct bytes file)
{
    enum {
        ID_ENERGY = 7,
        ID_FIRST_RESIDENCY = 10,
        ID_REPLAYS = 25,
        ID_LINK_READ = 29,
        ID_LINK_WRITTEN = 30,
        ID_LINK_STATES = 31,
        TYPE_COUNT = 8,
    };
    size_t offset = HEADER_SIZE + 4;

    for (uint64_t left = field_read(file, HEADER_SIZE, 4).value; left > 0; left--) {
        uint64_t tag = field_read(file, offset, 8).value;
        size_t type = tag >> 20 & 0xf, id = tag >> 10 & 0x3ff, values = tag & 0x3ff;
        size_t size = (size_t)1 << type / 2; /* types go u8, s8, u16, s16 and so on */
        offset += 8;
        if (type >= TYPE_COUNT || values == 0 || offset + values * size > file.size)
            return -EBADMSG;

        if (id == ID_ENERGY)
            table->energy = field_read(file, offset, size);
        else if (id == ID_REPLAYS)
            table->replays = field_read(file, offset, size);
        else if (id == ID_LINK_READ && values == LINKS)
            table->link_read = links_add(file, offset, size);
        else if (id == ID_LINK_WRITTEN && values == LINKS)
            table->link_written = links_add(file, offset, size);
        else if (id == ID_LINK_STATES && values == LINKS)
            table->links_up = links_add(file, offset, size);
        else if (id >= ID_FIRST_RESIDENCY && id < ID_FIRST_RESIDENCY + COUNT_OF(instinct_meanings))
            table_add_residency(table, instinct_meanings[id - ID_FIRST_RESIDENCY],
                                field_read(file, offset, size));
        offset += values * size;
    }
    return 0;
}

int amd_table_parse(struct amd_table *table, struct bytes file)
{
    /* sysfs gives less than a page, which may cut off the end of the largest tables. */
    size_t declared = field_read(file, 0, 2).value;
    if (declared < HEADER_SIZE || file.size < MIN(declared, 4095))
        return -EBADMSG;

    *table = (struct amd_table){.format = file.data[2], .content = file.data[3]};
    file.size = MIN(file.size, declared);
    if (table->format == 1 && table->content == LISTED_CONTENT)
        return table_parse_listed(table, file);

    for (const struct table_layout *layout = layouts; layout < layouts + COUNT_OF(layouts);
         layout++) {
        if (layout->format == table->format && layout->first_content <= table->content &&
            table->content <= layout->last_content) {
            table_parse_fixed(table, file, layout);
            return 0;
        }
    }
    return -ENOTSUP;
}
