/* Learning of each library that is loaded. */
#include <errno.h>

#include "libclient/adapters/shims/shim.h"

/* The start-up code that is linked into every library calls this if anything defines it. Short of
 * an audit library, it is the one way to learn of a dlopen: wrapping that call would change where
 * it searches. A program built for gprof has its own. */
EXPORT void __gmon_start__(void);
void __gmon_start__(void)
{
    if (!shim_start())
        return;
    int saved = errno;
    if (shim_is_wanted())
        rocm_notice(__builtin_return_address(0));
    errno = saved;
}
