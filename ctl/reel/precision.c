#include "ctl/reel/precision.h"

#include "ctl/stats/patterns.h"
#include "proto/base/text.h"
#include "proto/counters.h"

/* Of the kernels in one sample, only the latest so many count. */
#define KERNELS_WEIGHED_MAX 256

/* How many operations the matrix units do in a cycle, against 16 bits; the first match counts.
 * cuBLAS's nvjet kernels give their types as letters: q and r have 8 bits, and h and t have 16.
 * CUTLASS writes s1688gemm for TF32, and adds the type for any other. */
static const struct {
    const char *patterns;
    double speed;
    const char *roof;
} types[] = {
    {"*gemm*tf32*, *tf32*gemm*, nvjet*_tf32_*, *_tensorop_s1688gemm_[0-9]*, "
     "*_tensorop_s1688[fdw]*_tf32*, *gemm*tfloat32_t*",
     0.5, "TF32 matrix"},
    {"nvjet_[qr][qr]*, nvjet_sm90_[qr][qr]*, *gemm_e[45]m[32]*, *gemm_i8i8*, *_i16832gemm*, "
     "*deep_gemm::*fp8_gemm*, *F32E4M3E4M3*, *S32S8S8*",
     2, "8-bit matrix"},
    {"*_d884gemm*, *_z884gemm*, *xmma_gemm_*f64*tensor*", 1.0 / 16, "FP64 matrix"},
    {"nvjet_[ht]*, nvjet_sm90_[ht]*, *gemm_bf16*, *gemm_f16*, *16816gemm*, *flash_[fb]*, "
     "*FlashAttn*, *fmha_cutlass?_*f16*",
     1, ROOF_OF_16_BITS},
};

/* On Hopper, the matrix instructions of earlier GPUs do only this share of the work in each active
 * cycle, as measured by tests/gpu/test_roofline.py. The first match counts. */
static const char hopper[] = "*H100*, *H200*, *H800*";
static const struct {
    const char *patterns;
    double share;
} older_instructions[] = {
    {"*884gemm*, *gemm_*f64*", 1},
    {"*cutlass_75_tensorop*, *fmha_cutlass?_*f16*", 0.5}, /* 16 bits, in steps of 16×8×8 */
    {"*cutlass_80_*, sm8[069]_xmma*, ampere_*, *flash_fwd_kernel<*, "
     "*flash_fwd_splitkv_kernel<*, *flash_bwd_dq_dk_dv*",
     2.0 / 3},
};

struct matrix_speed kernel_matrix_speed(const char *name, const struct reel_gpu *gpu)
{
    size_t type = 0;
    while (type < COUNT_OF(types) && !patterns_match(types[type].patterns, name))
        type++;
    if (type == COUNT_OF(types) || vendor_counts_flops(gpu->vendor))
        return (struct matrix_speed){0};

    struct matrix_speed speed = {types[type].speed, types[type].speed, types[type].roof};
    for (size_t i = 0; i < COUNT_OF(older_instructions); i++) {
        if (patterns_match(hopper, gpu->name ?: "") &&
            patterns_match(older_instructions[i].patterns, name)) {
            speed.reached *= older_instructions[i].share;
            break;
        }
    }
    return speed;
}

static int precision_compare(const void *left, const void *right)
{
    const struct precision *a = left, *b = right;
    return ORDER(a->gpu, b->gpu) ?: ORDER(a->start, b->start);
}

void precisions_find(struct run *run)
{
    struct traced_work *work = &run->work;
    if (texts_find(&run->metrics, counter_catalogue[COUNTER_MATRIX_FLOPS].name) < 0)
        return;

    /* A name is read again only when it runs on another model of GPU. */
    AUTO_FREE struct {
        const struct reel_gpu *gpu;
        double speed;
    } *names = calloc(run->names.all.count + 1, sizeof(*names));
    ARRAY_FOREACH(kernel, &work->kernels) {
        int number = work->devices.items[kernel->device].gpu;
        if (number == NOT_SAMPLED)
            continue;
        const struct reel_gpu *gpu = &run->gpus.items[number];
        __auto_type name = &names[kernel->name];
        if (!name->gpu || (name->gpu != gpu && !text_equal(name->gpu->name, gpu->name)))
            name->speed = kernel_matrix_speed(texts_get(&run->names, kernel->name), gpu).reached;
        name->gpu = gpu;
        if (name->speed > 0)
            ARRAY_PUSH(&work->precisions,
                       (struct precision){number, kernel->start, kernel->end, name->speed});
    }
    ARRAY_SORT(&work->precisions, precision_compare);
}

/* The mean speed of the kernels in a sample's window. Without any, that of the nearest earlier one
 * stands for kernels whose names do not tell, and for time that was not traced. */
static double window_speed(const struct traced_work *work, int gpu, int64_t start, int64_t end)
{
    const struct precision *all = work->precisions.items, bound = {gpu, end, end, 0};
    size_t after =
        ARRAY_BISECT(precision, &work->precisions, precision_compare(precision, &bound) < 0);
    if (after == 0 || all[after - 1].gpu != gpu)
        return after < work->precisions.count && all[after].gpu == gpu ? all[after].speed : 1;

    double time = 0, weighted = 0;
    for (size_t i = after;
         i-- > 0 && after - i <= KERNELS_WEIGHED_MAX && all[i].gpu == gpu && all[i].end > start;) {
        double length = (double)(MIN(all[i].end, end) - MAX(all[i].start, start));
        time += length;
        weighted += length * all[i].speed;
    }
    return time > 0 ? weighted / time : all[after - 1].speed;
}

void precisions_apply(const struct run *run, struct readings *readings,
                      double corrected[static READINGS_MAX])
{
    const struct reel_series *series = readings->series;
    if (run->work.precisions.count == 0 ||
        !text_equal(texts_get(&run->metrics, series->channel->metric),
                    counter_catalogue[COUNTER_MATRIX_FLOPS].name))
        return;

    int64_t reach = MIN(series->spacing, NS_PER_S) / 2;
    for (size_t i = 0; i < readings->count; i++)
        corrected[i] = readings->values[i] * window_speed(&run->work, series->channel->gpu,
                                                          readings->times[i] - reach,
                                                          readings->times[i] + reach);
    readings->values = corrected;
}
