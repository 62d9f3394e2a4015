#include "daemon/sampler/watchdog.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

#include "daemon/sampler/backend.h"
#include "daemon/sampler/reason.h"
#include "proto/base/lock.h"

#define SIGNAL_STACK_SIZE (64 << 10)

struct note {
    const char *gpu, *source;
    int64_t timeout_ns;
};

struct start {
    size_t slot;
    void (*run)(void *);
    void *argument;
};

static const int crash_signals[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};

static struct watchdog_table *watchdog;
static struct sigaction earlier_actions[NSIG];
static pthread_mutex_t aside_lock = PTHREAD_MUTEX_INITIALIZER;
static struct want_message *aside; /* a clone, for its `set_aside` */

static _Thread_local struct watchdog_slot *own_slot;
static _Thread_local struct note operation;

static void crash_mark(int number)
{
    if (own_slot && own_slot->deadline)
        own_slot->crashed = 1;
    sigaction(number, &earlier_actions[number], NULL);
    raise(number);
}

int watchdog_open(int fd)
{
    void *mapped = mmap(NULL, sizeof(*watchdog), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        return -errno;
    watchdog = mapped;

    struct sigaction action = {.sa_handler = crash_mark, .sa_flags = SA_ONSTACK};
    for (size_t i = 0; i < COUNT_OF(crash_signals); i++)
        sigaction(crash_signals[i], &action, &earlier_actions[crash_signals[i]]);
    return 0;
}

static void *thread_main(void *argument)
{
    struct start start = *(struct start *)argument;
    free(argument);
    own_slot = &watchdog->slots[start.slot];

    /* The crash handler needs a stack of its own when a library has overrun the thread's. */
    AUTO_FREE void *stack = malloc(SIGNAL_STACK_SIZE);
    stack_t earlier;
    bool switched = stack && sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = SIGNAL_STACK_SIZE},
                                         &earlier) == 0;
    start.run(start.argument);
    if (switched)
        sigaltstack(&earlier, NULL);
    return NULL;
}

int watchdog_start_thread(size_t slot, void (*run)(void *), void *argument)
{
    struct start *start = malloc(sizeof(*start));
    if (!start)
        return -ENOMEM;
    *start = (struct start){slot, run, argument};

    pthread_t thread;
    int error = pthread_create(&thread, NULL, thread_main, start);
    if (error)
        free(start);
    else
        pthread_detach(thread);
    return -error;
}

int watchdog_set_aside(set_aside_list list)
{
    struct want_message *clone =
        codec_clone(&want_schema, &(struct want_message){.set_aside = list});
    if (!clone)
        return -ENOMEM;

    LOCKED(&aside_lock);
    codec_free(aside);
    aside = clone;
    return 0;
}

/* The daemon's keys come from the watchdog table, so may be cut short. An empty key is NULL. */
static bool key_equal(const char *listed, const char *key)
{
    return strncmp(listed ?: "", key, WATCHDOG_KEY_MAX - 1) == 0;
}

const char *watchdog_aside_reason(const char *gpu, const char *source)
{
    static _Thread_local struct reason found;

    LOCKED(&aside_lock);
    if (!aside)
        return NULL;
    ARRAY_FOREACH(entry, &aside->set_aside) {
        if (key_equal(entry->gpu, gpu) && key_equal(entry->source, source)) {
            reason_set(&found, entry->reason ?: "set aside after repeated failures");
            return found.text;
        }
    }
    return NULL;
}

static void key_copy(char *to, const char *key)
{
    size_t length = strnlen(key, WATCHDOG_KEY_MAX - 1);
    memcpy(to, key, length);
    to[length] = '\0';
}

static void note_write(struct note note)
{
    own_slot->deadline = 0;
    if (!note.source)
        return;
    key_copy(own_slot->gpu, note.gpu);
    key_copy(own_slot->source, note.source);
    int64_t now = clock_now();
    atomic_store_explicit(&own_slot->began, now, memory_order_relaxed);
    own_slot->deadline = note.timeout_ns == TIME_NEVER ? TIME_NEVER : now + note.timeout_ns;
}

void watchdog_begin(const char *gpu, const char *source, int64_t timeout_ns)
{
    operation = (struct note){gpu, source, timeout_ns};
    note_write(operation);
}

void watchdog_end(void)
{
    watchdog_begin(NULL, NULL, 0);
}

void watchdog_suspend(void)
{
    note_write((struct note){0});
}

const char *call_begin(const char *gpu, const char *name, int64_t timeout_ns)
{
    const char *reason = watchdog_aside_reason(gpu, name);
    if (!reason)
        note_write((struct note){gpu, name, timeout_ns ?: CALL_TIMEOUT_NS});
    return reason;
}

void call_end(void)
{
    note_write(operation);
}
