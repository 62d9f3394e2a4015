/* The names follow those that the libraries give, with long argument lists left out. The expected
 * categories are model-labelled. */
#include "ctl/figures/kernels/kernel_names.h"

#include <string.h>

#include "proto/base/array.h"
#include "proto/base/text.h"
#include "tests/unit/unit.h"

static const struct {
    const char *name;
    const char *short_name; /* NULL if it is the name */
    enum kernel_category category;
    bool avoids_matrix_units;
} kernels[] = {
    /* cuBLAS and CUTLASS */
    {"nvjet_sm90_tst_128x160_64x5_2x1_v_bz_NNT", NULL, KERNEL_MATRIX, false},
    {"sm80_xmma_gemm_f32f32_f32f32_f32_nn_n_tilesize64x128x8_stage3_warpsize1x4x1_ffma_aligna4_"
     "alignc4_execute_kernel__5x_cublas",
     "sm80_xmma_gemm_f32f32_f32f32_f32_nn_n", KERNEL_MATRIX, true},
    {"sm90_xmma_gemm_f32f32_tf32f32_f32_tn_n_tilesize128x128x32_warpgroupsize1x1x1_execute_segment_"
     "k_off_kernel__5x_cublas",
     "sm90_xmma_gemm_f32f32_tf32f32_f32_tn_n", KERNEL_MATRIX, false},
    {"ampere_sgemm_128x64_nn", NULL, KERNEL_MATRIX, true},
    {"maxwell_sgemm_128x64_nn", NULL, KERNEL_MATRIX, false},
    {"ampere_bf16_s16816gemm_bf16_128x128_ldg8_f2f_tn", NULL, KERNEL_MATRIX, false},
    {"void "
     "cutlass::Kernel2<cutlass_80_simt_sgemm_256x128_8x4_nn_align1>(cutlass_80_simt_sgemm_256x128_"
     "8x4_nn_align1::Params)",
     "cutlass_80_simt_sgemm_256x128_8x4_nn_align1", KERNEL_MATRIX, true},
    {"void "
     "cutlass::Kernel2<cutlass_80_tensorop_s1688gemm_128x128_32x3_nn_align4>(cutlass_80_tensorop_"
     "s1688gemm_128x128_32x3_nn_align4::Params)",
     "cutlass_80_tensorop_s1688gemm_128x128_32x3_nn_align4", KERNEL_MATRIX, false},
    {"std::enable_if<!(false), void>::type internal::gemvx::kernel<int, int, float, float, false, "
     "cublasGemvParamsEx<int> >(cublasGemvParamsEx<int>)",
     "internal::gemvx::kernel", KERNEL_MATRIX, false},
    {"void cublasLt::splitKreduce_kernel<32, 16, int, float>(cublasLt::cublasSplitKParams<float>)",
     "splitKreduce_kernel", KERNEL_MATRIX, false},
    /* cuDNN and FlashAttention */
    {"cudnn_generated_fort_native_sdpa_sm90_flash_fprop_wgmma_f16_knob_7_64x128x64_4x1x1_cga1x1x1_"
     "kernel0_0",
     "sdpa_sm90_flash_fprop_wgmma_f16", KERNEL_ATTENTION, false},
    {"sm80_xmma_fprop_implicit_gemm_f32f32_f32f32_f32_nchwkcrs_nchw_tilesize128x16x8_stage3_"
     "warpsize4x1x1_g1_ffma_aligna4_alignc4",
     "sm80_xmma_fprop_implicit_gemm_f32f32_f32f32_f32_nchwkcrs_nchw", KERNEL_CONVOLUTION, false},
    {"void implicit_convolve_sgemm<__nv_bfloat16, 1024>(int, kernel_conv_params)",
     "implicit_convolve_sgemm", KERNEL_CONVOLUTION, false},
    {"void cudnn::engines_precompiled::convertTensor_kernel<float, __nv_bfloat16>(float)",
     "convertTensor_kernel", KERNEL_ELEMENTWISE, false},
    {"void pytorch_flash::flash_fwd_kernel<Flash_fwd_kernel_traits<64, 128> >(Flash_fwd_params)",
     "flash_fwd_kernel", KERNEL_ATTENTION, false},
    {"void cutlass::device_kernel<flash::enable_sm90_or_later<flash::FlashAttnFwdSm90<int> > "
     ">(int)",
     "FlashAttnFwdSm90", KERNEL_ATTENTION, false},
    {"fmha_cutlassF_f32_aligned_64x64_rf_sm80(PyTorchMemEffAttention::AttentionKernel<float>::"
     "Params)",
     "fmha_cutlassF_f32_aligned_64x64_rf_sm80", KERNEL_ATTENTION, false},
    /* PyTorch */
    {"void at::native::elementwise_kernel<128, 2, "
     "at::native::gpu_kernel_impl_nocast<at::native::CUDAFunctor_add<float> "
     ">(at::TensorIteratorBase&)::{lambda(int)#1}>(int)",
     "CUDAFunctor_add", KERNEL_ELEMENTWISE, false},
    {"void at::native::vectorized_elementwise_kernel<4, at::native::BUnaryFunctor<float, float, "
     "float, at::native::binary_internal::MulFunctor<float> >, std::array<char*, 2ul> >(int)",
     "MulFunctor", KERNEL_ELEMENTWISE, false},
    {"void at::native::reduce_kernel<128, 4, at::native::ReduceOp<c10::BFloat16, "
     "at::native::func_wrapper_t<c10::BFloat16, at::native::sum_functor<c10::BFl",
     "sum_functor", KERNEL_REDUCTION, false},
    {"void at::native::(anonymous namespace)::multi_tensor_apply_kernel<at::native::(anonymous "
     "namespace)::FusedOptimizerTensorListMetadata<4>, at::native::(anonymous "
     "namespace)::FusedAdamMathFunctor<float, 4> >(int)",
     "FusedAdamMathFunctor", KERNEL_ELEMENTWISE, false},
    {"void at::native::(anonymous namespace)::vectorized_layer_norm_kernel<float, float, "
     "false>(int, float)",
     "vectorized_layer_norm_kernel", KERNEL_REDUCTION, false},
    {"void (anonymous namespace)::softmax_warp_forward<float, 7>(float*)", "softmax_warp_forward",
     KERNEL_REDUCTION, false},
    {"at::native::xpu::VectorizedElementwiseKernel<4, at::native::xpu::GeluErfFunctor<float> >",
     "GeluErfFunctor", KERNEL_ELEMENTWISE, false},
    {"void at::native::vectorized_elementwise_kernel<8, "
     "at::native::bfloat16_copy_kernel_cuda(at::TensorIteratorBase&)::{lambda(float)#1}>(int)",
     "bfloat16_copy_kernel_cuda", KERNEL_ELEMENTWISE, false},
    /* Inductor and XLA name a kernel after all that they fused */
    {"triton_poi_fused_convolution_relu_0", NULL, KERNEL_ELEMENTWISE, false},
    {"triton_red_fused_addmm_native_layer_norm_1", NULL, KERNEL_REDUCTION, false},
    {"triton_tem_fused_addmm_cat_t_2", NULL, KERNEL_MATRIX, false},
    {"triton_tem_fused_flex_attention_0", NULL, KERNEL_ATTENTION, false},
    {"triton_tem_fused_convolution_3", NULL, KERNEL_CONVOLUTION, false},
    {"gemm_fusion_dot_general_11", NULL, KERNEL_MATRIX, false},
    {"loop_convert_multiply_fusion", NULL, KERNEL_ELEMENTWISE, false},
    {"input_reduce_fusion_2", NULL, KERNEL_REDUCTION, false},
    {"wrapped_subtract", NULL, KERNEL_ELEMENTWISE, false},
    /* Collectives */
    {"ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)",
     "ncclDevKernel_AllReduce_Sum_f32_RING_LL", KERNEL_COMMUNICATION, false},
    {"rccl_main_kernel(ncclDevComm*, unsigned long, ncclWork*)", "rccl_main_kernel",
     KERNEL_COMMUNICATION, false},
    {"oneccl_allreduce_pcie", NULL, KERNEL_COMMUNICATION, false},
    {"void vllm::cross_device_reduce_2stage<__nv_bfloat16, 4>(int)", "cross_device_reduce_2stage",
     KERNEL_COMMUNICATION, false},
    /* rocBLAS, hipBLASLt, MIOpen and oneDNN */
    {"Cijk_Ailk_Bljk_SB_MT32x16x16_SN_1LDSB0_ISA1100_MIAV0", "Cijk_Ailk_Bljk_SB_MT32x16x16",
     KERNEL_MATRIX, true},
    {"Cijk_Ailk_Bljk_SB_MT32x16x16_SN_1LDSB0_ISA1030_MIAV0", "Cijk_Ailk_Bljk_SB_MT32x16x16",
     KERNEL_MATRIX, false},
    {"Cijk_Ailk_Bljk_SB_MT32x64x32_MI16x16x4x1_SE", "Cijk_Ailk_Bljk_SB_MT32x64x32", KERNEL_MATRIX,
     false},
    {"Cijk_SS_BiasS_HAS_ScaleAlphaVec_PostGSU16_VW4", NULL, KERNEL_MATRIX, false},
    {"miopenSp3AsmConv_v21_1_3_gfx9_fp32_f2x3_stride1", NULL, KERNEL_CONVOLUTION, false},
    {"MIOpenBatchNormFwdTrainSpatial", NULL, KERNEL_REDUCTION, false},
    {"gemm_kernel", NULL, KERNEL_MATRIX, false},
    {"ref_matmul", NULL, KERNEL_MATRIX, true},
    {"gen_conv", NULL, KERNEL_CONVOLUTION, false},
    {"micro_sdpa", NULL, KERNEL_ATTENTION, false},
    /* Mangled */
    {"_Z23implicit_convolve_sgemmI6__halfS0_Li128ELi5EEviiiPKT_", "implicit_convolve_sgemm",
     KERNEL_CONVOLUTION, false},
    {"_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_11FillFunctorIfEESt5arrayIPcLm1EEEEviT0_"
     "T1_",
     "FillFunctor", KERNEL_ELEMENTWISE, false},
    {"_ZN7cutlass13device_kernelINS_4gemm6kernel13GemmUniversalIN4cute5tupleIJiiiiEEE",
     "GemmUniversal", KERNEL_MATRIX, false},
    {"_Z99cut", "cut", KERNEL_OTHER, false},
    {"_Z", NULL, KERNEL_OTHER, false},
    /* Programs' own */
    {"simulate(float*, GemmParams)", "simulate", KERNEL_OTHER, false},
    {"converge", NULL, KERNEL_OTHER, false},
    {"my kernel (first pass)", NULL, KERNEL_OTHER, false},
    {"fusion.3", NULL, KERNEL_OTHER, false},
    {"<>", NULL, KERNEL_OTHER, false},
    {"", NULL, KERNEL_OTHER, false},
};

