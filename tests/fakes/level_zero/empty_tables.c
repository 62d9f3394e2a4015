/* Older loaders refuse a driver that lacks any of these, though their tables may stay empty. */

#define EMPTY(name)                                                                                \
    __attribute__((visibility("default"))) int name##ProcAddrTable(int version, void *table);      \
    int name##ProcAddrTable(int version, void *table)                                              \
    {                                                                                              \
        (void)version, (void)table;                                                                \
        return 0;                                                                                  \
    }

EMPTY(zeGetCommandQueue)
EMPTY(zeGetCommandList)
EMPTY(zeGetImage)
EMPTY(zeGetFence)
EMPTY(zeGetEventPool)
EMPTY(zeGetEvent)
EMPTY(zeGetModule)
EMPTY(zeGetModuleBuildLog)
EMPTY(zeGetKernel)
EMPTY(zeGetSampler)
EMPTY(zeGetPhysicalMem)
EMPTY(zeGetMem)
EMPTY(zeGetVirtualMem)

EMPTY(zetGetDevice)
EMPTY(zetGetCommandList)
EMPTY(zetGetModule)
EMPTY(zetGetKernel)
EMPTY(zetGetMetricQueryPool)
EMPTY(zetGetMetricQuery)
EMPTY(zetGetTracerExp)
EMPTY(zetGetDebug)

EMPTY(zesGetScheduler)
EMPTY(zesGetPerformanceFactor)
EMPTY(zesGetStandby)
EMPTY(zesGetFirmware)
EMPTY(zesGetPsu)
EMPTY(zesGetFan)
EMPTY(zesGetLed)
EMPTY(zesGetDiagnostics)
EMPTY(zesGetOverclock)
