#include "ctl/commands/serve/listener.h"

#include <netdb.h>
#include <string.h>

#include "ctl/render/message.h"
#include "proto/base/cleanup.h"
#include "proto/base/text.h"

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

static int address_resolve(const char *address, struct addrinfo **found)
{
    const char *colon = strrchr(address, ':');
    bool bracketed = colon && *address == '[' && colon[-1] == ']';
    if (!colon || (!bracketed && strchr(address, ':') != colon) || !text_is_number(colon + 1) ||
        strtoull(colon + 1, NULL, 10) > UINT16_MAX)
        return fail_usage("--listen: '%s' is not ADDR:PORT, such as 0.0.0.0:9840 or [::1]:9840",
                          address);

    AUTO_FREE char *host = bracketed ? strndup(address + 1, (size_t)(colon - address) - 2)
                                     : strndup(address, (size_t)(colon - address));
    if (!host)
        return -ENOMEM;
    struct addrinfo hints = {.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    int error = getaddrinfo(*host ? host : NULL, colon + 1, &hints, found);
    return error ? fail(-ENOENT, "--listen: cannot look up '%s': %s; give an address of this host",
                        host, gai_strerror(error))
                 : 0;
}

static int socket_listen(const struct addrinfo *address)
{
    AUTO_CLOSE int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
        return -errno;
    return fd_take(&fd);
}

static void socket_describe(int fd, struct buffer *text)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof(address);
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    if (getsockname(fd, (struct sockaddr *)&address, &size) == 0)
        (void)getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), port, sizeof(port),
                          NI_NUMERICHOST | NI_NUMERICSERV);
    buffer_printf(text, address.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

int listener_open(const char *address, struct buffer *bound)
{
    CLEANUP(freeaddrinfop) struct addrinfo *found = NULL;
    int r = address_resolve(address, &found);
    if (r < 0)
        return r;

    /* A name may stand for a kind of address that this host has turned off. */
    r = -EADDRNOTAVAIL;
    for (const struct addrinfo *each = found; each && (r == -EADDRNOTAVAIL || r == -EAFNOSUPPORT);
         each = each->ai_next)
        r = socket_listen(each);
    if (r < 0)
        return fail(r, "cannot listen on %s: %m; choose another address with --listen", address);
    socket_describe(r, bound);
    return r;
}
