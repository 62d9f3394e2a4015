/* Which GPUs a process can see, by the rules of each vendor's runtime. */
#pragma once

#include "daemon/hardware/selection.h"

/* Adds the GPUs that a request's `environment` and `devices` leave visible. Where that cannot be
 * told it adds all of the vendor's, with a note. Gives 0 or -ENOMEM. */
int visibility_select(struct selection *selection, pair_list environment, text_list devices,
                      const struct inventory *inventory, note_array *notes);

/* Whether `prefix` begins the id of the GPU or of one of its parts, with or without a leading tag
 * such as "GPU-". */
bool gpu_has_id_prefix(const struct gpu_record *gpu, const char *prefix);
