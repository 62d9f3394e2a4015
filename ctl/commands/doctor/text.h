/* The findings of `gpureel doctor` as text. */
#pragma once

#include "ctl/render/json.h"

/* `checkup` is what --json prints. */
void checkup_print(const json_t *checkup);
