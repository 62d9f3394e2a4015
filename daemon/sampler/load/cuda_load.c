/* gpureel-load, the load that `gpureel calibrate` puts on an NVIDIA GPU. For each number of seconds
 * that it reads, it keeps the GPU busy for about that long, and prints the Unix times at which the
 * work began and ended. It needs only the driver, which compiles its kernel. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "daemon/sampler/library.h"
#include "proto/base/array.h"

#define CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT 16

#define BLOCK_THREADS 1024
#define FIRST_ROUNDS 20000

/* A display's watchdog ends a kernel that takes much longer. */
#define BURST_MAX_S 1.5

/* Power depends on how many bits change, and x * x - 1.9 never settles. */
#define STEP                                                                                       \
    "fma.rn.f32 a, a, a, 0fBFF33333; fma.rn.f32 b, b, b, 0fBFF33333;\n"                            \
    "fma.rn.f32 c, c, c, 0fBFF33333; fma.rn.f32 d, d, d, 0fBFF33333;\n"

/* The four values stay between -2 and 2, so the trap only keeps the compiler from dropping them. */
static const char kernel_ptx[] =
    ".version 6.0\n.target sm_50\n.address_size 64\n"
    ".visible .entry spin(.param .u32 rounds) {\n"
    ".reg .f32 a, b, c, d; .reg .u32 left; .reg .pred p;\n"
    "mov.u32 left, %tid.x; cvt.rn.f32.u32 a, left; mul.f32 a, a, 0f3A000000;\n"
    "add.f32 b, a, 0f3E99999A; add.f32 c, a, 0f3F000000; add.f32 d, a, 0f3F333333;\n"
    "ld.param.u32 left, [rounds];\n"
    "again:\n" STEP STEP STEP STEP STEP STEP STEP STEP
    "sub.u32 left, left, 1; setp.ne.u32 p, left, 0; @p bra again;\n"
    "add.f32 a, a, b; add.f32 c, c, d; add.f32 a, a, c;\n"
    "setp.gt.f32 p, a, 0f42C80000; @p trap;\n"
    "ret;\n}\n";

static struct cuda {
    int (*init)(unsigned flags);
    int (*error_text)(int status, const char **text);
    int (*device)(int *device, int ordinal);
    int (*attribute)(int *value, int attribute, int device);
    int (*retain_context)(void **context, int device);
    int (*set_context)(void *context);
    int (*load_module)(void **module, const void *image);
    int (*function)(void **function, void *module, const char *name);
    int (*launch)(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                  unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                  void *stream, void **parameters, void **extra);
    int (*synchronize)(void);
} cuda;

static const struct symbol symbols[] = {
    SYMBOL_REQUIRED(cuda, init, "cuInit"),
    SYMBOL_REQUIRED(cuda, error_text, "cuGetErrorString"),
    SYMBOL_REQUIRED(cuda, device, "cuDeviceGet"),
    SYMBOL_REQUIRED(cuda, attribute, "cuDeviceGetAttribute"),
    SYMBOL_REQUIRED(cuda, retain_context, "cuDevicePrimaryCtxRetain"),
    SYMBOL_REQUIRED(cuda, set_context, "cuCtxSetCurrent"),
    SYMBOL_REQUIRED(cuda, load_module, "cuModuleLoadData"),
    SYMBOL_REQUIRED(cuda, function, "cuModuleGetFunction"),
    SYMBOL_REQUIRED(cuda, launch, "cuLaunchKernel"),
    SYMBOL_REQUIRED(cuda, synchronize, "cuCtxSynchronize"),
};

struct spin_kernel {
    void *function;
    unsigned blocks;
};

static void require(int status, const char *action)
{
    const char *text = NULL;
    if (status == 0)
        return;
    cuda.error_text(status, &text);
    fprintf(stderr, "gpureel-load: CUDA cannot %s: %s (%d)\n", action, text ?: "an error", status);
    exit(EXIT_FAILURE);
}

static struct spin_kernel kernel_load(void)
{
    int device = 0, multiprocessors = 0;
    void *context = NULL, *module = NULL, *function = NULL;
    require(cuda.init(0) ?: cuda.device(&device, 0), "find the GPU");
    require(cuda.attribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device),
            "describe the GPU");
    require(cuda.retain_context(&context, device) ?: cuda.set_context(context), "open the GPU");
    require(cuda.load_module(&module, kernel_ptx) ?: cuda.function(&function, module, "spin"),
            "compile the load");

    /* Half of the GPU stays under the power limit, where the clock is steady. */
    return (struct spin_kernel){function, (unsigned)(multiprocessors + 1) / 2};
}

static double unix_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Gives the seconds that it took. */
static double kernel_run(const struct spin_kernel *kernel, unsigned rounds, double *start)
{
    *start = unix_seconds();
    require(cuda.launch(kernel->function, kernel->blocks, 1, 1, BLOCK_THREADS, 1, 1, 0, NULL,
                        (void *[]){&rounds}, NULL)
                ?: cuda.synchronize(),
            "run the load");
    return unix_seconds() - *start;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("gpureel-load is started by: gpureel calibrate\n", stderr);
        return 2;
    }
    struct library library = {(const char *const[]){"libcuda.so.1", NULL}, symbols,
                              COUNT_OF(symbols)};
    struct buffer why = {0};
    if (setenv("CUDA_VISIBLE_DEVICES", argv[1], 1) < 0 || library_load(&library, &cuda, &why) < 0) {
        fprintf(stderr, "gpureel-load: %s\n", buffer_text(&why));
        buffer_deinit(&why);
        return EXIT_FAILURE;
    }
    buffer_deinit(&why);

    struct spin_kernel kernel = kernel_load();
    double start;
    kernel_run(&kernel, FIRST_ROUNDS, &start);
    double rounds_per_s = FIRST_ROUNDS / kernel_run(&kernel, FIRST_ROUNDS, &start);
    for (char line[64]; fgets(line, sizeof(line), stdin);) {
        double wanted_s = MIN(MAX(strtod(line, NULL), 0), BURST_MAX_S);
        double took_s = kernel_run(&kernel, 1 + (unsigned)(wanted_s * rounds_per_s), &start);
        printf("%.6f %.6f\n", start, start + took_s);
        fflush(stdout);
    }
    return EXIT_SUCCESS;
}
