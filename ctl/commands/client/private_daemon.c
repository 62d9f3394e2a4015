#include "ctl/commands/client/private_daemon.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sysexits.h>

#include "ctl/render/message.h"
#include "proto/base/array.h"
#include "proto/base/cleanup.h"
#include "proto/base/clock.h"
#include "proto/base/descriptors.h"
#include "proto/base/folder.h"
#include "proto/base/program.h"
#include "proto/base/sysfs.h"
#include "proto/base/text.h"
#include "proto/socket_path.h"
#include "proto/wire.h"

#define LOG_NAME "gpureeld.log"
#define LOG_SIZE_MAX (1 << 20)

#define PROBE_SPACING_NS (500 * NS_PER_MS)
#define PROBE_IDLE_MISSES_MAX 6
#define PROBE_MISSES_MAX 120

/* The exit status of a daemon that finds its ID locked. */
#define EXIT_LOCKED EX_TEMPFAIL

static int log_open(const char *state_dir, int flags)
{
    AUTO_CLOSE int folder = open(state_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int fd = folder < 0 ? -1 : openat(folder, LOG_NAME, flags | O_CLOEXEC, 0600);
    return fd < 0 ? -errno : fd;
}

/* The process that creates the log is the first to use this folder, so it tells the user. */
static int log_begin(struct private_daemon *daemon, const char *state_dir)
{
    int fd = log_open(state_dir, O_WRONLY | O_APPEND | O_CREAT | O_EXCL);
    if (fd >= 0)
        note("no daemon at " SYSTEM_SOCKET "; using a private one, with reels in %s", state_dir);
    if (fd == -EEXIST)
        fd = log_open(state_dir, O_WRONLY | O_APPEND);
    if (fd < 0)
        return fd;

    daemon->log_start = lseek(fd, 0, SEEK_END);
    if (daemon->log_start > LOG_SIZE_MAX && ftruncate(fd, 0) == 0)
        daemon->log_start = 0;
    return fd;
}

static void log_append_last_line(const struct private_daemon *daemon, const char *state_dir,
                                 struct buffer *problem)
{
    char text[1024];
    AUTO_CLOSE int fd = log_open(state_dir, O_RDONLY);
    if (fd < 0)
        return;
    off_t start = MAX(daemon->log_start, lseek(fd, 0, SEEK_END) - (off_t)sizeof(text));
    ssize_t size = pread(fd, text, sizeof(text), start);
    if (size <= 1)
        return;
    text[size - 1] = '\0';
    const char *newline = strrchr(text, '\n');
    buffer_printf(problem, ": %s", newline ? newline + 1 : text);
}

static void process_detach(int log)
{
    /* What would make the daemon take itself for a service, or for a part of the caller's job. */
    static const char *const inherited[] = {
        "GPUREEL_SESSION", "JOURNAL_STREAM", "LISTEN_FDS", "NOTIFY_SOCKET", "WATCHDOG_USEC",
    };
    for (size_t i = 0; i < COUNT_OF(inherited); i++)
        unsetenv(inherited[i]);

    setsid();
    umask(0077);
    int null = open("/dev/null", O_RDONLY);
    if (chdir("/") < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(log, STDOUT_FILENO) < 0 ||
        dup2(log, STDERR_FILENO) < 0)
        _exit(EX_OSERR);
    descriptors_close_from(STDERR_FILENO + 1);

    sigset_t none;
    sigemptyset(&none);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

_Noreturn static void parent_run(int log, const char *const *arguments)
{
    int status;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    process_detach(log);
    pid_t pid = fork();
    if (pid == 0) {
        execv(arguments[0], (char *const *)arguments);
        dprintf(STDERR_FILENO, "cannot run %s: %m\n", arguments[0]);
        _exit(EX_UNAVAILABLE);
    }
    if (pid < 0 || waitpid(pid, &status, 0) < 0)
        _exit(EX_OSERR);
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

static int private_daemon_start(struct private_daemon *daemon, const char *state_dir,
                                const struct daemon_id *id, int simulate)
{
    int r = folder_make_private(state_dir, 0700);
    AUTO_CLOSE int log = r < 0 ? r : log_begin(daemon, state_dir);
    if (log < 0)
        return log;
    AUTO_FREE char *socket = private_folder_socket(state_dir, id);
    AUTO_FREE char *program = program_path("bin/gpureeld");
    if (!program)
        return -errno;

    char count[16];
    snprintf(count, sizeof(count), "%d", simulate);
    const char *last = simulate > 0 ? "--simulate" : NULL;
    const char *arguments[] = {
        program,     "--socket", socket, "--state-dir", state_dir, "--exit-when-idle",
        "--private", id->text,   last,   count,         NULL,
    };
    pid_t pid = fork();
    if (pid < 0)
        return -errno;
    if (pid == 0)
        parent_run(log, arguments);
    daemon->parent = pid;
    return 0;
}

int private_daemon_ensure(struct private_daemon *daemon, const char *state_dir,
                          const struct daemon_id *id, int simulate, struct buffer *problem)
{
    int status = 0;
    if (daemon->parent > 0 && waitpid(daemon->parent, &status, WNOHANG) == 0)
        return 0;
    daemon->parent = 0;

    if (WEXITSTATUS(status) != 0 && WEXITSTATUS(status) != EXIT_LOCKED) {
        buffer_printf(problem, "the private daemon failed with status %d (see %s/" LOG_NAME ")",
                      WEXITSTATUS(status), state_dir);
        log_append_last_line(daemon, state_dir, problem);
        return -ECHILD;
    }

    int r = private_daemon_start(daemon, state_dir, id, simulate);
    if (r < 0)
        buffer_printf(problem,
                      "cannot start a private daemon in %s: %s; XDG_STATE_HOME moves that folder",
                      state_dir, strerror(-r));
    return r < 0 ? -ECHILD : 0;
}

void private_daemon_release(struct private_daemon *daemon)
{
    if (daemon->parent <= 0)
        return;

    /* A subreaper would adopt the daemon, whose samplers would then count as part of the job. */
    int subreaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &subreaper);
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    kill(daemon->parent, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(daemon->parent, NULL, 0));
    prctl(PR_SET_CHILD_SUBREAPER, subreaper);
    daemon->parent = 0;
}

static bool fd_has_event(int fd, short events)
{
    return poll(&(struct pollfd){.fd = fd, .events = events}, 1, 0) > 0;
}

static bool process_shares_our_cgroups(pid_t pid)
{
    char folder[32], theirs[CGROUPS_SIZE_MAX], ours[CGROUPS_SIZE_MAX];
    snprintf(folder, sizeof(folder), "/proc/%d", pid);
    ssize_t size = sysfs_read(folder, "cgroup", theirs, sizeof(theirs));
    return size == sysfs_read("/proc/self", "cgroup", ours, sizeof(ours)) &&
           memcmp(theirs, ours, (size_t)MAX(size, 0)) == 0;
}

/* In our own PID namespace, or 0 if it is outside. */
static pid_t peer_pid(int connected)
{
    struct ucred peer = {0};
    (void)getsockopt(connected, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
    return peer.pid;
}

/* While the connection stands the daemon has not exited, so its pid has not been reused. */
static void peer_kill(int connected)
{
    pid_t pid = peer_pid(connected);
    if (pid > 0 && process_shares_our_cgroups(pid) && !fd_has_event(connected, POLLRDHUP))
        kill(pid, SIGKILL);
}

/* Whether the daemon has run since the last probe. One that lists thousands of reels on NFS, or
 * waits for a CPU, is silent too. */
static bool probe_finds_work(struct private_probe *probe, pid_t pid)
{
    char folder[32], status[8192];
    snprintf(folder, sizeof(folder), "/proc/%d", pid);
    if (sysfs_read_text(folder, "status", status, sizeof(status)) < 0)
        return false;

    const char *switches = strstr(status, "\nvoluntary_ctxt_switches") ?: "";
    uint64_t before = probe->status_hash;
    probe->status_hash = text_hash(switches, strlen(switches));
    return strstr(status, "\nState:\tR") || strstr(status, "\nState:\tD") ||
           (probe->misses > 0 && probe->status_hash != before);
}

static int hello_send(const char *socket)
{
    CLEANUP(wire_deinit) struct wire wire;
    struct request hello = control_hello();
    int fd = wire_connect(socket);
    wire_init(&wire, MAX(fd, -1), 0);
    bool sent = wire_queue(&wire, &request_schema, &hello) == 0 && wire_flush(&wire) == 0;
    return sent ? fd_take(&wire.fd) : -1;
}

void private_daemon_probe(struct private_probe *probe, const char *socket, int connected)
{
    if (clock_now() < probe->next_at)
        return;
    probe->next_at = clock_now() + PROBE_SPACING_NS;

    if (probe->fd < 0) {
        probe->fd = hello_send(socket);
        probe->misses = probe->idle_misses = 0;
    } else if (fd_has_event(probe->fd, POLLIN)) {
        fd_close(&probe->fd);
    } else {
        bool working = probe_finds_work(probe, peer_pid(connected));
        probe->idle_misses = working ? 0 : probe->idle_misses + 1;
        if (++probe->misses >= PROBE_MISSES_MAX || probe->idle_misses >= PROBE_IDLE_MISSES_MAX)
            peer_kill(connected);
    }
}
