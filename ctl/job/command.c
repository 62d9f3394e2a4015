#include "ctl/job/command.h"

#include <limits.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "ctl/cli/message.h"

#define DEFAULT_PATH "/bin:/usr/bin"

/* With the real-time signals, all that tell of no fault, stop or child of our own. A batch system
 * announces a time limit with whichever its user chooses. */
static const int forwarded[] = {SIGHUP, SIGINT,  SIGQUIT,   SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU,
                                SIGURG, SIGALRM, SIGVTALRM, SIGPROF, SIGIO,   SIGPWR,  SIGWINCH};

/* The command's pid while it is not reaped, and so cannot have been reused. */
static volatile sig_atomic_t forward_to;

/* A terminal signals the whole foreground group, but hangs up on the session leader alone. */
static bool signal_is_to_foreground(int number, const siginfo_t *info)
{
    return info->si_code == SI_KERNEL &&
           (number == SIGINT || number == SIGQUIT || number == SIGWINCH ||
            (number == SIGHUP && getsid(0) != getpid()));
}

static void command_signal(pid_t pid, int number, const siginfo_t *info)
{
    bool to_group = signal_is_to_foreground(number, info);

    /* A command that makes its own group, as `timeout` does, has left the foreground only
     * because we stand between it and the shell. */
    if (to_group && getpgid(pid) == pid)
        kill(-pid, number);
    else if (!to_group && info->si_pid != pid)
        kill(pid, number);
}

static void signal_forward(int number, siginfo_t *info, void *context)
{
    int saved = errno;
    (void)context;

    /* The signal that ended the command may reach us late. Only one more ends us as well. */
    if (forward_to == 0)
        signal(number, SIG_DFL);
    else
        command_signal(forward_to, number, info);
    errno = saved;
}

void command_init(struct command *command)
{
    *command = (struct command){.events = -1};
    for (int number = 1; number < NSIG; number++)
        sigaction(number, NULL, &command->inherited[number]);
    sigprocmask(SIG_SETMASK, NULL, &command->inherited_mask);
    signal(SIGCHLD, SIG_DFL);
}

void command_deinit(struct command *command)
{
    fd_close(&command->events);
}

static int program_refuse(const char *program, int error)
{
    if (error == ENOENT && !strchr(program, '/'))
        note("cannot run '%s': command not found", program);
    else if (error == ENOENT && access(program, F_OK) == 0)
        note("cannot run '%s': its interpreter is missing", program);
    else
        note("cannot run '%s': %s", program, strerror(error));
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

/* 0, or the errno that execve would give. */
static int program_probe(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || eaccess(path, X_OK) < 0)
        return errno;
    return S_ISREG(status.st_mode) ? 0 : S_ISDIR(status.st_mode) ? EISDIR : EACCES;
}

static int program_search(const char *program)
{
    const char *folders = getenv("PATH");
    int error = ENOENT;
    for (const char *at = folders ? folders : DEFAULT_PATH;; at++) {
        char path[PATH_MAX];
        int length = (int)strcspn(at, ":");
        snprintf(path, sizeof(path), "%.*s%s%s", length, at, length > 0 ? "/" : "", program);
        int found = program_probe(path);
        if (found == 0)
            return 0;
        if (found == EACCES && access(path, F_OK) == 0)
            error = EACCES;
        if (!*(at += length))
            return error;
    }
}

int command_check(const char *program)
{
    int error = strchr(program, '/') ? program_probe(program) : program_search(program);
    return error == 0 ? 0 : program_refuse(program, error);
}

_Noreturn static void command_become(const struct command *command, const char **arguments)
{
    for (int number = 1; number < NSIG; number++)
        sigaction(number, &command->inherited[number], NULL);
    sigprocmask(SIG_SETMASK, &command->inherited_mask, NULL);
    execvp(arguments[0], (char *const *)arguments);
    _exit(program_refuse(arguments[0], errno));
}

int command_start(struct command *command, text_list words)
{
    AUTO_FREE const char **arguments = calloc(words.count + 1, sizeof(*arguments));
    if (!arguments)
        return -ENOMEM;
    memcpy(arguments, words.items, words.count * sizeof(*arguments));

    sigset_t children, all;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    if ((command->events = signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK)) < 0)
        return fail(-errno, "cannot watch the command: %m");

    /* The daemon tells the job's processes by their ancestry, which a double fork would break. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    /* Signals wait until each side of the fork has its own dispositions. */
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    pid_t pid = fork();
    if (pid == 0)
        command_become(command, arguments);
    int r = pid < 0 ? fail(-errno, "cannot start the command: %m") : 0;
    forward_to = command->pid = MAX(pid, 0);

    struct sigaction action = {.sa_sigaction = signal_forward, .sa_flags = SA_SIGINFO | SA_RESTART};
    for (size_t i = 0; i < COUNT_OF(forwarded); i++)
        sigaction(forwarded[i], &action, NULL);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaction(number, &action, NULL);

    /* A note that cannot be written must not cost the command its exit status. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigprocmask(SIG_SETMASK, &children, NULL);
    return r;
}

bool command_reap(struct command *command)
{
    struct signalfd_siginfo event;
    while (read(command->events, &event, sizeof(event)) > 0)
        continue;

    for (;;) {
        siginfo_t child = {0};
        if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) < 0 || child.si_pid == 0)
            return command->pid != 0;
        if (child.si_pid == command->pid) {
            forward_to = command->pid = 0;
            command->status = child.si_status + (child.si_code == CLD_EXITED ? 0 : 128);
        }
        waitpid(child.si_pid, NULL, 0);
    }
}
