/* The calls that take time or change something, with their result codes. */
#include "libclient/adapters/level_zero/loader.h"
#include "proto/base/array.h"

/* clang-format off */
#define CALLS(X) \
    X(CommandListAppendBarrier) X(CommandListAppendEventReset) X(CommandListAppendGraphExt) \
    X(CommandListAppendImageCopy) X(EventCounterBasedCreate) \
    X(CommandListAppendImageCopyFromMemory) X(CommandListAppendImageCopyToMemory) \
    X(CommandListAppendLaunchCooperativeKernel) X(CommandListAppendLaunchKernel) \
    X(CommandListAppendLaunchKernelIndirect) X(CommandListAppendLaunchKernelWithArguments) \
    X(CommandListAppendLaunchKernelWithParameters) X(CommandListAppendMemAdvise) \
    X(CommandListAppendMemoryCopy) X(CommandListAppendMemoryCopyRegion) \
    X(CommandListAppendMemoryFill) X(CommandListAppendMemoryPrefetch) \
    X(CommandListAppendMemoryRangesBarrier) X(CommandListAppendSignalEvent) \
    X(CommandListAppendWaitOnEvents) X(CommandListAppendWriteGlobalTimestamp) X(CommandListClose) \
    X(CommandListCreate) X(CommandListCreateImmediate) X(CommandListDestroy) \
    X(CommandListHostSynchronize) X(CommandListImmediateAppendCommandListsExp) \
    X(CommandListReset) X(CommandQueueCreate) X(CommandQueueDestroy) \
    X(CommandQueueExecuteCommandLists) X(CommandQueueSynchronize) X(ContextCreate) \
    X(ContextCreateEx) X(ContextDestroy) X(ContextEvictMemory) X(ContextMakeMemoryResident) \
    X(DeviceGet) X(DeviceGetGlobalTimestamps) X(DeviceGetProperties) X(DeviceGetSubDevices) \
    X(DriverGet) X(EventCreate) X(EventDestroy) X(EventHostReset) X(EventHostSignal) \
    X(EventHostSynchronize) X(EventPoolCreate) X(EventPoolDestroy) X(EventQueryKernelTimestamp) \
    X(EventQueryStatus) X(FenceCreate) X(FenceDestroy) X(FenceHostSynchronize) \
    X(FenceQueryStatus) X(FenceReset) X(ImageCreate) X(ImageDestroy) X(KernelCreate) \
    X(KernelDestroy) X(KernelGetProperties) X(KernelSetArgumentValue) X(KernelSetGroupSize) \
    X(KernelSetIndirectAccess) X(KernelSuggestGroupSize) X(MemAllocDevice) X(MemAllocHost) \
    X(MemAllocShared) X(MemCloseIpcHandle) X(MemFree) X(MemGetAllocProperties) X(MemGetIpcHandle) \
    X(MemOpenIpcHandle) X(ModuleCreate) X(ModuleDestroy) X(ModuleDynamicLink) \
    X(PhysicalMemCreate) X(PhysicalMemDestroy) X(VirtualMemFree) X(VirtualMemMap) \
    X(VirtualMemReserve) X(VirtualMemUnmap)
/* clang-format on */

static void call_enter(HOOK_PARAMETERS(void))
{
    if (!call_is_own)
        tracer_call_enter();
}

#define DEFINE_EXIT(function)                                                                      \
    static void exit_##function(HOOK_PARAMETERS(void))                                             \
    {                                                                                              \
        if (!call_is_own)                                                                          \
            tracer_call_exit("ze" #function, result);                                              \
    }

CALLS(DEFINE_EXIT)

void calls_register(zel_tracer_handle_t tracer)
{
#define CALL_HOOK(function) {#function, HOOK(call_enter), HOOK(exit_##function)},
    static const struct hook hooks[] = {CALLS(CALL_HOOK)};
    loader_register(tracer, hooks, COUNT_OF(hooks));
}
