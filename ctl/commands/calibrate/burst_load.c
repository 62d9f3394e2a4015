#include "ctl/commands/calibrate/burst_load.h"

#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "ctl/render/message.h"
#include "proto/base/cleanup.h"
#include "proto/base/clock.h"

/* The lengths of bursts and rests lie between these, evenly on a logarithmic scale. So they do not
 * line up with any sensor's period, and some are shorter than any sensor's window. */
#define SHORTEST_S 0.008
#define LONGEST_S 0.3

/* The first answer may wait for a framework's start. */
#define FIRST_ANSWER_NS (60 * NS_PER_S)
#define ANSWER_NS (10 * NS_PER_S)

/* The first burst raises the GPU's clocks. */
#define WARM_UP_S 0.5

/* How far a load's clock may seem to lie from ours. */
#define CLOCK_SLACK_S 0.1

struct burst_load {
    const char *name;
    pid_t pid;
    int fd; /* its input and output */
    const volatile sig_atomic_t *interrupted;
};

static int burst_load_start(struct burst_load *load, const char *const *command)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail(-errno, "cannot start the load: %m");
    AUTO_CLOSE int theirs = ends[1];
    load->fd = ends[0];

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int r = posix_spawn_file_actions_adddup2(&actions, theirs, STDIN_FILENO)
                ?: posix_spawn_file_actions_adddup2(&actions, theirs, STDOUT_FILENO);
    r = r ?: posix_spawnp(&load->pid, *command, &actions, NULL, (char *const *)command, environ);
    posix_spawn_file_actions_destroy(&actions);
    return r ? fail(-r, "cannot start the load '%s': %m", *command) : 0;
}

static void burst_load_end(struct burst_load *load)
{
    fd_close(&load->fd);
    if (load->pid > 0 && kill(load->pid, SIGKILL) == 0)
        waitpid(load->pid, NULL, 0);
}

static int burst_load_read_line(const struct burst_load *load, int64_t deadline, char *line,
                                size_t size)
{
    for (size_t length = 0; length + 1 < size && !strchr(line, '\n');) {
        struct pollfd polled = {.fd = load->fd, .events = POLLIN};
        int ready = *load->interrupted ? 0 : poll(&polled, 1, clock_poll_timeout(deadline));
        if (*load->interrupted)
            return -EINTR;
        if (ready == 0)
            return fail(-ETIMEDOUT, "the load '%s' does not answer; it must flush each line",
                        load->name);
        ssize_t got = read(load->fd, line + length, size - 1 - length);
        if (got <= 0)
            return fail(-EPIPE, "the load '%s' ended early", load->name);
        length += (size_t)got;
    }
    line[strcspn(line, "\n")] = '\0';
    return 0;
}

static double unix_now_s(void)
{
    return (double)(clock_now() + clock_unix_offset()) / 1e9;
}

static int burst_load_ask(const struct burst_load *load, double length_s, int64_t timeout_ns,
                          windows *bursts)
{
    char order[32], line[128] = "", *rest;
    double asked_s = unix_now_s();
    int length = snprintf(order, sizeof(order), "%.4f\n", length_s);
    (void)send(load->fd, order, (size_t)length, MSG_NOSIGNAL); /* reading shows any failure */
    int r = burst_load_read_line(load, clock_now() + timeout_ns, line, sizeof(line));
    if (r < 0)
        return r;

    double start_s = strtod(line, &rest), end_s = strtod(rest, NULL);
    if (!(asked_s - CLOCK_SLACK_S < start_s && start_s < end_s &&
          end_s < unix_now_s() + CLOCK_SLACK_S))
        return fail(-EBADMSG,
                    "the load '%s' printed '%s', and not the Unix times in seconds at which its "
                    "burst began and ended",
                    load->name, line);
    windows_add(bursts, llround(start_s * 1e9), llround(end_s * 1e9));
    return 0;
}

static double random_length_s(unsigned short state[static 3])
{
    return SHORTEST_S * pow(LONGEST_S / SHORTEST_S, erand48(state));
}

int burst_load_run(const char *const *command, int64_t duration_ns,
                   const volatile sig_atomic_t *interrupted, windows *bursts)
{
    CLEANUP(burst_load_end)
    struct burst_load load = {*command, .fd = -1, .interrupted = interrupted};
    unsigned short state[3] = {1, 2, 3};
    int r = burst_load_start(&load, command)
                ?: burst_load_ask(&load, WARM_UP_S, FIRST_ANSWER_NS, bursts);
    for (int64_t end = clock_now() + duration_ns, due = progress_start();
         r == 0 && clock_now() < end;) {
        progress_show(&due, "measuring for %d s more", (int)((end - clock_now()) / NS_PER_S));
        usleep((useconds_t)(random_length_s(state) * 1e6));
        r = burst_load_ask(&load, random_length_s(state), ANSWER_NS, bursts);
    }
    note_erase();
    return r;
}
