#include "libclient/listener.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <signal.h>
#include <sys/socket.h>

bool background_thread_start(pthread_t *thread, void *(*run)(void *))
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int r = pthread_create(thread, NULL, run, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return r == 0;
}

void listener_listen(int socket)
{
    /* Unlike poll, recv holds on to the socket and not to its number. So the connection outlives an
     * application's closing of all descriptors, and its end is still noticed. */
    static char ignored;
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
    recv(socket, &ignored, 1, MSG_PEEK);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
}

void listener_join(pthread_t thread, bool interrupt)
{
    /* pthread_cancel aborts the process if it cannot load the unwinder. */
    if (interrupt && !dlopen(LIBGCC_S_SO, RTLD_NOW)) {
        pthread_detach(thread);
        return;
    }
    if (interrupt)
        pthread_cancel(thread);
    pthread_join(thread, NULL);
}
