#include "libclient/stderr_line.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#define PREFIX "gpureel: "

static void signal_discard(int number, const sigset_t *pending_before)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    if (!sigismember(pending_before, number))
        sigtimedwait(&only, NULL, &(struct timespec){0});
}

void stderr_line_write(const char *text)
{
    struct pollfd stream = {.fd = STDERR_FILENO, .events = POLLOUT};
    if (fcntl(stream.fd, F_GETFD) != 0 || poll(&stream, 1, 0) != 1)
        return;

    /* The reader may have gone, the file may be at `ulimit -f`, or the job in the background. */
    sigset_t all, mask_before, pending_before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &mask_before);
    sigpending(&pending_before);
    struct iovec parts[] = {{PREFIX, sizeof(PREFIX) - 1}, {(char *)text, strlen(text)}, {"\n", 1}};
    if (writev(stream.fd, parts, 3) < 0 && (errno == EPIPE || errno == EFBIG))
        signal_discard(errno == EPIPE ? SIGPIPE : SIGXFSZ, &pending_before);
    sigprocmask(SIG_SETMASK, &mask_before, NULL);
}
