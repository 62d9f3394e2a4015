#include "ctl/figures/kernels/kernel_names.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/stats/patterns.h"
#include "proto/base/array.h"
#include "proto/base/cleanup.h"
#include "proto/base/text.h"

#define ANONYMOUS "(anonymous namespace)"

/* The lists below are for patterns_match. */

/* Functions that run whatever operation their template arguments name. */
static const char launchers[] =
    "*elementwise*kernel*, reduce_kernel, ReduceKernel, multi_tensor_apply_kernel, "
    "MultiTensorApplyKernelFunctor, kernel, Kernel2, device_kernel, kentry, cutlass_kernel";

/* Template arguments that say nothing of a launcher's operation. */
static const char uninformative[] =
    "void, bool, char, short, int, long, float, double, signed, unsigned, const, true, false, "
    "operator, lambda, type, array, tuple, complex, *half, half_t, *float16, *float16_t, "
    "float8*, enable_*, gpu_kernel*, *_wrapper_t, ReduceOp, [AB]UnaryFunctor, BinaryFunctor, "
    "*TensorListMetadata, "
    "TensorIterator*, TensorBase, CUDAGeneratorImpl, *OffsetCalculator, *WithCast, *WithoutCast";

/* The first category that matches a kernel's qualified name or its operation is the kernel's. */
static const struct {
    enum kernel_category category;
    const char *patterns;
} categories[] = {
    /* Compilers and launchers, whose names go on to list other work that they were fused with. */
    {KERNEL_ELEMENTWISE, "triton_poi_*, triton_for_*, *elementwise*, *multi_tensor_apply*, "
                         "*MultiTensorApply*, loop_*fusion*"},
    {KERNEL_REDUCTION, "triton_red_*, triton_per_*, triton_spl_*, *native::*reduce_kernel"},
    {KERNEL_ATTENTION, "triton_tem_*flex_*"},
    {KERNEL_MATRIX, "triton_tem_*mm_*, triton_tem_*mm, gemm_fusion*"},

    {KERNEL_COMMUNICATION,
     "*nccl*, rccl*, *::rccl*, msccl*, oneccl*, ccl::*, *nvshmem*, *rocshmem*, deep_ep::*, "
     "*allreduce*, *all_reduce*, *allgather*, *all_gather*, *reducescatter*, *reduce_scatter*, "
     "*alltoall*, *all_to_all*, *cross_device_reduce*, *userbuffers*"},
    {KERNEL_REDUCTION, "flashinfer::*norm*, flashinfer::sampling::*"},
    {KERNEL_ELEMENTWISE, "flashinfer::activation::*, *rotary*, *reshape_and_cache*"},
    {KERNEL_ATTENTION,
     "*attention*, *attn*, *fmha*, *sdpa*, flash_*, *flash::*, *::flash_*, *mha[_bf]*, *_mla_*, "
     "flashinfer::*KVCache*, *compute_dot_do_o*, *convert_dq_to_16bits*, bwd_kernel_d[kq]*"},
    {KERNEL_CONVOLUTION,
     "*conv, *conv[!e]*, *fprop*, *dgrad*, *wgrad*, *winograd*, *[_:]scudnn*, *[0-9]cudnn*, "
     "*im2col*, *im2d2col*, *col2im*, *vol2col*, *col2vol*, igemm_fwd*, igemm_bwd*, igemm_wrw*"},
    {KERNEL_MATRIX, "*gemm*, *gemv*, *matmul*, nvjet*, *Cijk_*, *splitKreduce*, *marlin*, "
                    "*machete*, *mul_mat*, *wvSplitK*, *fused_moe_kernel*, triton_tem_*, "
                    "triton_mm*, triton_bmm*"},
    {KERNEL_ELEMENTWISE, "*normal[!i]*, *normal"},
    {KERNEL_REDUCTION,
     "*reduc*, *softmax*, *norm*, *bn_fw*, *bn_bw*, *GammaBeta*, *moments*, *welford*, *pool*, "
     "*scan*, *cumsum*, *sort*, *topk*, *argmax*, *histogram*, *nll_loss*, *cross_entropy*, "
     "dot_kernel, *nrm2*, *asum*"},
    {KERNEL_ELEMENTWISE,
     "*pointwise*, *eltwise*, *_vectorized[0-9]_kernel, *vectorized_kernel, input_*fusion*, "
     "wrapped_*, *copy*, *fill, *fill[_:]*, *dropout*, *convert*, *transpose*, *reorder*, "
     "*nchwToNhwc*, *nhwcToNchw*, *gather*, *scatter*, *indexSelect*, *gelu*, *relu*, *silu*, "
     "*act_and_mul*, *axpy*, *adam*, *vectorAdd*, *vecAdd*, *vector_add*, *TensorOp*"},
};

