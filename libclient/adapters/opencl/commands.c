/* Times kernels and copies by their events. An event lives until its callbacks have run, so none is
 * retained, and one that the application did not ask for is released at once. */
#include <pthread.h>

#include "libclient/adapters/forks.h"
#include "libclient/adapters/opencl/layer.h"
#include "libclient/adapters/opencl/words.h"
#include "proto/base/array.h"
#include "proto/base/lock.h"
#include "proto/base/map.h"

struct opencl_device {
    struct pool_device description;
    _Atomic int64_t offset; /* our clock minus the device's; 0 until it is known */
};

/* From cl_nv_device_attribute_query. Khronos's headers lack them. */
enum {
    CL_DEVICE_PCI_BUS_ID_NV = 0x4008,
    CL_DEVICE_PCI_SLOT_ID_NV = 0x4009,
    CL_DEVICE_PCI_DOMAIN_ID_NV = 0x400a,
};

static struct map devices;
static pthread_mutex_t devices_lock = PTHREAD_MUTEX_INITIALIZER;
ZEROED_AT_FORK(devices);
ZEROED_AT_FORK(devices_lock);

#define ASK(id, name, answer) (next.clGetDeviceInfo(id, name, sizeof(answer), &(answer), NULL) == 0)

static void device_find_address(cl_device_id id, struct pool_device *device)
{
    cl_device_pci_bus_info_khr pci = {0};
    cl_device_topology_amd amd = {0};
    if (ASK(id, CL_DEVICE_PCI_BUS_INFO_KHR, pci))
        pci_address_format(device->pci, pci.pci_domain, pci.pci_bus, pci.pci_device,
                           pci.pci_function);
    else if (ASK(id, CL_DEVICE_PCI_DOMAIN_ID_NV, pci.pci_domain) &&
             ASK(id, CL_DEVICE_PCI_BUS_ID_NV, pci.pci_bus) &&
             ASK(id, CL_DEVICE_PCI_SLOT_ID_NV, pci.pci_device))
        pci_address_format(device->pci, pci.pci_domain, pci.pci_bus, pci.pci_device >> 3,
                           pci.pci_device);
    else if (ASK(id, CL_DEVICE_TOPOLOGY_AMD, amd) &&
             amd.raw.type == CL_DEVICE_TOPOLOGY_TYPE_PCIE_AMD)
        pci_address_format(device->pci, 0, (uint8_t)amd.pcie.bus, amd.pcie.device,
                           amd.pcie.function);
}

static struct opencl_device *devices_add(cl_device_id id)
{
    struct opencl_device *device = map_add_new(&devices, (uintptr_t)id, sizeof(*device));
    if (!device)
        return NULL;

    char name[1024];
    uint8_t uuid[16];
    if (ASK(id, CL_DEVICE_NAME, name))
        device_set_name(&device->description, name);
    if (ASK(id, CL_DEVICE_UUID_KHR, uuid))
        uuid_format(device->description.uuid, uuid);
    device_find_address(id, &device->description);
    return device;
}

/* The device of a queue, or NULL. It lasts as long as the process. */
static struct opencl_device *device_of_queue(cl_command_queue queue)
{
    cl_device_id id, parent;
    if (next.clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(id), &id, NULL) != CL_SUCCESS)
        return NULL;

    /* A sub-device's handle can be freed and used again; a root device's cannot. */
    while (ASK(id, CL_DEVICE_PARENT_DEVICE, parent) && parent && parent != id)
        id = parent;
    LOCKED(&devices_lock);
    return map_get(&devices, (uintptr_t)id) ?: devices_add(id);
}

/* Learns that the device's clock read `reading` between two of our times, and gives the offset.
 * Not every device can tell its time, but each stamps a command while it is being enqueued. Moving
 * the offset no more than each such stamp demands closes in on the truth, and follows drift. */
static int64_t device_calibrate(struct opencl_device *device, uint64_t reading, int64_t earliest,
                                int64_t latest)
{
    int64_t low = (int64_t)((uint64_t)earliest - reading);
    int64_t high = (int64_t)((uint64_t)latest - reading);
    int64_t known = device->offset;
    int64_t offset = known == 0 ? low : MIN(MAX(known, low), high);
    device->offset = offset;
    return offset;
}

/* A callback may come a little after the wait that ended the application's work. */
#define EXIT_TIMEOUT_MS 200

/* Each has its function, its number of arguments, a copy's name, and an assignment that notes its
 * bytes or its shape from those arguments. The second argument of all but copies is a kernel. */
