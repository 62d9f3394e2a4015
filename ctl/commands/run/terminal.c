#include "ctl/commands/run/terminal.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "proto/base/cleanup.h"

/* Some shells make pipelines of sockets. */
static bool descriptor_is_pipe(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

void terminal_open(struct terminal *terminal)
{
    *terminal = (struct terminal){.fd = -1};
    if (getpgrp() != getpid())
        return;
    terminal->fd = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    /* A group's leader is first in its pipeline, and a session's leader is in none. */
    terminal->shared = getsid(0) != getpid() &&
                       (descriptor_is_pipe(STDOUT_FILENO) || descriptor_is_pipe(STDERR_FILENO));
    terminal->modes_known =
        terminal_is_held_by(terminal, getpgrp()) && tcgetattr(terminal->fd, &terminal->modes) == 0;
}

void terminal_close(struct terminal *terminal)
{
    fd_close(&terminal->fd);
}

bool terminal_is_held_by(const struct terminal *terminal, pid_t group)
{
    return terminal->fd >= 0 && tcgetpgrp(terminal->fd) == group;
}

bool terminal_move(const struct terminal *terminal, pid_t from, pid_t to)
{
    return terminal_is_held_by(terminal, from) && tcsetpgrp(terminal->fd, to) == 0;
}

void terminal_reclaim(const struct terminal *terminal, pid_t command, bool killed)
{
    if (terminal_move(terminal, command, getpgrp()) && killed && terminal->modes_known &&
        !terminal->shared)
        tcsetattr(terminal->fd, TCSANOW, &terminal->modes);
}
