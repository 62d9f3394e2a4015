#include "daemon/hardware/launcher.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "daemon/container.h"
#include "daemon/log.h"
#include "proto/base/clock.h"
#include "proto/base/descriptors.h"
#include "proto/base/program.h"
#include "proto/wire.h"

#define EXIT_TIMEOUT_NS NS_PER_S

static int launcher_connect(const struct launcher *launcher, struct buffer *why)
{
    CLEANUP(buffer_deinit) struct buffer path = {0};
    buffer_printf(&path, "%s/%s.sock", launcher->socket_dir, launcher->name);
    int fd = wire_connect(buffer_text(&path));
    if (fd < 0 && daemon_is_in_pod())
        buffer_explain(why,
                       "cannot reach the sampler at %s: %s; see the state of its container with "
                       "`kubectl describe` on the daemon's pod",
                       buffer_text(&path), strerror(-fd));
    else if (fd < 0)
        buffer_explain(
            why,
            "cannot reach the sampler at %s: %s; see systemctl status gpureel-sampler-%s.socket",
            buffer_text(&path), strerror(-fd), launcher->name);
    return fd;
}

static void spawn_add_close(int fd, void *actions)
{
    (void)posix_spawn_file_actions_addclose(actions, fd);
}

static int sampler_spawn(const char *program, const char *name, int socket, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);

    /* A session of its own keeps a terminal's Ctrl-C from looking like a crash. */
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);
    int r = posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
    if (r == 0)
        r = posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);

    /* The child closes our other descriptors while we still wait for its exec. If it did so later,
     * it might hold a file's last reference. See disposal.h. */
    if (r == 0)
        r = -descriptors_visit(STDERR_FILENO + 1, spawn_add_close, &actions);
    if (r == 0)
        r = posix_spawn(pid, program, &actions, &attributes,
                        (char *[]){(char *)program, (char *)name, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return -r;
}

int launcher_start(struct launcher *launcher, struct buffer *why)
{
    if (launcher->socket_dir)
        return launcher_connect(launcher, why);

    int pair[2];
    AUTO_FREE char *program = program_path(GPUREEL_SAMPLER);
    if (!program || ARRAY_RESERVE(&launcher->children, launcher->children.count + 1) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return FAIL(why, -EIO, "cannot start a sampler: %s", strerror(errno));
    AUTO_CLOSE int ours = pair[0];
    AUTO_CLOSE int theirs = pair[1];

    pid_t pid = 0;
    int r = sampler_spawn(program, launcher->name, theirs, &pid);
    if (r < 0)
        return FAIL(why, r, "cannot start %s: %s; reinstall gpureel", program, strerror(-r));
    launcher->children.items[launcher->children.count++] = pid;
    return fd_take(&ours);
}

/* The other end of the socket stays open until the sampler's last thread has gone. */
void launcher_dismiss(struct launcher *launcher, int socket)
{
    if (!launcher->socket_dir || shutdown(socket, SHUT_WR) < 0)
        return;
    int copy = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    if (copy >= 0 && ARRAY_PUSH(&launcher->sockets, copy) < 0)
        close(copy);
}

size_t launcher_count_left(struct launcher *launcher)
{
    launcher_reap(launcher);
    for (size_t i = launcher->sockets.count; i-- > 0;) {
        if (poll(&(struct pollfd){.fd = launcher->sockets.items[i]}, 1, 0) > 0) {
            close(launcher->sockets.items[i]);
            ARRAY_REMOVE(&launcher->sockets, i, 1);
        }
    }
    return launcher->children.count + launcher->sockets.count;
}

void launcher_adopt(struct launcher *launcher, struct launcher *other)
{
    ARRAY_FOREACH(pid, &other->children)
        (void)ARRAY_PUSH(&launcher->children, *pid);
    ARRAY_FOREACH(socket, &other->sockets)
        if (ARRAY_PUSH(&launcher->sockets, *socket) < 0)
            close(*socket);
    ARRAY_FREE(&other->children);
    ARRAY_FREE(&other->sockets);
}

void launcher_kill(struct launcher *launcher)
{
    ARRAY_FOREACH(pid, &launcher->children)
        kill(*pid, SIGKILL);
}

void launcher_reap(struct launcher *launcher)
{
    for (size_t i = launcher->children.count; i-- > 0;) {
        int status = 0;
        if (waitpid(launcher->children.items[i], &status, WNOHANG) == 0)
            continue;
        if (WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL)
            log_line(LOG_WARNING, "the %s sampler ended with: %s", launcher->name,
                     strsignal(WTERMSIG(status)));
        ARRAY_REMOVE(&launcher->children, i, 1);
    }
}

static void launcher_await(struct launcher *launcher)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);

    launcher_reap(launcher);
    for (int64_t end = clock_now() + EXIT_TIMEOUT_NS;
         launcher->children.count && clock_now() < end;) {
        sigtimedwait(&child, NULL, &(struct timespec){.tv_nsec = 50 * NS_PER_MS});
        launcher_reap(launcher);
    }
}

void launcher_deinit(struct launcher *launcher)
{
    launcher_await(launcher);
    launcher_kill(launcher);
    launcher_await(launcher);
    ARRAY_FREE(&launcher->children);
    ARRAY_FOREACH(socket, &launcher->sockets)
        close(*socket);
    ARRAY_FREE(&launcher->sockets);
}