#define COMMANDS(X)                                                                                \
    X(clEnqueueNDRangeKernel, 9, NULL, enqueue.shape = range_shape(a3, a5, a6))                    \
    X(clEnqueueTask, 5, NULL, enqueue.shape = range_shape(0, 0, 0))                                \
    X(clEnqueueReadBuffer, 9, COPY_TO_HOST, enqueue.bytes = (int64_t)a5)                           \
    X(clEnqueueReadBufferRect, 14, COPY_TO_HOST, enqueue.bytes = region_size(a6))                  \
    X(clEnqueueReadImage, 11, COPY_TO_HOST, enqueue.bytes = image_bytes(a2, a5))                   \
    X(clEnqueueWriteBuffer, 9, COPY_TO_DEVICE, enqueue.bytes = (int64_t)a5)                        \
    X(clEnqueueWriteBufferRect, 14, COPY_TO_DEVICE, enqueue.bytes = region_size(a6))               \
    X(clEnqueueWriteImage, 11, COPY_TO_DEVICE, enqueue.bytes = image_bytes(a2, a5))                \
    X(clEnqueueCopyBuffer, 9, COPY_ON_DEVICE, enqueue.bytes = (int64_t)a6)                         \
    X(clEnqueueCopyBufferRect, 13, COPY_ON_DEVICE, enqueue.bytes = region_size(a6))                \
    X(clEnqueueCopyBufferToImage, 9, COPY_ON_DEVICE, enqueue.bytes = image_bytes(a3, a6))          \
    X(clEnqueueCopyImage, 9, COPY_ON_DEVICE, enqueue.bytes = image_bytes(a2, a6))                  \
    X(clEnqueueCopyImageToBuffer, 9, COPY_ON_DEVICE, enqueue.bytes = image_bytes(a2, a5))          \
    X(clEnqueueSVMMemcpy, 8, COPY_OF_UNKNOWN_KIND, enqueue.bytes = (int64_t)a5)                    \
    X(clEnqueueFillBuffer, 9, COPY_FILL, enqueue.bytes = (int64_t)a6)                              \
    X(clEnqueueFillImage, 8, COPY_FILL, enqueue.bytes = image_bytes(a2, a5))                       \
    X(clEnqueueSVMMemFill, 8, COPY_FILL, enqueue.bytes = (int64_t)a5)

/* A command, during the application's call that enqueues it. */
struct enqueue {
    struct launch launch;
    int64_t began;
    cl_event *event; /* to pass on: the application's, `own`, or NULL */
    cl_event own;
    int64_t bytes; /* of a copy */
    struct kernel_shape shape;
};

/* A command, from the end of that call until its callback. */
struct opencl_command {
    struct launch launch;
    int64_t began, returned;
    struct opencl_device *device;
    uint32_t queue;
    const char *copy; /* its name, if it is one */
    struct transfer transfer;
    struct kernel_shape shape;
    char kernel[];
};

/* Also orders a command's making before its callback, for a race detector that cannot see into
 * the runtime. */
static _Atomic size_t commands_pending;
static pid_t commands_process;

static void commands_await(void)
{
    for (int i = 0; i < EXIT_TIMEOUT_MS && commands_pending > 0 && getpid() == commands_process;
         i++)
        nanosleep(&(struct timespec){.tv_nsec = NS_PER_MS}, NULL);
}

/* After the runtime has registered its own handlers, so that this one runs before them. */
static void commands_watch_exit(void)
{
    commands_process = getpid();
    atexit(commands_await);
}

static bool event_time(cl_event event, cl_profiling_info name, cl_ulong *time)
{
    return next.clGetEventProfilingInfo(event, name, sizeof(*time), time, NULL) == CL_SUCCESS;
}

static void command_record(struct opencl_command *command, cl_event event)
{
    cl_ulong queued, start, end;
    if (!event_time(event, CL_PROFILING_COMMAND_QUEUED, &queued) ||
        !event_time(event, CL_PROFILING_COMMAND_START, &start) ||
        !event_time(event, CL_PROFILING_COMMAND_END, &end)) {
        gpureel_tracing_drop(&command->launch);
        return;
    }

    uint64_t offset = device_calibrate(command->device, queued, command->began, command->returned);
    struct work work = {.name = command->copy ?: command->kernel,
                        .device = &command->device->description,
                        .queue = command->queue,
                        .start = (int64_t)(start + offset),
                        .end = (int64_t)(end + offset),
                        .copy = command->copy ? &command->transfer : NULL,
                        .shape = command->shape};
    tracer_record(&command->launch, &work);
}

static void command_complete(cl_event event, cl_int status, void *context)
{
    struct opencl_command *command = context;
    if (commands_pending > 0 && status == CL_COMPLETE)
        command_record(command, event);
    else
        gpureel_tracing_cancel(&command->launch);
    free(command);
    commands_pending--;
}

