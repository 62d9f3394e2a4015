#include "daemon/service/listener.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "proto/wire.h"

static int listener_inherit(struct listener *listener, int count, struct buffer *why)
{
    int fd = SD_LISTEN_FDS_START;
    if (count != 1 || sd_is_socket_unix(fd, SOCK_STREAM, true, NULL, 0) <= 0 ||
        fcntl(fd, F_SETFL, O_NONBLOCK) < 0)
        return FAIL(why, -EINVAL, "systemd must pass exactly one listening Unix stream socket");
    *listener = (struct listener){.fd = fd};
    return 0;
}

/* Only a socket that nobody answers is ours to remove. */
static int socket_clear(const char *path, struct buffer *why)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return 0;
    if (!S_ISSOCK(status.st_mode))
        return FAIL(why, -EEXIST, "%s exists and is not a socket; choose another --socket", path);

    AUTO_CLOSE int probe = wire_connect(path);
    if (probe >= 0 || probe == -EAGAIN)
        return FAIL(why, -EWOULDBLOCK,
                    "a daemon answers at %s already; stop it, or choose another --socket", path);
    if (probe == -ECONNREFUSED)
        (void)unlink(path);
    return 0;
}

static int listener_bind(struct listener *listener, const char *path, struct buffer *why)
{
    int r = socket_clear(path, why);
    AUTO_FREE char *copy = strdup(path);
    if (r < 0)
        return r;

    /* Anyone who can reach the socket may connect: access goes by credentials. Other threads give
     * their files exact modes, so clearing the mask for a moment is safe. */
    mode_t mask = umask(0);
    if (copy)
        (void)mkdir(dirname(copy), 0755);
    r = wire_listen(path);
    umask(mask);
    if (r < 0)
        return FAIL(why, r, "cannot listen at %s: %s; choose another --socket", path, strerror(-r));
    (void)chmod(path, 0666);
    *listener = (struct listener){.fd = r, .own_path = strdup(path)};
    (void)lstat(path, &listener->file);
    return 0;
}

int listener_open(struct listener *listener, const char *path, struct buffer *why)
{
    int inherited = sd_listen_fds(true);
    return inherited ? listener_inherit(listener, inherited, why)
                     : listener_bind(listener, path, why);
}

/* Once the socket's file has been removed, another daemon may have bound the path. */
static bool listener_has_its_path(const struct listener *listener)
{
    struct stat file;
    return listener->own_path && lstat(listener->own_path, &file) == 0 &&
           file.st_dev == listener->file.st_dev && file.st_ino == listener->file.st_ino;
}

int listener_replace(const struct listener *listener, struct listener *fresh, const char *path,
                     struct buffer *why)
{
    if (!listener->own_path || listener_has_its_path(listener))
        return 0;
    return listener_bind(fresh, path, why) ?: 1;
}

void listener_close(struct listener *listener)
{
    if (listener_has_its_path(listener))
        (void)unlink(listener->own_path);
    free(TAKE(listener->own_path));
    fd_close(&listener->fd);
}
