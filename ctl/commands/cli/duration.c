#include "ctl/commands/cli/duration.h"

#include "ctl/render/message.h"
#include "proto/base/cleanup.h"
#include "proto/base/duration.h"

int duration_parse(const char *what, const char *text, int64_t *ns)
{
    CLEANUP(buffer_deinit) struct buffer why = {0};
    return duration_read(text, ns, &why) < 0 ? fail_usage("%s: %s", what, buffer_text(&why)) : 0;
}
