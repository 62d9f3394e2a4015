/* The test plays the daemon's part in the pool. */
#include <stdio.h>

#include "libclient/writer.h"
#include "tests/unit/unit.h"

#define THREADS 4
#define SHARED_NAMES 2000

static struct writer writer;
static struct recorder *recorder;
static struct pool *pool;

static int writer_set_up(void **state __attribute__((unused)))
{
    assert_int_equal(recorder_create(&recorder, false), 0);
    recorder_offer(recorder);
    writer_init(&writer, recorder);
    pool = recorder->pool;
    return 0;
}

static int writer_tear_down(void **state __attribute__((unused)))
{
    descriptor_close(&recorder->memfd);
    writer_deinit(&writer);
    return 0;
}

static uint64_t drops(enum drop_cause cause)
{
    return pool_extension(pool)->drops[cause];
}

static void ranges_write(size_t count)
{
    while (count-- > 0) {
        writer_push(&writer, "step");
        writer_pop(&writer);
    }
}

UNIT_TEST(the_daemon_is_woken_each_time_a_ring_passes_a_quarter)
{
    ranges_write(POOL_LARGE_SLOTS / 4);
    assert_int_equal(writer.ring.woken_at, UINT64_MAX);
    ranges_write(1);
    assert_int_equal(writer.ring.woken_at, 0);

    pool->rings[0].released = writer.ring.written;
    ranges_write(POOL_LARGE_SLOTS / 4);
    assert_int_equal(writer.ring.woken_at, 0);
    ranges_write(1);
    assert_int_equal(writer.ring.woken_at, POOL_LARGE_SLOTS / 4 + 1);
}

UNIT_TEST(a_mark_is_whole_or_dropped_and_may_wrap)
{
    static const char text[] = "forty-eight bytes, which fill exactly two slots.";
    ranges_write(POOL_LARGE_SLOTS - 2);
    writer_mark(&writer, text);
    assert_int_equal(drops(DROP_RING_FULL), 1);
    assert_int_equal(pool->rings[0].position, pool_position(POOL_LARGE_SLOTS - 2, 0));

    pool->rings[0].released = 1;
    writer_mark(&writer, text);
    assert_int_equal(pool->rings[0].position, pool_position(POOL_LARGE_SLOTS + 1, 0));
    assert_int_equal(pool->slots[POOL_LARGE_SLOTS - 2].length, 48);
    assert_memory_equal(&pool->slots[POOL_LARGE_SLOTS - 1], text, 24);
    assert_memory_equal(&pool->slots[0], text + 24, 24);
}

UNIT_TEST(a_pause_leaves_out_only_what_began_in_it)
{
    writer_push(&writer, "began before");
    pool->quiet_since = pool_tick(writer.cycles) + 1;
    while (pool_tick(writer.cycles) <= pool->quiet_since)
        continue;
    ranges_write(10);
    writer_number(&writer, POOL_COUNT, "count", 1);
    assert_int_equal(writer.ring.written, 0);
    writer_pop(&writer);
    assert_int_equal(writer.ring.written, 1);

    assert_int_equal(recorder_request(recorder, true), 1);
    ranges_write(1);
    assert_int_equal(writer.ring.written, 2);
}

UNIT_TEST(own_requests_show_until_the_daemon_has_applied_them)
{
    pool->state = POOL_RECORDING;
    assert_false(recorder_is_recording(recorder));
    recorder->attached = true;
    assert_int_equal(recorder_request(recorder, true), 1);
    assert_int_equal(recorder_request(recorder, false), 0);
    assert_false(recorder_is_recording(recorder));
    pool->requests_applied = 2;
    assert_true(recorder_is_recording(recorder));
}

/* Values that each have a name of their own, of `length` bytes. */
static void names_flood(int count, int length)
{
    static char text[POOL_TEXT_MAX + 1];
    for (int i = 0; i < count; i++) {
        snprintf(text, sizeof(text), "%*d", length, i);
        writer_number(&writer, POOL_VALUE, text, i);
    }
}

UNIT_TEST(a_flood_of_long_names_leaves_room_in_the_list_for_a_frequent_one)
{
    names_flood(POOL_NAME_BYTES / POOL_TEXT_MAX, POOL_TEXT_MAX);
    assert_int_equal(pool->names_written, POOL_NAME_BYTES / POOL_TEXT_MAX / 2);
    assert_false(names_intern(&recorder->names, pool, "step").listed);
    assert_true(names_intern(&recorder->names, pool, "step").listed);
    assert_int_equal(drops(DROP_RING_FULL), 0);
}

