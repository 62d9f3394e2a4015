#include "daemon/disposal.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "proto/base/clock.h"

#define NUDGE_SIGNAL SIGURG
#define NUDGE_SPACING_NS NS_PER_MS

static void nudge_on_signal(int signal __attribute__((unused)))
{
}

int nudge_init(struct nudge *nudge)
{
    struct sigaction action = {.sa_handler = nudge_on_signal, .sa_flags = SA_RESTART};
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = NUDGE_SIGNAL};
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, NUDGE_SIGNAL);
    nudge->made = sigaction(NUDGE_SIGNAL, &action, NULL) == 0 &&
                  sigprocmask(SIG_UNBLOCK, &signals, NULL) == 0 &&
                  timer_create(CLOCK_MONOTONIC, &event, &nudge->timer) == 0;
    return nudge->made ? 0 : -errno;
}

void nudge_deinit(struct nudge *nudge)
{
    if (nudge->made)
        timer_delete(nudge->timer);
    nudge->made = false;
}

void nudge_set(const struct nudge *nudge, bool on)
{
    struct timespec spacing = {.tv_nsec = on ? NUDGE_SPACING_NS : 0};
    if (nudge->made)
        timer_settime(nudge->timer, 0, &(struct itimerspec){spacing, spacing}, NULL);
}

bool disposal_is_busy(struct disposal *disposal)
{
    for (size_t i = disposal->count; i-- > 0;)
        if (pthread_tryjoin_np(disposal->threads[i], NULL) == 0)
            disposal->threads[i] = disposal->threads[--disposal->count];
    return disposal->count == DISPOSALS_MAX;
}

static void *disposal_run(void *argument)
{
    int fd = *(int *)argument;
    free(argument);
    close(fd);
    return NULL;
}

void disposal_take(struct disposal *disposal, int fd)
{
    int *argument = malloc(sizeof(*argument));
    if (argument)
        *argument = fd;
    if (argument &&
        pthread_create(&disposal->threads[disposal->count], NULL, disposal_run, argument) == 0) {
        disposal->count++;
    } else {
        free(argument);
        close(fd);
    }

    /* A close gives up the number before it blocks, and no other thread keeps a new descriptor. */
    while (fcntl(fd, F_GETFD) >= 0)
        sched_yield();
}

void disposal_deinit(struct disposal *disposal)
{
    (void)disposal_is_busy(disposal);
    while (disposal->count > 0)
        pthread_detach(disposal->threads[--disposal->count]);
}
