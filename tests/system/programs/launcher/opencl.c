#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <string.h>

#include "tests/system/programs/launcher/runtime.h"

static const char *source = "kernel void warm(global uint *n) { if (!(get_global_id(0) | "
                            "get_global_id(1) | get_global_id(2))) n[0]++; }"
                            "kernel void trial(global uint *n) { n[1]++; }"
                            "kernel void slow(global uint *n) { for (int i = 0; i < 30000000; i++) "
                            "n[2] = n[2] * n[2] + i; }";

static const char *const names[] = {"warm", "trial", "slow"};
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_mem buffer;
static cl_kernel kernels[3];
static cl_event gate;
static const size_t one = 1;

void runtime_start(void)
{
    cl_platform_id platform;
    cl_int code;
    cl_uint zeros[4] = {0};
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof(zeros), zeros, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    CHECK(clBuildProgram(program, 1, &device, "", NULL, NULL));
    for (size_t i = 0; i < 3; i++) {
        kernels[i] = clCreateKernel(program, names[i], &code);
        CHECK(code ?: clSetKernelArg(kernels[i], 0, sizeof(buffer), &buffer));
    }
}

void runtime_launch(const char *kernel)
{
    const size_t grid[] = {GRID}, block[] = {BLOCK};
    const size_t items[] = {grid[0] * block[0], grid[1] * block[1], grid[2] * block[2]};
    if (strcmp(kernel, names[0]) == 0)
        CHECK(clEnqueueNDRangeKernel(queue, kernels[0], 3, NULL, items, block, 0, NULL, NULL));
    for (size_t i = 1; i < 3; i++)
        if (strcmp(kernel, names[i]) == 0)
            CHECK(clEnqueueNDRangeKernel(queue, kernels[i], 1, NULL, &one, &one, 0, NULL, NULL));
}

void runtime_copy(void)
{
    static const cl_uint number = 7;
    CHECK(
        clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 12, sizeof(number), &number, 0, NULL, NULL));
}

void runtime_fail(void)
{
    CHECK(clEnqueueNDRangeKernel(queue, kernels[0], 0, NULL, &one, &one, 0, NULL, NULL) !=
          CL_INVALID_WORK_DIMENSION);
}

void runtime_hold(void)
{
    gate = clCreateUserEvent(context, NULL);
    CHECK(clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL));
}

void runtime_finish(void)
{
    if (gate)
        CHECK(clSetUserEventStatus(gate, CL_COMPLETE) ?: clReleaseEvent(gate));
    gate = NULL;
    CHECK(clFinish(queue));
}

/* Prints all that a program can see of profiling on a queue. */
static void queue_show(cl_command_queue shown)
{
    cl_command_queue_properties properties;
    cl_queue_properties list[8] = {0};
    size_t size = 0;
    cl_event event;
    cl_ulong time;
    cl_uint counts[2];
    CHECK(clGetCommandQueueInfo(shown, CL_QUEUE_PROPERTIES, sizeof(properties), &properties, NULL));
    CHECK(clGetCommandQueueInfo(shown, CL_QUEUE_PROPERTIES_ARRAY, sizeof(list), list, &size));
    CHECK(clEnqueueNDRangeKernel(shown, kernels[1], 1, NULL, &one, &one, 0, NULL, &event));
    CHECK(clEnqueueReadBuffer(shown, buffer, CL_TRUE, 0, sizeof(counts), counts, 1, &event, NULL));
    printf("properties %d, list of %zu: %d %d, profiling %d, trials %u\n", (int)properties, size,
           (int)list[0], (int)list[1],
           clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof(time), &time, NULL),
           counts[1]);
    CHECK(clReleaseEvent(event) ?: clReleaseCommandQueue(shown));
}

bool runtime_extra(const char *word)
{
    static const cl_queue_properties lists[][3] = {
        {0},
        {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE},
        {CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE},
    };
    if (strcmp(word, "queues") != 0)
        return false;
    queue_show(clCreateCommandQueue(context, device, 0, NULL));
    queue_show(clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL));
    queue_show(clCreateCommandQueueWithProperties(context, device, NULL, NULL));
    for (size_t i = 0; i < 3; i++)
        queue_show(clCreateCommandQueueWithProperties(context, device, lists[i], NULL));

    cl_int code;
    CHECK(clCreateCommandQueue(NULL, device, 0, &code) != NULL);
    printf("refused with %d\n", code);
    return true;
}
