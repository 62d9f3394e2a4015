#include "ctl/render/export/formats.h"

/* clang-format off */
const struct format *const formats[] = {
    &format_csv,
    &format_chrome,
    &format_perfetto,
    &format_sqlite,
    &format_html,
    &format_reel,
    NULL,
};
/* clang-format on */
