#include "ctl/commands/run/group_watch.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "ctl/commands/run/process.h"
#include "proto/base/cleanup.h"
#include "proto/base/clock.h"
#include "proto/base/descriptors.h"

/* A question needs a timeout, since the probe cannot answer while it is stopped. */
#define ANSWER_TIMEOUT_NS (500 * NS_PER_MS)
#define COMMAND_POLL_MS 50

/* A question with this in place of a signal's number comes from group_watch_await_command. */
#define AWAIT_COMMAND 0

/* Asks whether a signal has arrived. The answer is the same message, with `received` set. */
struct question {
    int64_t time; /* tells an answer from a late one to an earlier question */
    int number;
    pid_t sender;
    int received;
    int padding; /* so that no byte is sent uninitialised */
};

/* Answers the next question on standard input. False once `run` has closed its end. */
static bool question_answer(struct question *question)
{
    if (recv(STDIN_FILENO, question, sizeof(*question), 0) != sizeof(*question))
        return false;
    if (question->number == AWAIT_COMMAND)
        return true;

    sigset_t wanted;
    siginfo_t info;
    sigemptyset(&wanted);
    sigaddset(&wanted, question->number);
    question->received =
        sigtimedwait(&wanted, &info, &(struct timespec){0}) > 0 && info.si_pid == question->sender;
    send(STDIN_FILENO, question, sizeof(*question), MSG_NOSIGNAL);
    return true;
}

static void descriptors_keep_only(int socket)
{
    dup2(socket, STDIN_FILENO);
    descriptors_close_from(STDIN_FILENO + 1);
}

_Noreturn static void probe_run(int socket)
{
    descriptors_keep_only(socket);
    while (question_answer(&(struct question){0}))
        continue;
    _exit(0);
}

struct group_watcher {
    pid_t run, command, probe;
    pid_t session; /* the job's; a command that has left it gets nothing passed on */
    bool relays;
};

/* Passes the probe's stop, continuation or death on to the command. False once the probe has gone.
 */
static bool watcher_follow_probe(const struct group_watcher *watcher, int wait_options)
{
    int status;
    pid_t changed = waitpid(watcher->probe, &status, wait_options);
    if (changed <= 0)
        return changed == 0;

    pid_t session = getsid(watcher->command);
    int number = WIFSTOPPED(status) ? SIGSTOP : WIFCONTINUED(status) ? SIGCONT : SIGKILL;
    if (watcher->relays && !WIFEXITED(status) && (session == watcher->session || session < 0))
        kill(-watcher->command, number);
    return number != SIGKILL;
}

static void signal_interrupt(int number __attribute__((unused)))
{
}

_Noreturn static void watcher_run(struct group_watcher watcher, int socket, int probe_socket)
{
    if ((watcher.probe = fork()) == 0)
        probe_run(probe_socket);
    if (watcher.probe < 0)
        _exit(1);
    setsid();
    descriptors_keep_only(socket);

    sigset_t all_but_children;
    sigfillset(&all_but_children);
    sigdelset(&all_but_children, SIGCHLD);
    signal(SIGCHLD, signal_interrupt);

    struct question last = {.number = -1};
    while (watcher_follow_probe(&watcher, WNOHANG | WUNTRACED | WCONTINUED)) {
        bool awaiting = last.number == AWAIT_COMMAND;
        struct timespec pause = {.tv_nsec = COMMAND_POLL_MS * NS_PER_MS};
        int ready = ppoll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1,
                          awaiting ? &pause : NULL, &all_but_children);
        if (ready > 0 && !question_answer(&last)) {
            kill(watcher.probe, SIGCONT);
            watcher_follow_probe(&watcher, 0);
            break;
        }
        if (ready == 0 && !process_status_read(watcher.command).stopped)
            kill(watcher.run, SIGCONT);
    }
    _exit(0);
}

int group_watch_start(struct group_watch *watch, pid_t command, bool relays)
{
    struct group_watcher watcher = {getpid(), command, .session = getsid(0), .relays = relays};
    int to_watcher[2], to_probe[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, to_watcher) < 0)
        return -errno;
    AUTO_CLOSE int ours = to_watcher[0], watchers = to_watcher[1];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, to_probe) < 0)
        return -errno;
    AUTO_CLOSE int also_ours = to_probe[0], probes = to_probe[1];

    pid_t pid = fork();
    if (pid < 0)
        return -errno;
    if (pid == 0)
        watcher_run(watcher, watchers, probes);
    *watch = (struct group_watch){pid, fd_take(&ours), fd_take(&also_ours)};
    return 0;
}

void group_watch_stop(struct group_watch *watch)
{
    if (!watch->watcher)
        return;
    close(watch->probe_socket);
    close(watch->watcher_socket);

    /* A watcher that died early has been reaped already. */
    if (waitpid(watch->watcher, NULL, WNOHANG) == 0) {
        kill(watch->watcher, SIGCONT);
        waitpid(watch->watcher, NULL, 0);
    }
    *watch = (struct group_watch){0};
}

static bool question_ask(int socket, int number, pid_t sender)
{
    struct question question = {clock_now(), number, sender, false, 0}, answer = {0};
    if (send(socket, &question, sizeof(question), MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
        return false;
    while (answer.time != question.time)
        if (poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1,
                 clock_poll_timeout(question.time + ANSWER_TIMEOUT_NS)) <= 0 ||
            recv(socket, &answer, sizeof(answer), 0) <= 0)
            return false;
    return answer.received;
}

/* The kernel signals a group's newest member first, so the probe has the signal before we do. If
 * the watcher has it too, the sender went by name, as pkill does, and may have left out the
 * command. The watcher's answer also shows that it has finished passing on any SIGSTOP. */
bool group_watch_confirm(const struct group_watch *watch, int number, pid_t sender)
{
    if (!watch->watcher)
        return false;
    bool inside = question_ask(watch->probe_socket, number, sender);
    bool outside = question_ask(watch->watcher_socket, number, sender);
    return inside && !outside;
}

void group_watch_await_command(const struct group_watch *watch)
{
    struct question question = {.number = AWAIT_COMMAND};
    if (watch->watcher)
        send(watch->watcher_socket, &question, sizeof(question), MSG_NOSIGNAL | MSG_DONTWAIT);
}
