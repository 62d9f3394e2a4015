#include "ctl/findings/rule.h"

/* On a data-centre GPU the matrix units are some ten times as fast as the plain ones. */
#define SAVED_SHARE 0.9

static struct cause_time plain_lost(const struct gpu_time *time)
{
    const struct cause_time *plain = &time->causes[CAUSE_PLAIN];
    return (struct cause_time){SAVED_SHARE * plain->seconds, .joules = SAVED_SHARE * plain->joules,
                               .longest = plain->longest};
}

const char *check_no_matrix_units(struct draft *draft)
{
    const struct gpu_time *time = draft_charge(draft, plain_lost);
    if (!time)
        return draft_has_kernels(draft) ? NULL : NEEDS_KERNELS;

    draft_open(draft, "goes to matrix products that leave the matrix units idle",
               (struct code_line){0});
    buffer_printf(&draft->text, ".");
    buffer_printf(&draft->advice, "They run in full precision: use bfloat16 (torch.autocast), or "
                                  "allow TF32 (torch.set_float32_matmul_precision(\"high\")).");
    draft_add_number(draft, "products_s", time->causes[CAUSE_PLAIN].seconds);
    draft_add_text(draft, "kernel", time->plain_kernel);
    draft_add_number(draft, "matrix_active", time->means[BINNED_MATRIX]);
    return NULL;
}
