#include "daemon/sampler/privilege.h"

#include <linux/capability.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

struct capabilities {
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
};

static bool capabilities_read(struct capabilities *own)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    return syscall(SYS_capget, &header, own->sets) == 0;
}

static bool capabilities_have(const struct capabilities *own, int capability)
{
    return own->sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

bool process_is_privileged(void)
{
    struct capabilities own = {0};
    return geteuid() == 0 || getauxval(AT_SECURE) || !capabilities_read(&own) ||
           own.sets[0].permitted || own.sets[1].permitted;
}

bool process_may_profile(void)
{
    struct capabilities own = {0};
    return capabilities_read(&own) &&
           (capabilities_have(&own, CAP_SYS_ADMIN) || capabilities_have(&own, CAP_PERFMON));
}
