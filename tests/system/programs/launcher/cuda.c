#include <string.h>
#include <unistd.h>

#include "tests/fakes/cuda_tracing/cuda.h"
#include "tests/system/programs/launcher/runtime.h"

static void *graph;

static int kernel_launch(const char *kernel)
{
    return cudaLaunchKernel(kernel, (dim3){GRID}, (dim3){BLOCK}, NULL, 0, NULL);
}

void runtime_start(void)
{
    CHECK(cuInit(0));
}

void runtime_launch(const char *kernel)
{
    CHECK(kernel_launch(kernel));
}

void runtime_copy(void)
{
    CHECK(cuMemcpyHtoDAsync_v2(0, "bytes", 6, NULL));
}

void runtime_fail(void)
{
    CHECK(kernel_launch(NULL) != CUDA_ERROR_INVALID_HANDLE);
}

/* This GPU does nothing until it is waited for. */
void runtime_hold(void)
{
}

void runtime_finish(void)
{
    CHECK(cuCtxSynchronize());
}

static void copy_pinned(void)
{
    void *pinned;
    CHECK(cuMemAllocHost_v2(&pinned, 100));
    CHECK(cuMemcpyHtoDAsync_v2(0, pinned, 100, NULL));
}

static void graph_capture(void)
{
    CHECK(cuStreamBeginCapture_v2(NULL, 0));
    runtime_launch("trial");
    runtime_launch("trial");
    runtime_copy();
    CHECK(cuStreamEndCapture(NULL, &graph));
}

/* Leaves its kernels in flight. */
static void launch_while_collecting(void)
{
    for (; fake_cupti_is_collecting(); usleep(20000))
        runtime_launch("warm");
}

bool runtime_extra(const char *word)
{
    if (strcmp(word, "capture") == 0)
        graph_capture();
    else if (strcmp(word, "pinned") == 0)
        copy_pinned();
    else if (strcmp(word, "replay") == 0)
        CHECK(cuGraphLaunch(graph, NULL));
    else if (strcmp(word, "profiler-start") == 0)
        CHECK(cuProfilerStart());
    else if (strcmp(word, "profiler-stop") == 0)
        CHECK(cuProfilerStop());
    else if (strcmp(word, "until-off") == 0)
        launch_while_collecting();
    else if (strncmp(word, "_Z", 2) == 0)
        runtime_launch(word);
    else
        return false;
    return true;
}