/* cuBLAS and CUTLASS, rocBLAS's fallback, and oneDNN's reference and pre-XMX kernels. */
static const char on_plain_units[] =
    "sgemm*, *[!a-z]sgemm*, *_simt_*, *_ffma*, volta_hgemm*, turing_hgemm*, ampere_hgemm*, "
    "*gemm_batched_general_kernel, ref_matmul, ref_gemm, gen9_gemm*";

/* These use matrix units after all, are bound by memory, or run on GPUs without such units. */
static const char not_avoiding[] = "*tf32*, *tensorop*, *wmma*, *wgmma*, *mfma*, *gemv*, maxwell_*";

static size_t identifier_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_' || (text[length] & 0x80))
        length++;
    return length;
}

/* Writes the identifiers of a mangled name as "a::b<c::d,e,", which is enough to take it apart.
 * Names stay mangled in programs without a C++ runtime, and when they are too long for it. */
static void demangle_roughly(struct buffer *out, const char *at)
{
    const char *separator = "<";
    while (*at) {
        if (!isdigit((unsigned char)*at)) {
            /* The digits of a literal or of a back-reference are not a length. */
            bool numbered = strchr("ST", *at) || (*at == 'L' && islower((unsigned char)at[1]));
            at += numbered && *at == 'L' ? 2 : 1;
            at += numbered ? strspn(at, "0123456789") : 0;
            continue;
        }
        char *word;
        size_t stated = strtoul(at, &word, 10), length = strnlen(word, stated);
        at = word + length;
        bool is_scope = isdigit((unsigned char)*at);
        buffer_printf(out, "%.*s%s", (int)length, word, is_scope ? "::" : separator);
        separator = is_scope ? separator : ",";
    }
}

/* Copies the function's qualified name, and returns where its template arguments would begin. */
static const char *find_function(const char *at, struct buffer *qualified)
{
    const char *end = at;
    for (int depth = 0; *at && (depth > 0 || *at != '(' || text_after(at, ANONYMOUS));) {
        size_t length = text_after(at, ANONYMOUS) ? strlen(ANONYMOUS) : identifier_length(at);
        if (length > 0 && depth == 0) {
            /* What came before a space was the return type. */
            if (qualified->size > 0 && at[-1] == ' ')
                buffer_clear(qualified);
            buffer_printf(qualified, "%s%.*s", qualified->size > 0 ? "::" : "", (int)length, at);
            end = at + length;
        }
        depth += (*at == '<') - (*at == '>');
        at += length ?: 1;
    }
    return end;
}

/* Copies the first template argument that names an operation, without its namespace. */
static void find_operation(const char *at, char operation[static KERNEL_SHORT_NAME_SIZE])
{
    for (int depth = 0; *at == '<' || (*at && depth > 0);) {
        size_t length = text_after(at, ANONYMOUS) ? strlen(ANONYMOUS) : identifier_length(at);
        if (length > 0 && at[length] != ':' && !isdigit((unsigned char)*at)) {
            snprintf(operation, KERNEL_SHORT_NAME_SIZE, "%.*s",
                     (int)text_cut(at, length, KERNEL_SHORT_NAME_SIZE - 1), at);
            if (!patterns_match(uninformative, operation))
                return;
        }
        depth += (*at == '<') - (*at == '>');
        at += length ?: 1;
    }
    operation[0] = '\0';
}

struct name_parts {
    struct buffer qualified;
    const char *function;                   /* the end of `qualified` */
    char operation[KERNEL_SHORT_NAME_SIZE]; /* empty unless the function is a launcher */
};

static void name_parts_deinit(struct name_parts *parts)
{
    buffer_deinit(&parts->qualified);
}

