#include "daemon/sampler/listening.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "proto/base/cleanup.h"
#include "proto/wire.h"

/* A socket that an earlier listener left is replaced. Any other file makes this fail. */
static int socket_listen(const char *folder, const char *name)
{
    CLEANUP(buffer_deinit) struct buffer path = {0};
    struct stat status;
    buffer_printf(&path, "%s/%s.sock", folder, name);
    if (lstat(buffer_text(&path), &status) == 0 && S_ISSOCK(status.st_mode))
        (void)unlink(buffer_text(&path));

    mode_t mask = umask(0117);
    int fd = wire_listen(buffer_text(&path));
    umask(mask);
    if (fd < 0)
        fprintf(stderr, "gpureel-sampler: cannot listen at %s: %s\n", buffer_text(&path),
                strerror(-fd));
    return fd;
}

/* Gives a connection in the child, and -1 in the parent. The daemon retries one that is dropped. */
static int connection_fork(int listener)
{
    AUTO_CLOSE int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    return fd >= 0 && fork() == 0 ? fd_take(&fd) : -1;
}

int listening_fork(const char *folder, char *const *names, size_t count, const char **chosen)
{
    AUTO_FREE struct pollfd *listeners = calloc(count, sizeof(*listeners));
    if (!listeners) {
        perror("gpureel-sampler");
        return -ENOMEM;
    }
    for (size_t i = 0; i < count; i++) {
        listeners[i] = (struct pollfd){.fd = socket_listen(folder, names[i]), .events = POLLIN};
        if (listeners[i].fd < 0)
            return listeners[i].fd;
    }

    signal(SIGCHLD, SIG_IGN);
    int fd = -1;
    while (fd < 0) {
        (void)poll(listeners, count, -1);
        for (size_t i = 0; i < count && fd < 0; i++) {
            *chosen = names[i];
            if (listeners[i].revents)
                fd = connection_fork(listeners[i].fd);
        }
    }
    signal(SIGCHLD, SIG_DFL);
    for (size_t i = 0; i < count; i++)
        close(listeners[i].fd);
    return fd;
}
