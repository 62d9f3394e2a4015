#include "ctl/commands/run/reel_copy.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "ctl/commands/run/launcher.h"
#include "ctl/commands/run/process.h"
#include "ctl/render/message.h"
#include "proto/base/clock.h"
#include "proto/base/descriptors.h"
#include "proto/base/folder.h"
#include "proto/base/text.h"

/* A host or a rank may start its part of a job up to this long after another has ended. */
#define START_LAG_NS (60 * NS_PER_S)

#define DYING_TIMEOUT_NS (10 * NS_PER_S)
#define STANDBY_POLL_MS 50

#define OPEN_FLAGS (O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

/* A file, and the run that it holds. */
struct reel_identity {
    struct stat status;
    struct header_record *header; /* NULL if it is not a reel */
};

static void reel_identity_deinit(struct reel_identity *identity)
{
    codec_free(identity->header);
}

static struct reel_identity reel_identify(int fd)
{
    struct reel_identity identity = {0};
    if (fd >= 0 && fstat(fd, &identity.status) == 0)
        identity.header = reel_read_header(fd);
    if (identity.header && !(identity.header->id && identity.header->host))
        codec_free(TAKE(identity.header));
    return identity;
}

static bool header_is_of_run(const struct header_record *header, const struct header_record *run)
{
    return header && run && text_equal(header->id, run->id);
}

static bool session_is_live(struct connection *connection, const struct header_record *header)
{
    struct request request = {.type = "watch", .name = header->name, .run = header->run};
    struct reply reply;
    connection->quiet = true;
    int r = connection_ask(connection, &request, &reply);
    connection->quiet = false;
    return r == 0 && llabs(reply.session.start_unix_ns + header->dropped_ns -
                           header->start_unix_ns) <= (header->dropped_ns ? NS_PER_S : 0);
}

/* Whether another rank of this job wrote the reel before this rank got to start. Gives 1 or 0, or
 * fails if there is no daemon. */
static int reel_is_of_job(const struct reel_identity *file, bool force,
                          struct connection *connection, const struct session_ref *ref)
{
    if (!file->header)
        return 0;
    int64_t written = file->status.st_mtim.tv_sec * NS_PER_S + file->status.st_mtim.tv_nsec;
    int64_t launched = launcher_rank_started();
    if (written >= launched)
        return 1;
    if (!text_equal(file->header->name, ref->name))
        return 0;

    int r = connection_open(connection, TIME_NEVER);
    if (r < 0)
        return r;
    bool recent = written > clock_now() + clock_unix_offset() - START_LAG_NS;
    if (!text_equal(file->header->host, connection->hello->host))
        return recent;

    /* A late rank of an unknown launcher looks like a second job. To refuse it would stop the job,
     * whereas a second file loses nothing. */
    if (recent && launched == TIME_NEVER && !force && !isatty(STDIN_FILENO))
        return 1;
    return session_is_live(connection, file->header);
}

static int folder_prepare(const char *path)
{
    /* With the slash, the folder is made as its parents are: for all whom the umask lets in. */
    AUTO_FREE char *name = text_format("%s/", path);
    int r = folder_make_private(name, 0777);
    if (r == 0 && eaccess(name, W_OK | X_OK) < 0)
        r = -errno;
    return r < 0 ? fail(r, "cannot write into '%s': %m", path) : 0;
}

/* The output is only tried here, and is made once the command has ended. Until then the command
 * may do as it likes with the folder. */
int reel_copy_prepare(struct reel_copy *copy, struct connection *connection,
                      const struct session_ref *ref)
{
    const char *path = copy->path;
    if (!path)
        return 0;
    if (text_equal(path, "-"))
        return fail_usage("-o needs a file: standard output belongs to the command");

    struct stat status = {0};
    bool absent = lstat(path, &status) < 0;
    (void)stat(path, &status);
    copy->is_folder = S_ISDIR(status.st_mode) || text_equal(strrchr(path, '/'), "/");
    if (copy->is_folder)
        return folder_prepare(path);

    int of_job = copy->joins && absent;
    if (copy->joins && !absent && S_ISREG(status.st_mode)) {
        AUTO_CLOSE int fd = open(path, O_RDONLY | OPEN_FLAGS);
        CLEANUP(reel_identity_deinit) struct reel_identity file = reel_identify(fd);
        if ((of_job = reel_is_of_job(&file, copy->force, connection, ref)) < 0)
            return of_job;
        if (!of_job)
            copy->earlier = TAKE(file.header);
    }
    int r = output_file_open(&copy->pipe, path, copy->force || of_job);
    if (copy->pipe.target)
        output_file_deinit(&copy->pipe);
    return r;
}

