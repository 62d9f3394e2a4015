/* Preloaded, this answers KFD's ioctl for a node's events. The descriptor that it gives is
 * connected to the socket $FAKE_KFD_EVENTS/GPU_ID, where a test plays the kernel's part. */
#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

/* AMDKFD_IOC_SMI_EVENTS. Its argument is the node's `gpu_id`, and room for the descriptor. */
#define SMI_EVENTS 0xc0084b1f

int ioctl(int fd, unsigned long request, ...)
{
    va_list list;
    va_start(list, request);
    uint32_t *arguments = va_arg(list, uint32_t *);
    va_end(list);
    if (request != SMI_EVENTS)
        return (int)syscall(SYS_ioctl, fd, request, arguments);

    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "%s/%u", getenv("FAKE_KFD_EVENTS"),
             arguments[0]);
    int events = socket(AF_UNIX, SOCK_STREAM, 0);
    if (connect(events, (struct sockaddr *)&address, sizeof(address)) < 0) {
        close(events);
        errno = EINVAL;
        return -1;
    }
    arguments[1] = (uint32_t)events;
    return 0;
}
