#include "libclient/adapters/cuda/activity.h"

#include "libclient/adapters/cuda/collecting.h"
#include "libclient/adapters/cuda/cupti.h"
#include "libclient/adapters/forks.h"
#include "libclient/adapters/kernels/tracer.h"
#include "libclient/listener.h"
#include "proto/base/array.h"
#include "proto/base/cleanup.h"
#include "proto/base/lock.h"

/* CUPTI keeps a buffer while any record in it is unfinished, so a busy program's records come a
 * buffer at a time. This is some 2,000 kernels. */
#define BUFFER_SIZE (512 << 10)
#define FLUSH_PERIOD_NS (250 * NS_PER_MS)

struct launches cuda_launches;
PART_ZEROED_AT_FORK(cuda_launches, cuda_launches.lock);

/* By ordinal; written before the first launch is noted. */
static struct pool_device devices[POOL_DEVICES_MAX];

static struct {
    pthread_mutex_t lock; /* held during a flush */
    bool over;
    pid_t process;
} flusher = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Early, since a driver that is shutting down would not answer. */
static void devices_describe(void)
{
    int handle;
    for (int i = 0; i < POOL_DEVICES_MAX && cupti.cuDeviceGet(&handle, i) == CU_SUCCESS; i++)
        devices[i] = device_of_cuda(handle, cupti.cuDeviceGetName, cupti.cuDeviceGetUuid,
                                    cupti.cuDeviceGetPCIBusId);
}

static const char *copy_name(const struct cu_activity *activity)
{
    static const char *const names[] = {
        [CU_ACTIVITY_MEMCPY_KIND_HTOD] = COPY_TO_DEVICE,
        [CU_ACTIVITY_MEMCPY_KIND_HTOA] = COPY_TO_DEVICE,
        [CU_ACTIVITY_MEMCPY_KIND_DTOH] = COPY_TO_HOST,
        [CU_ACTIVITY_MEMCPY_KIND_ATOH] = COPY_TO_HOST,
        [CU_ACTIVITY_MEMCPY_KIND_ATOA] = COPY_ON_DEVICE,
        [CU_ACTIVITY_MEMCPY_KIND_ATOD] = COPY_ON_DEVICE,
        [CU_ACTIVITY_MEMCPY_KIND_DTOA] = COPY_ON_DEVICE,
        [CU_ACTIVITY_MEMCPY_KIND_DTOD] = COPY_ON_DEVICE,
        [CU_ACTIVITY_MEMCPY_KIND_PTOP] = COPY_BETWEEN_DEVICES,
    };
    if (activity->kind == CU_ACTIVITY_KIND_MEMSET)
        return COPY_FILL;
    const char *name = activity->copy_kind < COUNT_OF(names) ? names[activity->copy_kind] : NULL;
    return name ?: COPY_OF_UNKNOWN_KIND;
}

static bool copy_touches(const struct cu_activity *activity, uint8_t memory_kind)
{
    return activity->kind != CU_ACTIVITY_KIND_MEMSET &&
           (activity->src_kind == memory_kind || activity->dst_kind == memory_kind);
}

static struct transfer copy_transfer(const struct cu_activity *activity)
{
    struct transfer transfer = {(int64_t)activity->bytes, TRANSFER_UNKNOWN};
    if (copy_touches(activity, CU_ACTIVITY_MEMORY_KIND_PAGEABLE))
        transfer.pinned = false;
    else if (copy_touches(activity, CU_ACTIVITY_MEMORY_KIND_PINNED))
        transfer.pinned = true;
    return transfer;
}

static void activity_record(const struct cu_activity *activity, uint32_t correlation,
                            uint32_t device, uint32_t stream, const char *symbol)
{
    struct launch launch;
    if (!launches_take(&cuda_launches, correlation, &launch)) {
        /* Nothing tells when it was launched, or by whom. */
        if (tracer_stamp(&launch))
            gpureel_tracing_drop(&launch);
        return;
    }
    if (!launch.pool)
        return;

    bool is_copy = activity->kind != CU_ACTIVITY_KIND_CONCURRENT_KERNEL;
    struct transfer transfer = copy_transfer(activity);
    struct work work = {.name = is_copy ? copy_name(activity) : symbol_name(symbol),
                        .device = &devices[MIN(device, POOL_DEVICES_MAX - 1)],
                        .queue = stream,
                        .start = (int64_t)activity->start,
                        .end = (int64_t)activity->end,
                        .copy = is_copy ? &transfer : NULL};
    const struct cu_kernel *kernel = (const void *)activity;
    if (!is_copy)
        work.shape = (struct kernel_shape){{kernel->grid_x, kernel->grid_y, kernel->grid_z},
                                           {kernel->block_x, kernel->block_y, kernel->block_z}};
    tracer_record(&launch, &work);
}