UNIT_TEST(a_flood_of_names_leaves_room_in_the_rings_for_other_events)
{
    ranges_write(1);
    names_flood(POOL_SHARED_SLOTS, 20);
    uint64_t dropped = drops(DROP_RING_FULL);
    assert_true(dropped > 0);
    writer_number(&writer, POOL_VALUE, "loss", 1);
    ranges_write(POOL_LARGE_SLOTS / 8);
    assert_int_equal(drops(DROP_RING_FULL), dropped);
}

UNIT_TEST(open_ranges_give_back_the_room_of_their_names)
{
    enum {
        FITTING = POOL_CHUNKS * POOL_CHUNK_BYTES / POOL_TEXT_MAX
    };
    static uint64_t handles[FITTING];
    static char text[POOL_TEXT_MAX + 1];
    names_flood(POOL_NAMES_MAX, 20);
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i <= FITTING; i++) {
            snprintf(text, sizeof(text), "%*d", POOL_TEXT_MAX, round * 2 * FITTING + i);
            uint64_t handle = writer_begin(&writer, text);
            assert_int_equal(handle != 0, i < FITTING);
            handles[i % FITTING] = handle ?: handles[i % FITTING];
        }
        for (int i = 0; i < FITTING; i++)
            writer_end(&writer, handles[i]);
    }
    assert_int_equal(drops(DROP_TOO_MANY_OPEN), 2);
}

UNIT_TEST(pushes_past_the_limit_are_dropped_and_leave_the_others_right)
{
    for (int i = 0; i < POOL_DEPTH_MAX + POOL_OPENS + 3; i++)
        writer_push(&writer, "deep");
    assert_int_equal(drops(DROP_TOO_DEEP), 3);
    for (int i = 0; i < 3; i++)
        writer_pop(&writer);
    assert_int_equal(writer.ring.written, 0);
    writer_pop(&writer);
    assert_int_equal(pool->slots[0].wide_depth, POOL_DEPTH_MAX + POOL_OPENS);
    assert_int_equal(pool->slots[1].kind, POOL_RANGE);
}

static void *names_race(void *numbers)
{
    for (int i = 0; i < SHARED_NAMES; i++) {
        char text[16];
        snprintf(text, sizeof(text), "%d", i);
        ((uint16_t *)numbers)[i] = names_intern(&recorder->names, pool, text).number;
    }
    return NULL;
}

UNIT_TEST(racing_threads_agree_on_each_names_number)
{
    static uint16_t numbers[THREADS][SHARED_NAMES];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, names_race, numbers[i]), 0);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        assert_memory_equal(numbers[i], numbers[0], sizeof(numbers[0]));
    }
    assert_int_equal(pool->names_written, SHARED_NAMES);
}

UNIT_TEST(nonsense_from_the_daemon_only_drops_events)
{
    pool->rings[0].released = UINT64_MAX / 2;
    pool->requests_released = UINT64_MAX / 2;
    pool->names_written = UINT32_MAX;
    ranges_write(3);
    assert_int_equal(drops(DROP_RING_FULL), 3);
    assert_int_equal(recorder_request(recorder, true), -ENOBUFS);
}

#define WRITER_TEST(name) cmocka_unit_test_setup_teardown(name, writer_set_up, writer_tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WRITER_TEST(the_daemon_is_woken_each_time_a_ring_passes_a_quarter),
        WRITER_TEST(a_mark_is_whole_or_dropped_and_may_wrap),
        WRITER_TEST(a_pause_leaves_out_only_what_began_in_it),
        WRITER_TEST(own_requests_show_until_the_daemon_has_applied_them),
        WRITER_TEST(a_flood_of_long_names_leaves_room_in_the_list_for_a_frequent_one),
        WRITER_TEST(a_flood_of_names_leaves_room_in_the_rings_for_other_events),
        WRITER_TEST(open_ranges_give_back_the_room_of_their_names),
        WRITER_TEST(pushes_past_the_limit_are_dropped_and_leave_the_others_right),
        WRITER_TEST(racing_threads_agree_on_each_names_number),
        WRITER_TEST(nonsense_from_the_daemon_only_drops_events),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
