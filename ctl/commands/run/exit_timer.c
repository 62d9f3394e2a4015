#include "ctl/commands/run/exit_timer.h"

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "ctl/commands/run/command.h"
#include "proto/base/clock.h"

#define PRINTING_NS (100 * NS_PER_MS)

static struct {
    pthread_mutex_t lock; /* over `line`; the timer's thread keeps it while it prints and exits */
    char line[512];
    int64_t deadline;
    int status;
    bool interrupted;
} timer = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void sleep_until(int64_t time)
{
    while (clock_now() < time)
        poll(NULL, 0, clock_poll_timeout(time));
}

/* It uses no stream, since the main thread may be blocked in one. */
static void *timer_run(void *unused __attribute__((unused)))
{
    sleep_until(timer.deadline);
    pthread_mutex_lock(&timer.lock);
    if (!*timer.line) {
        pthread_mutex_unlock(&timer.lock);
        sleep_until(clock_now() + PRINTING_NS);
    } else if (poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) > 0) {
        (void)!write(STDERR_FILENO, timer.line, strlen(timer.line));
    }
    if (timer.interrupted)
        command_pass_interrupt_up();

    /* Under ThreadSanitizer, _exit flushes the streams. */
    syscall(SYS_exit_group, timer.status);
    return NULL;
}

void exit_timer_set_line(const char *line)
{
    pthread_mutex_lock(&timer.lock);
    *timer.line = '\0';
    if (line)
        snprintf(timer.line, sizeof(timer.line), "gpureel: %s\n", line);
    pthread_mutex_unlock(&timer.lock);
}

int exit_timer_start(int64_t deadline, int status, bool interrupted)
{
    pthread_t thread;
    timer.deadline = deadline;
    timer.status = status;
    timer.interrupted = interrupted;
    int error = pthread_create(&thread, NULL, timer_run, NULL);
    return error ? -error : -pthread_detach(thread);
}
