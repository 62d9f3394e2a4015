/* SYCL's runtime. No compiler for it is at hand, so the kernels come from a Level Zero module. */
#include <level_zero/ze_api.h>

#include <dlfcn.h>
#include <sycl/ext/oneapi/backend/level_zero.hpp>
#include <sycl/sycl.hpp>

constexpr auto backend = sycl::backend::ext_oneapi_level_zero;

/* The program must import nothing of the loader's, as SYCL programs do not. */
#define LOADER(function)                                                                           \
    reinterpret_cast<decltype(function) *>(dlsym(dlopen("libze_loader.so.1", RTLD_LAZY), #function))

static sycl::kernel kernel_create(const sycl::context &context, const char *name)
{
    ze_module_handle_t module;
    ze_kernel_handle_t kernel;
    ze_kernel_desc_t description = {ZE_STRUCTURE_TYPE_KERNEL_DESC, nullptr, 0, name};
    LOADER(zeModuleCreate)(nullptr, nullptr, nullptr, &module, nullptr);
    LOADER(zeKernelCreate)(module, &description, &kernel);
    auto bundle =
        sycl::make_kernel_bundle<backend, sycl::bundle_state::executable>({module}, context);
    return sycl::make_kernel<backend>({bundle, kernel}, context);
}

int main()
{
    sycl::queue queue{sycl::gpu_selector_v, sycl::property::queue::in_order{}};
    sycl::kernel kernel = kernel_create(queue.get_context(), "_ZTSN2at6native3xpu10AddFunctorIfEE");
    queue.memcpy(sycl::malloc_device(1, queue), "x", 1);
    for (int i = 0; i < 3; i++)
        queue.submit([&](sycl::handler &handler) {
            handler.parallel_for(sycl::nd_range<1>{1024, 256}, kernel);
        });
    queue.wait();
}