static void activity_take(const struct cu_activity *activity)
{
    const struct cu_kernel *kernel = (const void *)activity;
    const struct cu_copy *copy = (const void *)activity;
    const struct cu_peer_copy *peer = (const void *)activity;
    if (activity->kind == CU_ACTIVITY_KIND_CONCURRENT_KERNEL)
        activity_record(activity, kernel->correlation, kernel->device, kernel->stream,
                        kernel->name);
    else if (activity->kind == CU_ACTIVITY_KIND_MEMCPY || activity->kind == CU_ACTIVITY_KIND_MEMSET)
        activity_record(activity, copy->correlation, copy->device, copy->stream, NULL);
    else if (activity->kind == CU_ACTIVITY_KIND_MEMCPY2)
        activity_record(activity, peer->correlation, peer->device, peer->stream, NULL);
}

/* The buffers that are ours. An application that profiles itself may have left CUPTI its own. */
static struct {
    pthread_mutex_t lock;
    ARRAY_OF(uint8_t *) lent;
} buffers = {.lock = PTHREAD_MUTEX_INITIALIZER};
ZEROED_AT_FORK(buffers);

static void buffer_lend(uint8_t **buffer, size_t *size, size_t *records_max)
{
    *buffer = malloc(BUFFER_SIZE);
    LOCKED(&buffers.lock);
    if (*buffer && ARRAY_PUSH(&buffers.lent, *buffer) < 0)
        free(TAKE(*buffer));
    *size = *buffer ? BUFFER_SIZE : 0;
    *records_max = 0;
}

static void buffer_release(const uint8_t *buffer)
{
    LOCKED(&buffers.lock);
    for (size_t i = buffers.lent.count; i-- > 0;)
        if (buffers.lent.items[i] == buffer) {
            free(buffers.lent.items[i]);
            ARRAY_REMOVE(&buffers.lent, i, 1);
            break;
        }
}

static void buffer_read(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    (void)context, (void)stream, (void)size;
    for (struct cu_activity *activity = NULL;
         used > 0 && cupti.cuptiActivityGetNextRecord(buffer, used, &activity) == CU_SUCCESS;)
        activity_take(activity);
    buffer_release(buffer);
}

static uint64_t activity_now(void)
{
    return (uint64_t)clock_now();
}

int activity_start(void)
{
    return cupti.cuptiActivityRegisterTimestampCallback(activity_now)
               ?: cupti.cuptiActivityRegisterCallbacks(buffer_lend, buffer_read) ?: collecting_start();
}

static void *flusher_run(void *unused)
{
    pthread_setname_np(pthread_self(), "gpureel-cuda");
    for (bool over = false; !over;) {
        nanosleep(&(struct timespec){.tv_nsec = FLUSH_PERIOD_NS}, NULL);
        pthread_mutex_lock(&flusher.lock);
        if (!(over = flusher.over)) {
            cupti.cuptiActivityFlushAll(0);
            collecting_review();
        }
        pthread_mutex_unlock(&flusher.lock);
    }
    return unused;
}

/* The last flush does not wait for the GPU, which may never finish. A forked child has no CUDA to
 * ask. */
static void flusher_finish(void)
{
    if (getpid() != flusher.process)
        return;
    LOCKED(&flusher.lock);
    flusher.over = true;
    cupti.cuptiActivityFlushAll(CU_ACTIVITY_FLAG_FLUSH_FORCED);
}

/* The Python package calls this as a session ends. */
EXPORT void gpureel_cuda_flush(void);
void gpureel_cuda_flush(void)
{
    if (getpid() != flusher.process)
        return;
    LOCKED(&flusher.lock);
    if (!flusher.over)
        cupti.cuptiActivityFlushAll(0);
}

static void flusher_start(void)
{
    devices_describe();
    flusher.process = getpid();
    atexit(flusher_finish);

    pthread_t thread;
    if (background_thread_start(&thread, flusher_run))
        pthread_detach(thread);
}

void activity_keep_flushing(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, flusher_start);
}
