#include "daemon/storage/writer.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "proto/base/cleanup.h"

struct queue {
    struct write_job *first, *last;
};

struct frame_writer {
    pthread_t thread;
    bool started;
    int finished_fd;
    sd_event_source *source;

    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t changed;
    struct queue waiting, finished;
    bool closing;
};

static void queue_push(struct queue *queue, struct write_job *job)
{
    job->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = job;
    queue->last = job;
}

static struct write_job *queue_pop(struct queue *queue)
{
    struct write_job *job = queue->first;
    if (job)
        queue->first = job->next;
    return job;
}

static void *writer_run(void *argument)
{
    struct frame_writer *writer = argument;
    CLEANUP(write_scratch_deinit) struct write_scratch scratch = {0};

    pthread_mutex_lock(&writer->mutex);
    while (writer->waiting.first || !writer->closing) {
        struct write_job *job = queue_pop(&writer->waiting);
        if (!job) {
            pthread_cond_wait(&writer->changed, &writer->mutex);
            continue;
        }
        pthread_mutex_unlock(&writer->mutex);
        write_job_perform(job, &scratch);
        if (job->last) /* a run has ended, and the daemon may now lie idle for days */
            write_scratch_deinit(&scratch);
        pthread_mutex_lock(&writer->mutex);
        if (!writer->finished.first)
            eventfd_write(writer->finished_fd, 1);
        queue_push(&writer->finished, job);
    }
    pthread_mutex_unlock(&writer->mutex);
    return NULL;
}

static int writer_on_finished(sd_event_source *source __attribute__((unused)), int fd,
                              uint32_t events __attribute__((unused)), void *argument)
{
    struct frame_writer *writer = argument;
    eventfd_t count;
    eventfd_read(fd, &count);

    pthread_mutex_lock(&writer->mutex);
    struct queue finished = writer->finished;
    writer->finished = (struct queue){0};
    pthread_mutex_unlock(&writer->mutex);

    for (struct write_job *job; (job = queue_pop(&finished));)
        job->done(job);
    return 0;
}

int writer_new(struct frame_writer **made, sd_event *event)
{
    struct frame_writer *writer = malloc(sizeof(*writer));
    if (!writer)
        return -ENOMEM;

    *writer = (struct frame_writer){
        .finished_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    int r = writer->finished_fd < 0 ? -errno
                                    : sd_event_add_io(event, &writer->source, writer->finished_fd,
                                                      EPOLLIN, writer_on_finished, writer);
    if (r >= 0)
        r = -pthread_create(&writer->thread, NULL, writer_run, writer);
    if (r < 0) {
        writer_free(writer);
        return r;
    }
    writer->started = true;
    *made = writer;
    return 0;
}

void writer_free(struct frame_writer *writer)
{
    if (!writer)
        return;

    if (writer->started) {
        pthread_mutex_lock(&writer->mutex);
        writer->closing = true;
        pthread_cond_signal(&writer->changed);
        pthread_mutex_unlock(&writer->mutex);
        pthread_join(writer->thread, NULL);
    }
    sd_event_source_disable_unref(writer->source);
    fd_close(&writer->finished_fd);
    free(writer);
}

void writer_submit(struct frame_writer *writer, struct write_job *job)
{
    pthread_mutex_lock(&writer->mutex);
    queue_push(&writer->waiting, job);
    pthread_mutex_unlock(&writer->mutex);
    pthread_cond_signal(&writer->changed);
}
