/* Turns profiling on in every queue, and hides that from an application that did not ask for it. */

#include "libclient/adapters/forks.h"
#include "libclient/adapters/opencl/layer.h"
#include "proto/base/array.h"
#include "proto/base/lock.h"
#include "proto/base/map.h"

#define PROPERTIES_MAX 32

/* What the application asked for. */
struct queue_request {
    bool overridden;
    size_t count; /* with the final 0; none if it gave no list */
    cl_queue_properties list[PROPERTIES_MAX];
};

/* By handle. An entry stays until a new queue has the same one, as events outlive their queues. */
static struct map requests;
static pthread_mutex_t requests_lock = PTHREAD_MUTEX_INITIALIZER;
ZEROED_AT_FORK(requests);
ZEROED_AT_FORK(requests_lock);

static cl_command_queue queue_note(cl_command_queue queue, const struct queue_request *request)
{
    LOCKED(&requests_lock);
    struct queue_request *known = map_get(&requests, (uintptr_t)queue);
    if (queue && !known)
        known = map_add_new(&requests, (uintptr_t)queue, sizeof(*known));
    if (known)
        *known = *request;
    return queue;
}

static bool queue_is_overridden(cl_command_queue queue, struct queue_request *request)
{
    LOCKED(&requests_lock);
    const struct queue_request *known = map_get(&requests, (uintptr_t)queue);
    bool overridden = known && known->overridden;
    if (overridden && request)
        *request = *known;
    return overridden;
}

/* After a refusal, these two ask again as the application did, for the answer that it would get. */
static cl_command_queue queue_create(cl_context context, cl_device_id device,
                                     cl_command_queue_properties properties, cl_int *code)
{
    cl_command_queue queue = NULL;
    if (!(properties & CL_QUEUE_PROFILING_ENABLE))
        queue = next.clCreateCommandQueue(context, device, properties | CL_QUEUE_PROFILING_ENABLE,
                                          code);
    struct queue_request request = {.overridden = queue != NULL};
    return queue_note(queue ?: next.clCreateCommandQueue(context, device, properties, code),
                      &request);
}

/* False if the list needs no change, or is too long for one. */
static bool properties_add_profiling(const cl_queue_properties *given,
                                     struct queue_request *request,
                                     cl_queue_properties changed[PROPERTIES_MAX])
{
    size_t end = 0, flags = SIZE_MAX;
    for (; given && given[end]; end += 2) {
        if (end + 5 > PROPERTIES_MAX)
            return false;
        flags = given[end] == CL_QUEUE_PROPERTIES ? end : flags;
    }
    if (given) {
        request->count = end + 1;
        memcpy(request->list, given, request->count * sizeof(*given));
    }
    memcpy(changed, request->list, sizeof(request->list));
    flags = MIN(flags, end);
    if (changed[flags + 1] & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE))
        return false;
    changed[flags] = CL_QUEUE_PROPERTIES;
    changed[flags + 1] |= CL_QUEUE_PROFILING_ENABLE;
    return true;
}

static cl_command_queue queue_create_with_properties(cl_context context, cl_device_id device,
                                                     const cl_queue_properties *given, cl_int *code)
{
    struct queue_request request = {0};
    cl_queue_properties changed[PROPERTIES_MAX];
    cl_command_queue queue = NULL;
    if (properties_add_profiling(given, &request, changed))
        queue = next.clCreateCommandQueueWithProperties(context, device, changed, code);
    request.overridden = queue != NULL;
    return queue_note(
        queue ?: next.clCreateCommandQueueWithProperties(context, device, given, code), &request);
}

static cl_int request_tell(const struct queue_request *request, size_t size, void *value,
                           size_t *size_needed)
{
    size_t bytes = request->count * sizeof(*request->list);
    if (value && size < bytes)
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, request->list, bytes);
    if (size_needed)
        *size_needed = bytes;
    return CL_SUCCESS;
}

static cl_int queue_get_info(cl_command_queue queue, cl_command_queue_info name, size_t size,
                             void *value, size_t *size_needed)
{
    struct queue_request request;
    if ((name != CL_QUEUE_PROPERTIES && name != CL_QUEUE_PROPERTIES_ARRAY) ||
        !queue_is_overridden(queue, &request))
        return next.clGetCommandQueueInfo(queue, name, size, value, size_needed);
    if (name == CL_QUEUE_PROPERTIES_ARRAY)
        return next.clGetCommandQueueInfo(queue, name, 0, NULL, &(size_t){0})
                   ?: request_tell(&request, size, value, size_needed);

    cl_int code = next.clGetCommandQueueInfo(queue, name, size, value, size_needed);
    if (code == CL_SUCCESS && value) {
        cl_command_queue_properties properties;
        memcpy(&properties, value, sizeof(properties));
        properties &= ~(cl_command_queue_properties)CL_QUEUE_PROFILING_ENABLE;
        memcpy(value, &properties, sizeof(properties));
    }
    return code;
}

static cl_int event_get_profiling_info(cl_event event, cl_profiling_info name, size_t size,
                                       void *value, size_t *size_needed)
{
    cl_command_queue queue = NULL;
    next.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof(queue), &queue, NULL);
    if (queue_is_overridden(queue, NULL))
        return CL_PROFILING_INFO_NOT_AVAILABLE;
    return next.clGetEventProfilingInfo(event, name, size, value, size_needed);
}

void queues_install(cl_icd_dispatch *table)
{
    INSTALL(table, clCreateCommandQueue, queue_create);
    INSTALL(table, clCreateCommandQueueWithProperties, queue_create_with_properties);
    INSTALL(table, clGetCommandQueueInfo, queue_get_info);
    INSTALL(table, clGetEventProfilingInfo, event_get_profiling_info);
}
