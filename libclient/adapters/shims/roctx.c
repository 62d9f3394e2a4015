/* The shim that `gpureel run` preloads for ROCTx and HIP. */
#include "libclient/adapters/shims/shim.h"

bool shim_is_wanted(void)
{
    return true;
}