/* `kernel` means nothing for a `copy`. */
static struct opencl_command *command_new(cl_kernel kernel, const char *copy)
{
    size_t size = 0;
    if (!copy && next.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, 0, NULL, &size) != 0)
        size = 0;
    struct opencl_command *command = calloc(1, sizeof(*command) + size + 1);
    if (command && size > 0)
        next.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, size, command->kernel, NULL);
    if (command)
        command->copy = copy;
    return command;
}

/* Registers the command's callback. False if there will be none. */
static bool enqueue_watch(struct enqueue *enqueue, cl_command_queue queue, cl_kernel kernel,
                          const char *copy)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int64_t returned = clock_now();
    struct opencl_device *device = device_of_queue(queue);
    struct opencl_command *command = device ? command_new(kernel, copy) : NULL;
    if (!command)
        return false;

    pthread_once(&once, commands_watch_exit);
    gpureel_tracing_await(&enqueue->launch);
    command->launch = enqueue->launch;
    command->began = enqueue->began;
    command->returned = returned;
    command->device = device;
    command->queue = queue_number(queue);
    command->transfer = (struct transfer){enqueue->bytes, TRANSFER_UNKNOWN};
    command->shape = enqueue->shape;
    commands_pending++;
    if (next.clSetEventCallback(*enqueue->event, CL_COMPLETE, command_complete, command) == 0)
        return true;
    commands_pending--;
    free(command);
    return false;
}

static void enqueue_begin(struct enqueue *enqueue, cl_event *event)
{
    *enqueue = (struct enqueue){.event = event};
    if (!tracer_stamp(&enqueue->launch))
        return;
    enqueue->event = event ?: &enqueue->own;
    enqueue->began = clock_now();
}

static cl_int enqueue_end(struct enqueue *enqueue, cl_int code, cl_command_queue queue,
                          cl_kernel kernel, const char *copy)
{
    if (code == CL_SUCCESS && enqueue->began && !enqueue_watch(enqueue, queue, kernel, copy))
        gpureel_tracing_drop(&enqueue->launch);
    if (code == CL_SUCCESS && enqueue->own)
        next.clReleaseEvent(enqueue->own);
    return code;
}

/* These three take the arguments of a call that has succeeded. If that leaves the size of its
 * work-groups to the driver, nothing tells it. */
static struct kernel_shape range_shape(word dimensions, word global, word local)
{
    struct kernel_shape shape = {{1, 1, 1}, {1, 1, 1}};
    for (size_t i = 0; i < MIN((cl_uint)dimensions, COUNT_OF(shape.grid)); i++) {
        if (!global || !local)
            return (struct kernel_shape){0};
        shape.block[i] = (uint32_t)((const size_t *)local)[i];
        shape.grid[i] = blocks_for(((const size_t *)global)[i], shape.block[i]);
    }
    return shape;
}

static int64_t region_size(word region)
{
    const size_t *sides = (const size_t *)region;
    return (int64_t)(sides[0] * sides[1] * sides[2]);
}

static int64_t image_bytes(word image, word region)
{
    size_t element = 0;
    return next.clGetImageInfo((cl_mem)image, CL_IMAGE_ELEMENT_SIZE, sizeof(element), &element,
                               NULL) == CL_SUCCESS
               ? region_size(region) * (int64_t)element
               : TRANSFER_UNKNOWN;
}

#define DEFINE_COMMAND(function, count, name, note)                                                \
    static cl_int enqueue_##function(PARAMETERS(count, cl_event *))                                \
    {                                                                                              \
        struct enqueue enqueue;                                                                    \
        enqueue_begin(&enqueue, last);                                                             \
        cl_int code = FORWARD(cl_int, next.function, count, cl_event *, enqueue.event);            \
        if (code == CL_SUCCESS && enqueue.began)                                                   \
            (note);                                                                                \
        return enqueue_end(&enqueue, code, (cl_command_queue)a1, (cl_kernel)a2, name);             \
    }

COMMANDS(DEFINE_COMMAND)

/* A program may change PTI_ENABLE_COLLECTION and then only wait, so these two poll it. */
static cl_int queue_finish(cl_command_queue queue)
{
    gpureel_tracing_poll();
    return next.clFinish(queue);
}

static cl_int events_wait(cl_uint count, const cl_event *events)
{
    gpureel_tracing_poll();
    return next.clWaitForEvents(count, events);
}

void commands_install(cl_icd_dispatch *table)
{
    INSTALL(table, clFinish, queue_finish);
    INSTALL(table, clWaitForEvents, events_wait);
#define INSTALL_COMMAND(function, count, name, note)                                               \
    INSTALL_WORDS(table, function, enqueue_##function);
    COMMANDS(INSTALL_COMMAND)
}
