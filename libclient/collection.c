#include "libclient/collection.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "libclient/include/gpureel.h"

#define VARIABLE "PTI_ENABLE_COLLECTION"
#define PREFIX VARIABLE "="

static bool watch_is_current(const struct collection_watch *watch, char **environment)
{
    return environment == watch->environment && environment[watch->index] == watch->entry &&
           (watch->index == 0 || environment[watch->index - 1] == watch->before);
}

/* 1 if it is the variable's, 0 if not, or -EFAULT. Another thread's setenv frees the array before
 * it changes `environ`, so an entry may be any word: the kernel reads it, unless it is
 * forbidden. */
static int entry_match(const char *entry)
{
    char start[sizeof(PREFIX) - 1] = {0};
    struct iovec ours = {start, sizeof(start)}, theirs = {(void *)entry, sizeof(start)};
    int saved = errno;
    int error = process_vm_readv(getpid(), &ours, 1, &theirs, 1, 0) < 0 ? errno : 0;
    errno = saved;
    return error == EFAULT ? -EFAULT : strncmp(error ? entry : start, PREFIX, sizeof(start)) == 0;
}

/* False if the environment moved meanwhile. */
static bool watch_search(struct collection_watch *watch, char **environment)
{
    struct collection_watch found = {.environment = environment};
    int match = 0;
    while ((found.entry = environment[found.index]) && (match = entry_match(found.entry)) == 0) {
        found.before = found.entry;
        found.index++;
    }
    if (match < 0 || environ != environment)
        return false;
    *watch = found;
    return true;
}

void collection_await_daemon(void)
{
    static _Atomic bool asked;
    if (!asked && !atomic_exchange(&asked, true) && getenv(VARIABLE) &&
        gpureel_open(NULL, NULL) == 0)
        gpureel_close();
}

void collection_follow(struct collection_watch *watch)
{
    /* Stored after the request, so that no other thread launches ahead of it. Two threads may both
     * ask, which changes nothing. It is loaded first, so that an old look at the variable is never
     * compared with a newer request. */
    static _Atomic bool followed;
    bool was_on = followed;
    char **environment = environ;
    if (environment && !watch_is_current(watch, environment) && !watch_search(watch, environment))
        return;

    bool on = environment && watch->entry && strcmp(watch->entry, PREFIX "1") == 0;
    if (on == was_on)
        return;
    if (on)
        gpureel_resume();
    else
        gpureel_pause();
    followed = on;
}