static void name_parts_init(struct name_parts *parts, const char *name)
{
    *parts = (struct name_parts){0};
    CLEANUP(buffer_deinit) struct buffer demangled = {0};
    if (text_after(name, "_Z"))
        demangle_roughly(&demangled, name);
    name = demangled.size > 0 ? buffer_text(&demangled) : name;

    /* A name that is not C++, such as "my kernel" or "fusion.3", is kept whole. */
    bool is_cpp = strchr(name, '<') || strstr(name, "::") ||
                  (strchr(name, '(') && !strstr(name, " (") && name[0] != '(');
    const char *arguments = is_cpp ? find_function(name, &parts->qualified) : "";
    const char *scope_end = strrchr(buffer_text(&parts->qualified), ':');
    if (parts->qualified.size == 0)
        buffer_printf(&parts->qualified, "%s", name);
    parts->function = scope_end ? scope_end + 1 : buffer_text(&parts->qualified);
    if (patterns_match(launchers, parts->function))
        find_operation(arguments, parts->operation);
}

static bool name_parts_match(const struct name_parts *parts, const char *patterns)
{
    const char *qualified = buffer_text(&parts->qualified);
    return patterns_match(patterns, qualified) ||
           (parts->function != qualified && patterns_match(patterns, parts->function)) ||
           (parts->operation[0] && patterns_match(patterns, parts->operation));
}

static enum kernel_category name_parts_category(const struct name_parts *parts)
{
    for (size_t i = 0; i < COUNT_OF(categories); i++)
        if (name_parts_match(parts, categories[i].patterns))
            return categories[i].category;
    return KERNEL_OTHER;
}

const char *kernel_category_name(enum kernel_category category)
{
    static const char *const names[KERNEL_CATEGORIES] = {[KERNEL_MATRIX] = "matrix product",
                                                         [KERNEL_ATTENTION] = "attention",
                                                         [KERNEL_CONVOLUTION] = "convolution",
                                                         [KERNEL_ELEMENTWISE] = "elementwise",
                                                         [KERNEL_REDUCTION] = "reduction",
                                                         [KERNEL_COMMUNICATION] = "communication",
                                                         [KERNEL_OTHER] = "other"};
    return names[category];
}

static bool product_avoids_matrix_units(const struct name_parts *parts, const char *name)
{
    if (name_parts_match(parts, not_avoiding))
        return false;

    /* rocBLAS and hipBLASLt name the tile (MT), any matrix instruction (MI) and the chip (ISA). */
    if (name_parts_match(parts, "*Cijk_*_MT[0-9]*"))
        return !name_parts_match(parts, "*_MI[0-9]*, *_ISA8*, *_ISA90[06]*, *_ISA10[0-9][0-9]*");
    return name_parts_match(parts, on_plain_units) || strstr(name, "MmaSimt");
}

struct kernel_class kernel_classify(const char *name)
{
    CLEANUP(name_parts_deinit) struct name_parts parts;
    name_parts_init(&parts, name);
    enum kernel_category category = name_parts_category(&parts);
    return (struct kernel_class){category, category == KERNEL_MATRIX &&
                                               product_avoids_matrix_units(&parts, name)};
}

/* How much of a library's generated name comes before its tuning parameters. */
static size_t untuned_length(const char *name)
{
    const char *tuning = NULL;
    if (patterns_match("*Cijk_*_MT[0-9]*", name) && (tuning = strstr(name, "_MT")))
        tuning = strchr(tuning + 1, '_');
    else if (patterns_match("sm[0-9]*_xmma_*", name))
        tuning = strstr(name, "_tilesize");
    else if (patterns_match("*sm[0-9]*_knob_*", name))
        tuning = strstr(name, "_knob_");
    return tuning ? (size_t)(tuning - name) : strlen(name);
}

const char *kernel_short_name(const char *name, char out[static KERNEL_SHORT_NAME_SIZE])
{
    CLEANUP(name_parts_deinit) struct name_parts parts;
    name_parts_init(&parts, name);
    const char *chosen = parts.operation[0] ? parts.operation : parts.function;

    /* A bare "kernel", as in cuBLAS's gemvx::kernel, says nothing without its namespace. */
    if (strcasecmp(parts.function, "kernel") == 0 && name_parts_match(&parts, "*gemv*::kernel"))
        chosen = buffer_text(&parts.qualified);
    chosen = text_after(chosen, "cudnn_generated_fort_native_") ?: chosen;
    size_t length = text_cut(chosen, untuned_length(chosen), KERNEL_SHORT_NAME_SIZE - 1);
    snprintf(out, KERNEL_SHORT_NAME_SIZE, "%.*s", (int)length, chosen);
    return out;
}
