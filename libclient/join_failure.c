#include "libclient/join_failure.h"

#include <errno.h>
#include <locale.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libclient/binding.h"
#include "libclient/stderr_line.h"
#include "proto/session_name.h"

#define NOT_JOINED "process %d is not being recorded"

/* This flag moves to a shared page at the first fork. */
static _Atomic bool told_before_fork;
static _Atomic bool *_Atomic told = &told_before_fork;

/* A program may close its standard error, and open a data file that gets the same number. */
static struct stat stderr_at_load;

__attribute__((constructor)) static void stderr_remember(void)
{
    int saved = errno;
    fstat(STDERR_FILENO, &stderr_at_load);
    errno = saved;
}

static bool stderr_is_unchanged(void)
{
    struct stat now;
    return fstat(STDERR_FILENO, &now) == 0 && now.st_dev == stderr_at_load.st_dev &&
           now.st_ino == stderr_at_load.st_ino;
}

void join_failure_share(void)
{
    _Atomic bool *unshared = &told_before_fork;
    if (told != unshared || told_before_fork)
        return;
    void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page != MAP_FAILED && !atomic_compare_exchange_strong(&told, &unshared, page))
        munmap(page, 1);
}

bool gpureel_tracing_claim_warning(void)
{
    return !atomic_exchange(told, true);
}

__attribute__((format(printf, 1, 2))) static void failure_tell(const char *format, ...)
{
    if (!stderr_is_unchanged() || !gpureel_tracing_claim_warning())
        return;
    char text[640];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    for (char *at = text; *at; at++)
        if ((unsigned char)*at < ' ')
            *at = '?';
    stderr_line_write(text);
}

/* In the C locale, which is a static object, glibc does not read the environment. */
static const char *error_describe(int error)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    return plain ? strerror_l(-error, plain) : "unknown error";
}

static const char *local_cause(int error)
{
    switch (-error) {
    case EINVAL:
        return "GPUREEL_SESSION must be NAME or NAME@RUN; " SESSION_NAME_RULE;
    case EFBIG:
        return "the limit on file size leaves no room for shared memory; raise 'ulimit -f'";
    case EMFILE:
        return "no file descriptor is free; raise 'ulimit -n'";
    case ENOMEM:
        return "there is no room for the shared memory; raise 'ulimit -v'";
    default:
        return NULL;
    }
}

void join_failure_tell_local(int error)
{
    if (local_cause(error))
        failure_tell(NOT_JOINED ": %s", getpid(), local_cause(error));
    else
        failure_tell(NOT_JOINED ": cannot make shared memory: %s; allow it memfd_create", getpid(),
                     error_describe(error));
}

void join_failure_tell_absent(const char *session, const char *socket, int error)
{
    if (error == -EMFILE)
        join_failure_tell_local(error);
    else
        failure_tell(NOT_JOINED " in '%s': no daemon answers at %.200s: %s; %s", getpid(), session,
                     socket, error_describe(error),
                     error == -EACCES ? "run it as the daemon's user"
                                      : "use 'gpureel run', or in a container mount that socket");
}

static const char *refusal_cause(int error)
{
    switch (-error) {
    case ENOENT:
        return "it has no such run for this user; run the process as the session's owner";
    case EDQUOT:
        return "one of this user's limits is reached; stop or remove runs that 'gpureel list' "
               "shows, or have the limit raised in gpureeld.conf";
    case ENOSPC:
        return "its disk is full; make room with 'gpureel rm'";
    case EPERM:
        return "this user may not record that; 'gpureel gpus' lists the GPUs to choose from";
    case EINVAL:
        return "it cannot select those GPUs or metrics; see 'gpureel gpus' and 'gpureel metrics'";
    case EPROTONOSUPPORT:
        return "it is older than this library; upgrade it";
    default:
        return "'gpureel doctor' may tell why";
    }
}

void join_failure_tell_refused(const char *session, const char *socket, int error)
{
    failure_tell(NOT_JOINED " in '%s': the daemon at %.200s refused: %s", getpid(), session, socket,
                 refusal_cause(error));
}