enum verdict {
    VERDICT_CREATE,
    VERDICT_REPLACE,
    VERDICT_KEEP,   /* the file has all that we have */
    VERDICT_REFUSE, /* the file is not ours to replace */
};

/* `fd` is the file at `path`, if that can be opened. */
static enum verdict reel_copy_judge(const struct reel_copy *copy, const struct reel_identity *reel,
                                    const char *path, int fd)
{
    if (fd < 0 && lstat(path, &(struct stat){0}) < 0)
        return VERDICT_CREATE;

    CLEANUP(reel_identity_deinit) struct reel_identity file = reel_identify(fd);
    if (header_is_of_run(file.header, reel->header))
        return (ORDER(file.header->dropped_bytes, reel->header->dropped_bytes)
                    ?: ORDER(file.status.st_size, reel->status.st_size)) < 0
                   ? VERDICT_REPLACE
                   : VERDICT_KEEP;
    bool of_job = copy->joins && file.header && !header_is_of_run(file.header, copy->earlier);
    return copy->force && !of_job ? VERDICT_REPLACE : VERDICT_REFUSE;
}

/* Opens the file that is at `path`, and keeps other ranks from replacing it until it is closed.
 * NFS locks only a file that is open for writing. A file system without locks does without. */
static int file_lock(const char *path)
{
    for (;;) {
        AUTO_CLOSE int fd = open(path, O_RDWR | OPEN_FLAGS);
        if (fd < 0 && errno != ENOENT)
            fd = open(path, O_RDONLY | OPEN_FLAGS);
        struct stat locked, current;
        if (fd < 0 || flock(fd, LOCK_EX) < 0 ||
            (fstat(fd, &locked) == 0 && stat(path, &current) == 0 &&
             locked.st_ino == current.st_ino))
            return fd_take(&fd);
    }
}

/* Gives 1 if the reel is at `path`, and 0 if another file is in the way. */
static int reel_copy_place(const struct reel_copy *copy, const struct reel_identity *reel, int fd,
                           const char *path)
{
    CLEANUP(output_file_deinit) struct output_file output = {0};

    /* The lock is not held while we copy, so the file is judged before that and again after it. */
    for (;;) {
        AUTO_CLOSE int locked = file_lock(path);
        enum verdict verdict = reel_copy_judge(copy, reel, path, locked);
        if (verdict == VERDICT_KEEP || verdict == VERDICT_REFUSE)
            return verdict == VERDICT_KEEP;

        int r;
        if (output.stream) {
            r = output_file_publish(&output, verdict == VERDICT_REPLACE);
            if (r != -EEXIST)
                return r < 0 ? output_file_fail(&output, r) : 1;
            continue;
        }
        fd_close(&locked);
        if ((r = output_file_open(&output, path, true)) < 0)
            return r;
        if ((r = stream_copy(output.stream, fd, reel->status.st_size)) < 0 ||
            (r = output_file_sync(&output)) < 0)
            return output_file_fail(&output, r);
    }
}

/* Appends a name that no other run has. NAME@RUN is not enough, since each state folder numbers its
 * own runs. */
static void name_append_run(struct buffer *name, const struct reel_identity *reel,
                            const char *label)
{
    for (const char *at = reel->header ? reel->header->host : ""; *at; at++)
        buffer_printf(name, "%c", isalnum((unsigned char)*at) || *at == '-' ? *at : '_');
    buffer_printf(name, "%s%s.%.8s.reel", reel->header ? "." : "", label,
                  reel->header ? reel->header->id : "empty");
}

