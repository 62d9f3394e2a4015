#include "tests/fakes/amd_counting/definitions.h"

#include <string.h>

#define MI200 "gfx90a"
#define MI300 "gfx942"
#define CDNA MI200 MI300
#define RADEON "gfx1100"
#define ALL CDNA RADEON

#define DERIVED(name, architectures, expression)                                                   \
    {                                                                                              \
        name, architectures, expression, "", 0, 0                                                  \
    }
#define SQ(name, per_cycle)                                                                        \
    {                                                                                              \
        "SQ_" name, CDNA, "", "SQ", per_cycle, 0                                                   \
    }
#define SUMMED(block, name, architectures, per_cycle)                                              \
    {block "_" name, architectures, "", block, per_cycle, 0},                                      \
        DERIVED(block "_" name "_sum", architectures, "reduce(" block "_" name ",sum)")

/* clang-format off */
const struct definition definitions[] = {
    DERIVED("simd_count", ALL, ""),
    DERIVED("simd_per_cu", ALL, ""),
    DERIVED("CU_NUM", ALL, "simd_count/simd_per_cu"),
    DERIVED("SIMD_NUM", ALL, "simd_count"),
    {"GRBM_COUNT", ALL, "", "GRBM", 8, 0},
    {"GRBM_GUI_ACTIVE", ALL, "", "GRBM", 8 * 0.75, 0},

    SQ("BUSY_CU_CYCLES", 0.7),
    SQ("WAVE_CYCLES", 0.4 * 32 / 4),
    SQ("ACTIVE_INST_VALU", 0.5),
    SQ("VALU_MFMA_BUSY_CYCLES", 0.3 * 4),
    SQ("INSTS_VALU_MFMA_MOPS_F16", 0.25),
    SQ("INSTS_VALU_MFMA_MOPS_BF16", 0.5),
    SQ("INSTS_VALU_MFMA_MOPS_F32", 0.01),
    SQ("INSTS_VALU_MFMA_MOPS_F64", 0.02),
    SQ("INSTS_VALU_MFMA_MOPS_I8", 0.04),
    {"SQ_INSTS_VALU_MFMA_MOPS_F8", MI300, "", "SQ", 0.18, 0},
    SQ("INSTS_VALU_FMA_F32", 0.1),
    SQ("INSTS_VALU_ADD_F32", 0.04),
    SQ("INSTS_VALU_MUL_F32", 0.02),
    SQ("INSTS_VALU_FMA_F64", 0.05),
    SQ("INSTS_VALU_ADD_F64", 0.03),
    SQ("INSTS_VALU_MUL_F64", 0.01),
    SQ("LEVEL_WAVES", 1),
    DERIVED("MfmaUtil", CDNA,
            "reduce(SQ_VALU_MFMA_BUSY_CYCLES,sum)/(reduce(GRBM_GUI_ACTIVE,max)*SIMD_NUM)*100"),
    DERIVED("MeanOccupancyPerCU", CDNA, "reduce(accumulate(SQ_LEVEL_WAVES, HIGH_RES),sum)/"
                                        "reduce(GRBM_GUI_ACTIVE,max)/CU_NUM"),

    SUMMED("TCC", "EA_RDREQ", MI200, 5),
    SUMMED("TCC", "EA_RDREQ_32B", MI200, 2),
    SUMMED("TCC", "EA_WRREQ", MI200, 3),
    SUMMED("TCC", "EA_WRREQ_64B", MI200, 1),
    DERIVED("FETCH_SIZE", MI200,
            "(TCC_EA_RDREQ_32B_sum*32+(TCC_EA_RDREQ_sum-TCC_EA_RDREQ_32B_sum)*64)/1024"),
    DERIVED("WRITE_SIZE", MI200,
            "((TCC_EA_WRREQ_sum-TCC_EA_WRREQ_64B_sum)*32+TCC_EA_WRREQ_64B_sum*64)/1024"),
    SUMMED("TCC", "EA0_RDREQ", MI300, 3),
    SUMMED("TCC", "EA0_RDREQ_32B", MI300, 0),
    SUMMED("TCC", "BUBBLE", MI300, 1),
    SUMMED("TCC", "EA0_WRREQ", MI300, 3),
    SUMMED("TCC", "EA0_WRREQ_64B", MI300, 1),
    DERIVED("FETCH_SIZE", MI300,
            "(TCC_BUBBLE_sum*128 + (TCC_EA0_RDREQ_sum-TCC_BUBBLE_sum-TCC_EA0_RDREQ_32B_sum)*64 + "
            "TCC_EA0_RDREQ_32B_sum*32)/1024"),
    DERIVED("WRITE_SIZE", MI300,
            "((TCC_EA0_WRREQ_sum-TCC_EA0_WRREQ_64B_sum)*32+TCC_EA0_WRREQ_64B_sum*64)/1024"),
    SUMMED("GL2C", "MC_WRREQ", RADEON, 3),
    SUMMED("GL2C", "EA_WRREQ_64B", RADEON, 1),
    DERIVED("WRITE_SIZE", RADEON,
            "((GL2C_MC_WRREQ_sum-GL2C_EA_WRREQ_64B_sum)*32+GL2C_EA_WRREQ_64B_sum*64)/1024"),

    /* Made up, for the faults of real ones. */
    {"TA_NARROW", ALL, "", "TA", 1, CLOCK_HZ / 4 / 10},
    {"TA_UNREPORTED", ALL, "", "TA", -1, 0},
    {"XX_REJECTED", ALL, "", "XX", 1, 0},
};
/* clang-format on */

const size_t definition_count = sizeof(definitions) / sizeof(*definitions);

const struct block *block_find(const char *name)
{
    static const struct block blocks[] = {
        {"GRBM", 2, 8}, {"SQ", 8, 32}, {"TCC", 4, 16}, {"GL2C", 4, 16}, {"TA", 2, 4}};
    for (size_t i = 0; i < sizeof(blocks) / sizeof(*blocks); i++)
        if (strcmp(blocks[i].name, name) == 0)
            return &blocks[i];
    return NULL;
}
