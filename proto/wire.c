#include "proto/wire.h"

#include <endian.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "proto/base/clock.h"

#define PREFIX_SIZE sizeof(uint32_t)
#define READ_SIZE 4096
#define IDLE_CAPACITY_MAX (64 << 10)

union descriptor_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

void wire_init(struct wire *wire, int fd, size_t message_max)
{
    *wire = (struct wire){
        .fd = fd, .message_max = message_max, .descriptor_in = -1, .descriptor_out = -1};
}

void wire_deinit(struct wire *wire)
{
    fd_close(&wire->fd);
    fd_close(&wire->descriptor_in);
    fd_close(&wire->descriptor_out);
    buffer_deinit(&wire->in);
    buffer_deinit(&wire->out);
    parsed_deinit(&wire->message);
    wire_init(wire, -1, wire->message_max);
}

/* `folder` receives a descriptor that must stay open while the address is used. */
static int address_make(const char *path, struct sockaddr_un *address, int *folder)
{
    size_t room = sizeof(address->sun_path);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (*path == '\0')
        return -ENOENT;
    if ((size_t)snprintf(address->sun_path, room, "%s", path) < room)
        return 0;

    AUTO_FREE char *copy = strdup(path);
    if (!copy)
        return -ENOMEM;
    *folder = open(dirname(copy), O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (*folder < 0)
        return -errno;
    const char *slash = strrchr(path, '/');
    int length =
        snprintf(address->sun_path, room, "/proc/self/fd/%d/%s", *folder, slash ? slash + 1 : path);
    return (size_t)length < room ? 0 : -ENAMETOOLONG;
}

static int socket_open(const char *path, bool listening)
{
    struct sockaddr_un address;
    AUTO_CLOSE int folder = -1;
    int r = address_make(path, &address, &folder);
    if (r < 0)
        return r;

    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -errno;
    if (!listening)
        r = connect(fd, (struct sockaddr *)&address, sizeof(address));
    else if ((r = bind(fd, (struct sockaddr *)&address, sizeof(address))) == 0)
        r = listen(fd, SOMAXCONN);
    return r < 0 ? -errno : fd_take(&fd);
}

int wire_connect(const char *path)
{
    return socket_open(path, false);
}

int wire_listen(const char *path)
{
    return socket_open(path, true);
}

int wire_queue(struct wire *wire, const struct schema *schema, const void *message)
{
    size_t start = wire->out.size;
    uint32_t length = 0;
    buffer_append(&wire->out, &length, PREFIX_SIZE);
    codec_encode(&wire->out, schema, message);
    if (wire->out.failed) {
        wire->out.size = start;
        wire->out.failed = false;
        return -ENOMEM;
    }
    length = htobe32((uint32_t)(wire->out.size - start - PREFIX_SIZE));
    memcpy(wire->out.data + start, &length, PREFIX_SIZE);
    return 0;
}

int wire_attach(struct wire *wire, int fd)
{
    fd_close(&wire->descriptor_out);
    wire->descriptor_out = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return wire->descriptor_out < 0 ? -errno : 0;
}

/* One large message must not leave a large buffer behind on an idle connection. */
static void buffer_clear_and_shrink(struct buffer *buffer)
{
    if (buffer->capacity > IDLE_CAPACITY_MAX)
        buffer_deinit(buffer);
    buffer_clear(buffer);
}

int wire_flush(struct wire *wire)
{
    while (wire->out_sent < wire->out.size) {
        struct iovec part = {wire->out.data + wire->out_sent, wire->out.size - wire->out_sent};
        struct msghdr header = {.msg_iov = &part, .msg_iovlen = 1};
        union descriptor_space space = {.bytes = {0}};
        if (wire->descriptor_out >= 0) {
            header.msg_control = &space;
            header.msg_controllen = CMSG_SPACE(sizeof(int));
            space.header.cmsg_len = CMSG_LEN(sizeof(int));
            space.header.cmsg_level = SOL_SOCKET;
            space.header.cmsg_type = SCM_RIGHTS;
            memcpy(CMSG_DATA(&space.header), &wire->descriptor_out, sizeof(int));
        }

        ssize_t sent = sendmsg(wire->fd, &header, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent < 0 && errno == EINTR)
            continue;
        if (sent < 0)
            return -errno;
        fd_close(&wire->descriptor_out);
        wire->out_sent += (size_t)sent;
    }
    buffer_clear_and_shrink(&wire->out);
    wire->out_sent = 0;
    return 0;
}

static int wire_keep_descriptor(struct wire *wire, struct msghdr *header)
{
    const struct cmsghdr *part = CMSG_FIRSTHDR(header);
    if (part && part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_RIGHTS &&
        part->cmsg_len == CMSG_LEN(sizeof(int)))
        memcpy(&wire->descriptor_in, CMSG_DATA(part), sizeof(int));
    return header->msg_flags & MSG_CTRUNC ? -ETOOMANYREFS : 0;
}

static int wire_read(struct wire *wire)
{
    buffer_consume(&wire->in, wire->in_parsed);
    wire->in_parsed = 0;
    if (wire->in.size == 0)
        buffer_clear_and_shrink(&wire->in);

    /* Memory grows with the bytes that came, never with the length that was announced. */
    size_t room = MAX(READ_SIZE, wire->in.size);
    struct iovec part = {buffer_reserve(&wire->in, room), room};
    if (!part.iov_base)
        return -ENOMEM;

    /* The kernel drops the descriptors that find no room, which is safer than closing them. */
    union descriptor_space space;
    struct msghdr header = {.msg_iov = &part, .msg_iovlen = 1, .msg_control = &space};
    if (wire->descriptor_in < 0 && !wire->refuses_descriptors)
        header.msg_controllen = CMSG_LEN(sizeof(int));
    ssize_t size = TEMP_FAILURE_RETRY(recvmsg(wire->fd, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC));
    if (size <= 0)
        return size < 0 ? -errno : -ECONNRESET;
    wire->in.size += (size_t)size;
    return wire_keep_descriptor(wire, &header);
}

static int wire_peek(const struct wire *wire, struct bytes *body)
{
    size_t waiting = wire->in.size - wire->in_parsed;
    if (waiting < PREFIX_SIZE)
        return -EAGAIN;

    uint32_t length;
    memcpy(&length, wire->in.data + wire->in_parsed, PREFIX_SIZE);
    *body = (struct bytes){wire->in.data + wire->in_parsed + PREFIX_SIZE, be32toh(length)};
    if (body->size > wire->message_max)
        return -EMSGSIZE;
    return body->size <= waiting - PREFIX_SIZE ? 0 : -EAGAIN;
}

bool wire_has_message(const struct wire *wire)
{
    struct bytes body;
    return wire_peek(wire, &body) != -EAGAIN;
}

int wire_receive(struct wire *wire)
{
    struct bytes body;
    int r;
    while ((r = wire_peek(wire, &body)) == -EAGAIN)
        if ((r = wire_read(wire)) < 0)
            return r;
    if (r < 0)
        return r;

    wire->in_parsed += PREFIX_SIZE + body.size;
    r = codec_parse(&wire->message, &body);
    return r == 0 && body.size > 0 ? -EBADMSG : r;
}

static int wire_retry(struct wire *wire, int (*attempt)(struct wire *), short events,
                      int64_t deadline)
{
    int r;
    while ((r = attempt(wire)) == -EAGAIN) {
        int timeout = clock_poll_timeout(deadline);
        if (timeout == 0)
            return -ETIMEDOUT;
        if (poll(&(struct pollfd){.fd = wire->fd, .events = events}, 1, timeout) < 0 &&
            errno != EINTR)
            return -errno;
    }
    return r;
}

int wire_flush_until(struct wire *wire, int64_t deadline)
{
    return wire_retry(wire, wire_flush, POLLOUT, deadline);
}

int wire_receive_until(struct wire *wire, int64_t deadline)
{
    return wire_retry(wire, wire_receive, POLLIN, deadline);
}