int reel_copy_write(struct reel_copy *copy, const struct opened_reel *source)
{
    const char *path = copy->path;
    int r;
    if (copy->pipe.stream) {
        r = stream_copy(copy->pipe.stream, source->fd, COPY_ALL);
        return r < 0 ? output_file_fail(&copy->pipe, r) : output_file_commit(&copy->pipe);
    }

    CLEANUP(reel_identity_deinit) struct reel_identity reel = reel_identify(source->fd);
    r = copy->is_folder ? folder_prepare(path) : reel_copy_place(copy, &reel, source->fd, path);
    if (r != 0)
        return MIN(r, 0);
    if (!copy->is_folder && !copy->joins)
        return output_file_fail(&(struct output_file){.name = path}, -EEXIST);

    CLEANUP(buffer_deinit) struct buffer name = {0};
    const char *suffix = strrchr(path, '.');
    if (copy->is_folder)
        buffer_printf(&name, "%s/", path);
    else
        buffer_printf(&name, "%.*s.",
                      (int)(text_equal(suffix, ".reel") ? (size_t)(suffix - path) : strlen(path)),
                      path);
    name_append_run(&name, &reel, source->label);
    r = reel_copy_place(copy, &reel, source->fd, buffer_text(&name));
    if (r == 0)
        return output_file_fail(&(struct output_file){.name = buffer_text(&name)}, -EEXIST);
    if (r > 0 && !copy->is_folder)
        note("'%s' holds another run, so %s is in '%s'; -o FOLDER/ keeps a job's runs together",
             path, source->label, buffer_text(&name));
    return MIN(r, 0);
}

static void standby_write(struct reel_copy *copy, struct connection *connection,
                          const struct session_ref *ref)
{
    CLEANUP(opened_reels_deinit) opened_reels reels = {0};
    if (reel_open(connection, ref->name, ref->run, &reels) == 0)
        reel_copy_write(copy, reels.items);
}

/* The standby waits outside the job's process group, with none of its descriptors. It exits on a
 * byte from `run`, and writes the copy if `run` dies without sending one. */
_Noreturn static void standby_run(struct reel_copy *copy, struct connection *connection,
                                  const struct session_ref *ref, pid_t command, int socket)
{
    setsid();
    connection_close(connection);
    int null = open("/dev/null", O_WRONLY);
    dup2(socket, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
    dup2(null, STDERR_FILENO);
    descriptors_close_from(STDERR_FILENO + 1);
    if (read(STDIN_FILENO, &(char){0}, 1) > 0)
        _exit(0);

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    while (process_status_read(command).alive)
        poll(NULL, 0, STANDBY_POLL_MS);
    standby_write(copy, connection, ref);

    /* The run ends only when the daemon has seen all of the killed rank's processes go. */
    struct request watch = {.type = "watch", .name = ref->name, .run = ref->run};
    struct reply reply;
    int64_t deadline = clock_now() + DYING_TIMEOUT_NS;
    while (connection_ask(connection, &watch, &reply) == 0 &&
           !text_equal(reply.session.state, STATE_STOPPED) && clock_now() < deadline)
        poll(NULL, 0, STANDBY_POLL_MS);
    standby_write(copy, connection, ref);
    _exit(0);
}

/* The job runs by now, so a failure here costs only the standby. */
void reel_copy_start_standby(struct reel_copy *copy, struct connection *connection,
                             const struct session_ref *ref, pid_t command)
{
    int sockets[2];
    if (!copy->path || !copy->joins || copy->pipe.stream ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) < 0)
        return;
    AUTO_CLOSE int ours = sockets[0], theirs = sockets[1];
    pid_t pid = fork();
    if (pid == 0)
        standby_run(copy, connection, ref, command, theirs);
    if (pid > 0) {
        copy->standby = pid;
        copy->standby_socket = fd_take(&ours);
    }
}

void reel_copy_deinit(struct reel_copy *copy)
{
    if (copy->standby) {
        if (send(copy->standby_socket, "", 1, MSG_NOSIGNAL) > 0) {
            kill(copy->standby, SIGCONT);
            waitpid(copy->standby, NULL, 0);
        }
        close(copy->standby_socket);
    }
    output_file_deinit(&copy->pipe);
    codec_free(copy->earlier);
    *copy = (struct reel_copy){0};
}
