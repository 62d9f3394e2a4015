#include "tests/fuzz/fuzz.h"

#include <stdatomic.h>

#include "proto/reel_file.h"

static _Atomic int64_t made_up_time = FUZZ_EPOCH;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
int __real_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_clock_gettime(clockid_t clock, struct timespec *time);

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    if (clock != CLOCK_BOOTTIME)
        return __real_clock_gettime(clock, time);
    int64_t now = atomic_fetch_add(&made_up_time, NS_PER_US);
    *time = (struct timespec){now / NS_PER_S, now % NS_PER_S};
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

void fuzz_set_clock(int64_t time)
{
    made_up_time = time;
}

void fuzz_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
    abort();
}

struct bytes input_bytes(struct bytes *input, size_t size)
{
    struct bytes taken = {input->data, MIN(size, input->size)};
    input->data += taken.size;
    input->size -= taken.size;
    return taken;
}

uint64_t input_number(struct bytes *input, size_t size)
{
    uint64_t number = 0;
    for (struct bytes taken = input_bytes(input, size); taken.size > 0;)
        number = number << 8 | taken.data[--taken.size];
    return number;
}

size_t input_value_size(struct bytes input)
{
    CLEANUP(parsed_deinit) struct parsed parsed = {0};
    struct bytes rest = input;
    return codec_parse(&parsed, &rest) == 0 ? input.size - rest.size : input.size;
}

void input_write_reel(struct bytes input, int fd)
{
    static ZSTD_CCtx *context;
    CLEANUP(buffer_deinit) struct buffer frame = {0};
    context = context ?: ZSTD_createCCtx();

    uint64_t per_frame = input_number(&input, 1);
    if (per_frame == 0)
        REQUIRE(write(fd, input.data, input.size) == (ssize_t)input.size);
    while (per_frame > 0 && input.size > 0) {
        struct bytes records = {input.data, 0};
        for (uint64_t i = 0; i < per_frame && input.size > 0; i++)
            records.size += input_bytes(&input, input_value_size(input)).size;
        REQUIRE(reel_frame_encode(context, records, FRAME_DENSE, &frame) == 0);
        REQUIRE(write(fd, frame.data, frame.size) == (ssize_t)frame.size);
    }
}
