#include "ctl/client/private_daemon.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sysexits.h>

#include "ctl/cli/message.h"
#include "proto/base/array.h"
#include "proto/base/cleanup.h"
#include "proto/base/folder.h"
#include "proto/base/program.h"
#include "proto/socket_path.h"

#define LOG_NAME "gpureeld.log"
#define LOG_SIZE_MAX (1 << 20)

/* The exit status of a daemon that finds the state folder locked. */
#define EXIT_LOCKED EX_TEMPFAIL

static int log_open(const char *state_dir, int flags)
{
    AUTO_CLOSE int folder = open(state_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int fd = folder < 0 ? -1 : openat(folder, LOG_NAME, flags | O_CLOEXEC, 0600);
    return fd < 0 ? -errno : fd;
}

/* Whoever makes the log is the first to use this folder, and tells the user. */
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
    closefrom(STDERR_FILENO + 1);

    sigset_t none;
    sigemptyset(&none);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

_Noreturn static void keeper_run(int log, const char *const *arguments)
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

static int private_daemon_start(struct private_daemon *daemon, const char *state_dir, int simulate)
{
    int r = folder_make_private(state_dir, 0700);
    AUTO_CLOSE int log = r < 0 ? r : log_begin(daemon, state_dir);
    if (log < 0)
        return log;
    AUTO_FREE char *socket = private_daemon_socket(state_dir);
    AUTO_FREE char *program = program_path("bin/gpureeld");
    if (!socket || !program)
        return -errno;

    char count[16];
    snprintf(count, sizeof(count), "%d", simulate);
    const char *last = simulate > 0 ? "--simulate" : NULL;
    const char *arguments[] = {
        program, "--socket", socket, "--state-dir", state_dir, "--exit-when-idle",
        last,    count,      NULL,
    };
    pid_t pid = fork();
    if (pid < 0)
        return -errno;
    if (pid == 0)
        keeper_run(log, arguments);
    daemon->keeper = pid;
    return 0;
}

int private_daemon_tend(struct private_daemon *daemon, const char *state_dir, int simulate,
                        struct buffer *problem)
{
    int status = 0;
    if (daemon->keeper > 0 && waitpid(daemon->keeper, &status, WNOHANG) == 0)
        return 0;
    daemon->keeper = 0;

    if (WEXITSTATUS(status) != 0 && WEXITSTATUS(status) != EXIT_LOCKED) {
        buffer_printf(problem, "the private daemon failed with status %d (see %s/" LOG_NAME ")",
                      WEXITSTATUS(status), state_dir);
        log_append_last_line(daemon, state_dir, problem);
        return -ECHILD;
    }

    int r = private_daemon_start(daemon, state_dir, simulate);
    if (r < 0)
        buffer_printf(problem,
                      "cannot start a private daemon in %s: %s; XDG_STATE_HOME moves that folder",
                      state_dir, strerror(-r));
    return r < 0 ? -ECHILD : 0;
}

void private_daemon_release(struct private_daemon *daemon)
{
    if (daemon->keeper <= 0)
        return;

    /* A subreaper would adopt the daemon, whose samplers would then count as part of the job. */
    int subreaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &subreaper);
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    kill(daemon->keeper, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(daemon->keeper, NULL, 0));
    prctl(PR_SET_CHILD_SUBREAPER, subreaper);
    daemon->keeper = 0;
}
