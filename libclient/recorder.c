#include "libclient/recorder.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>

#include "libclient/guard.h"
#include "proto/base/lock.h"

/* Maps `size` bytes of `fd`, or private ones for -1. After mlockall(MCL_FUTURE) a plain mmap would
 * fill and pin every page, at the expense of the application's allowance. A mapping that is
 * unlocked while it is small stays so when it grows. */
static void *map_unlocked(int fd, size_t size)
{
    void *small =
        mmap(NULL, 1, PROT_READ | PROT_WRITE, fd < 0 ? MAP_PRIVATE | MAP_ANON : MAP_SHARED, fd, 0);
    if (small == MAP_FAILED)
        return NULL;

    munlock(small, 1);
    void *whole = mremap(small, 1, size, MREMAP_MAYMOVE);
    if (whole == MAP_FAILED) {
        munmap(small, 1);
        return NULL;
    }
    /* A core dump would fill every page too, and so would huge pages. */
    madvise(whole, size, MADV_DONTDUMP);
    madvise(whole, size, MADV_NOHUGEPAGE);
    return whole;
}

static int recorder_map_pool(struct recorder *recorder)
{
    /* Past this limit ftruncate would raise SIGXFSZ. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < POOL_BYTES)
        return -EFBIG;

    int fd = memfd_create("gpureel", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    int r = fd < 0 ? -errno : descriptor_adopt(&recorder->memfd, fd);
    if (r < 0)
        return r;

    fd = recorder->memfd.fd;
    if (ftruncate(fd, POOL_BYTES) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
        return -errno;
    recorder->pool = map_unlocked(fd, POOL_BYTES);
    return recorder->pool ? 0 : -ENOMEM;
}

static struct pool_offer offer_make(void)
{
    struct pool_offer offer = {.version = POOL_VERSION, .cycles = pool_cycles_are_trusted()};
    uint64_t tick, random;
    pool_anchor(offer.cycles, &tick, &offer.time);
    if (getrandom(&random, sizeof(random), GRND_NONBLOCK) != sizeof(random))
        random = tick ^ (uint64_t)getpid() << 40;
    offer.tick = (int64_t)tick;
    offer.token = (int64_t)(random >> 1 | 1);
    return offer;
}

static pid_t loading_pid;

__attribute__((constructor(101))) static void recorder_note_loading_pid(void)
{
    loading_pid = getpid();
}

int recorder_create(struct recorder **result, bool paused)
{
    struct recorder *recorder = map_unlocked(-1, sizeof(*recorder));
    if (!recorder)
        return -ENOMEM;

    recorder->memfd.fd = -1;
    int r = recorder_map_pool(recorder);
    if (r < 0) {
        descriptor_close(&recorder->memfd);
        recorder_destroy(recorder);
        return r;
    }
    ring_init(&recorder->shared, recorder->pool, POOL_SHARED_RING);
    recorder->pool->exit = getpid() == loading_pid ? POOL_RUNNING : POOL_FORKED;
    recorder->offer = offer_make();
    recorder->references = 1;
    recorder->paused = paused;
    *result = recorder;
    return 0;
}

void recorder_destroy(struct recorder *recorder)
{
    if (recorder->pool)
        munmap(recorder->pool, POOL_BYTES);
    munmap(recorder, sizeof(*recorder));
}

void recorder_hold(struct recorder *recorder)
{
    recorder->references++;
}

void recorder_release(struct recorder *recorder)
{
    if (recorder && --recorder->references == 0)
        recorder_destroy(recorder);
}

void recorder_offer(struct recorder *recorder)
{
    /* A new pool's `quiet_since` is 0, which leaves every event out until this point. */
    LOCKED(&recorder->request_lock);
    if (!atomic_exchange(&recorder->offered, true))
        recorder->pool->quiet_since = POOL_NEVER_QUIET;
}

static int recorder_queue_request(struct recorder *recorder, bool recording)
{
    struct pool *pool = recorder->pool;
    uint64_t written = pool->requests_written;
    if (pool->state == POOL_STOPPED)
        return -ESHUTDOWN;
    if (pool->locked)
        return -EPERM;
    if (written - pool->requests_released >= POOL_REQUESTS)
        return -ENOBUFS;

    pool->requests_begun = written + 1;
    uint64_t tick = pool_tick(recorder->offer.cycles);
    pool->requests[written % POOL_REQUESTS] = pool_request(tick, recording);
    pool->requests_written = written + 1;
    return pool->requests_applied == written;
}

int recorder_request(struct recorder *recorder, bool recording)
{
    LOCKED(&recorder->request_lock);
    int r = recorder->offered ? recorder_queue_request(recorder, recording) : 0;
    if (r >= 0)
        recorder->paused = !recording;
    return r;
}

bool recorder_is_recording(const struct recorder *recorder)
{
    const struct pool *pool = recorder->pool;
    if (!recorder->attached)
        return false;

    uint64_t applied = pool->requests_applied;
    uint32_t state = pool->state;
    if (applied != pool->requests_written && state != POOL_STOPPED && !pool->locked)
        return !recorder->paused;
    return state == POOL_RECORDING;
}

void recorder_count_drop(struct recorder *recorder, enum drop_cause cause)
{
    pool_extension(recorder->pool)->drops[cause]++;
}

void recorder_drop(struct recorder *recorder, enum drop_cause cause, uint64_t start)
{
    if (!pool_is_quiet(recorder->pool, start))
        recorder_count_drop(recorder, cause);
}

static int recorder_find_device(const struct recorder *recorder, const struct pool_device *device)
{
    for (uint32_t i = 0, count = recorder->devices; i < count; i++)
        if (memcmp(&recorder->pool->devices[i], device, sizeof(*device)) == 0)
            return (int)i;
    return -1;
}

int recorder_place_device(struct recorder *recorder, const struct pool_device *device)
{
    int number = recorder_find_device(recorder, device);
    if (number >= 0)
        return number;

    GUARD(guard);
    if (!guard.entered)
        return -1;
    LOCKED(&recorder->device_lock);
    number = recorder_find_device(recorder, device);
    if (number < 0 && recorder->devices < POOL_DEVICES_MAX) {
        number = (int)recorder->devices;
        recorder->pool->devices[number] = *device;
        atomic_store(&recorder->pool->devices_written, number + 1);
        atomic_store(&recorder->devices, number + 1);
    }
    return number;
}

int recorder_borrow_ring(struct recorder *recorder)
{
    int ring = BITMAP_TAKE(&recorder->rings_taken, 1);
    pool_raise(&recorder->pool->rings_used, ring + 1);
    return ring;
}

void recorder_return_ring(struct recorder *recorder, unsigned ring)
{
    BITMAP_RETURN(&recorder->rings_taken, ring, 1);
}