UNIT_TEST(names_are_shortened)
{
    char text[KERNEL_SHORT_NAME_SIZE];
    for (size_t i = 0; i < COUNT_OF(kernels); i++)
        assert_string_equal(kernel_short_name(kernels[i].name, text),
                            kernels[i].short_name ?: kernels[i].name);
}

UNIT_TEST(names_tell_the_category)
{
    for (size_t i = 0; i < COUNT_OF(kernels); i++)
        if (kernel_category(kernels[i].name) != kernels[i].category)
            fail_msg("%s is %s", kernels[i].name,
                     kernel_category_name(kernel_category(kernels[i].name)));
}

UNIT_TEST(names_tell_of_the_plain_units)
{
    for (size_t i = 0; i < COUNT_OF(kernels); i++)
        if (kernel_classify(kernels[i].name).avoids_matrix_units != kernels[i].avoids_matrix_units)
            fail_msg("%s", kernels[i].name);
}

UNIT_TEST(a_long_name_is_cut_between_characters)
{
    char name[2 * KERNEL_SHORT_NAME_SIZE + 1] = "", text[KERNEL_SHORT_NAME_SIZE];
    for (size_t i = 0; i < KERNEL_SHORT_NAME_SIZE; i++)
        memcpy(name + 2 * i, "é", sizeof("é"));
    kernel_short_name(name, text);
    assert_int_equal(strlen(text), KERNEL_SHORT_NAME_SIZE - 2);
    assert_true(text_is_valid(text, strlen(text)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_shortened),
        cmocka_unit_test(names_tell_the_category),
        cmocka_unit_test(names_tell_of_the_plain_units),
        cmocka_unit_test(a_long_name_is_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
