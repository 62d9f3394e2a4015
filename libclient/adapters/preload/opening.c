#include "libclient/adapters/preload/opening.h"

#include <dlfcn.h>
#include <gpureel.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "proto/base/cleanup.h"
#include "proto/base/text.h"

#define OWN_NAME "libgpureel-preload.so"

/* A thread that has been joined is counted by the kernel for a moment longer. */
#define ALONE_TRIES 100
#define ALONE_PAUSE_US 1000

/* The process that opened the session, whose forked children have no thread of the library's. */
static _Atomic pid_t opener;

/* By what the parent was started with: a shell that only exports the variables is not preloaded. */
static bool parent_is_preloaded(const char *session)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/environ", getppid());
    FILE *file = fopen(path, "re");
    if (!file)
        return false;

    AUTO_FREE char *entry = NULL;
    size_t size = 0;
    bool preloaded = false, same_session = false;
    while (getdelim(&entry, &size, '\0', file) > 0) {
        preloaded |= strstr(text_after(entry, "LD_PRELOAD=") ?: "", OWN_NAME) != NULL;
        same_session |= text_equal(text_after(entry, "GPUREEL_SESSION="), session);
    }
    fclose(file);
    return preloaded && same_session;
}

static void session_open(void)
{
    opener = gpureel_open(NULL, NULL) == 0 ? getpid() : 0;
}

void opening_begin(const char *session)
{
    if (!parent_is_preloaded(session))
        session_open();
}

/* The kernel refuses some changes of namespace to a process with a second thread, with EINVAL. If
 * the library's may be the reason, the session is left for the time of a second attempt. */
static int call_alone(int (*call)(int, int), int first, int second)
{
    int r = call(first, second);
    if (r == 0 || errno != EINVAL || opener != getpid())
        return r;

    opener = 0;
    gpureel_close();
    for (int i = 0; (r = call(first, second)) < 0 && errno == EINVAL && i < ALONE_TRIES; i++)
        usleep(ALONE_PAUSE_US);
    session_open();
    return r;
}

static int next_unshare(int flags, int unused)
{
    (void)unused;
    return ((int (*)(int))dlsym(RTLD_NEXT, "unshare"))(flags);
}

__attribute__((visibility("default"))) int unshare(int flags)
{
    return call_alone(next_unshare, flags, 0);
}

__attribute__((visibility("default"))) int setns(int fd, int nstype)
{
    return call_alone(dlsym(RTLD_NEXT, "setns"), fd, nstype);
}
