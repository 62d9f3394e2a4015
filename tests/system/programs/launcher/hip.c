#include <string.h>

#include "tests/fakes/rocprofiler/hip.h"
#include "tests/system/programs/launcher/runtime.h"

static int kernel_launch(const char *kernel)
{
    return hipLaunchKernel(kernel, (dim3){GRID}, (dim3){BLOCK}, NULL, 0, NULL);
}

void runtime_start(void)
{
    CHECK(hipInit(0));
}

void runtime_launch(const char *kernel)
{
    CHECK(kernel_launch(kernel));
}

void runtime_copy(void)
{
    CHECK(hipMemcpyAsync(NULL, "bytes", 6, hipMemcpyHostToDevice, NULL));
}

void runtime_fail(void)
{
    CHECK(kernel_launch(NULL) != hipErrorInvalidDeviceFunction);
}

/* This GPU does nothing until it is waited for. */
void runtime_hold(void)
{
}

void runtime_finish(void)
{
    CHECK(hipDeviceSynchronize());
}

bool runtime_extra(const char *word)
{
    if (strcmp(word, "roctx") != 0)
        return false;
    roctxProfilerResume(0);
    uint64_t first = roctxRangeStartA("first"), second = roctxRangeStartA("second");
    roctxRangeStop(first);
    roctxRangePushA("pushed");
    runtime_launch("trial");
    roctxRangePop();
    roctxRangeStop(second);
    roctxMarkA("done");
    roctxProfilerPause(0);
    return true;
}
