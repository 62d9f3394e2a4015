/* Modules and kernels. A module has a kernel of any name, and no kernel has arguments. */
#include "tests/fakes/level_zero/compute/compute.h"

static ze_result_t module_create(UNUSED ze_context_handle_t context,
                                 UNUSED ze_device_handle_t device,
                                 UNUSED const ze_module_desc_t *description,
                                 ze_module_handle_t *module, ze_module_build_log_handle_t *log)
{
    *module = malloc(1);
    if (log)
        *log = (void *)*module;
    return ZE_RESULT_SUCCESS;
}

TABLE(Module, module)
{
    pDdiTable->pfnCreate = module_create;
    pDdiTable->pfnDestroy = SUCCEED;
    pDdiTable->pfnGetProperties = SUCCEED;
    return ZE_RESULT_SUCCESS;
}

TABLE(ModuleBuildLog, module_build_log)
{
    pDdiTable->pfnDestroy = SUCCEED;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t kernel_create(UNUSED ze_module_handle_t module,
                                 const ze_kernel_desc_t *description, ze_kernel_handle_t *kernel)
{
    NEW(*kernel)->name = strdup(description->pKernelName);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t kernel_name(ze_kernel_handle_t kernel, size_t *size, char *name)
{
    if (name)
        snprintf(name, *size, "%s", kernel->name);
    else
        *size = strlen(kernel->name) + 1;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t kernel_set_size(ze_kernel_handle_t kernel, uint32_t x, uint32_t y, uint32_t z)
{
    kernel->has_size = x > 0 && y > 0 && z > 0;
    return kernel->has_size ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

TABLE(Kernel, kernel)
{
    pDdiTable->pfnCreate = kernel_create;
    pDdiTable->pfnDestroy = SUCCEED;
    pDdiTable->pfnGetName = kernel_name;
    pDdiTable->pfnGetProperties = SUCCEED;
    pDdiTable->pfnSetGroupSize = kernel_set_size;
    pDdiTable->pfnSetIndirectAccess = SUCCEED;
    return ZE_RESULT_SUCCESS;
}

TABLE(KernelExp, kernel_exp)
{
    pDdiTable->pfnSetGlobalOffsetExp = SUCCEED;
    return ZE_RESULT_SUCCESS;
}
