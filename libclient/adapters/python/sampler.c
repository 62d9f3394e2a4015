/* The thread that samples Python stacks, and the functions by which site/ starts it. */
#include <dlfcn.h>
#include <errno.h>
#include <gpureel.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libclient/adapters/kernels/tracer.h"
#include "libclient/adapters/python/batch.h"
#include "libclient/listener.h"
#include "proto/base/lock.h"
#include "proto/base/text.h"

/* The mean time between rounds grows with the time that has been sampled, so that a short run has
 * enough samples and a long one stays small. */
#define INTERVAL_MIN_NS (10 * NS_PER_MS)
#define INTERVAL_MAX_NS (40 * NS_PER_MS)
#define SAMPLED_PER_INTERVAL 6000

/* The interval is at least this long for each piece of memory that a round copies. A copy takes
 * under 1 us. */
#define INTERVAL_PER_READ_NS (100 * NS_PER_US)

#define ROUNDS_PER_BATCH 25
#define ATTEMPTS 4 /* at a stack that keeps changing */
#define THREADS_MAX 1024
#define IDLE_AFTER_NS (5 * NS_PER_S) /* a thread that has used no CPU for so long is left out */
#define SLICE_NS (100 * NS_PER_US)   /* the least that Linux takes */
#define FLUSH_TIMEOUT_NS (100 * NS_PER_MS)

#define SPAN_READER "_read_until_idle" /* in gpureel/_spans.py */

struct sampled_thread {
    pid_t id;
    int64_t cpu, worked_at;
    int64_t seen_at;          /* its samples reach to this time */
    uintptr_t root, new_root; /* the code of its outermost frame: as confirmed, and as last read */
};

struct stack_sampler {
    pthread_mutex_t lock; /* held through a round */
    _Atomic bool stopped;
    struct interpreter interpreter;
    pthread_t main_thread;
    pid_t main_id;

    ARRAY_OF(struct sampled_thread) threads; /* those of the latest round */
    int64_t round_at, sampled_ns, interval_ns;
    unsigned rounds; /* in the batch */
    unsigned seed;
    struct python_stack stack;
    struct source_walk walk;
    struct stack_batch batch;
};

static struct python_folders folders;
static struct interpreter interpreter;
static pthread_key_t main_key; /* for its destructor */

/* Never freed. A forked child makes its own, since its parent's may be in mid-round. */
static struct stack_sampler *current;

/* The kernel's clock of one thread's CPU time, as pthread_getcpuclockid makes it. */
static int64_t thread_cpu_ns(pid_t id)
{
    struct timespec used = {0};
    clock_gettime((clockid_t)(~(unsigned)id << 3 | 6), &used);
    return used.tv_sec * NS_PER_S + used.tv_nsec;
}

static bool sampler_knows_root(const struct stack_sampler *sampler, uintptr_t root, bool as_new)
{
    ARRAY_FOREACH(thread, &sampler->threads)
        if ((as_new ? thread->new_root : thread->root) == root)
            return true;
    return false;
}

/* A frame that begins, returns or yields while it is read cuts the stack short. So new code counts
 * as a root only once every attempt of two rounds has ended in one frame of it. A later sample
 * stands for one that is left out. */
static bool sampler_read_stack(struct stack_sampler *sampler, uintptr_t state,
                               struct sampled_thread *thread)
{
    struct python_stack *stack = &sampler->stack;
    uintptr_t root = 0, outermost = 0;
    int agreeing = 0;
    thread->new_root = 0;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (!interpreter_read_stack(&sampler->interpreter, state, stack))
            continue;
        if (stack->depth == 0 || stack->depth == STACKS_DEPTH_MAX)
            return true;
        uintptr_t code = stack->frames[stack->depth - 1].code.address;
        if (sampler_knows_root(sampler, code, false)) {
            thread->root = code;
            return true;
        }
        agreeing = code == root && stack->outermost == outermost ? agreeing + 1 : 1;
        root = code;
        outermost = stack->outermost;
    }
    if (agreeing < ATTEMPTS)
        return false;
    thread->new_root = root;
    if (sampler_knows_root(sampler, root, true))
        thread->root = root;
    return thread->root == root;
}

/* Whether the stack is that of the thread that reads the GPU's times of our ranges. */
static bool sampler_is_own_work(const struct stack_sampler *sampler, uint32_t frame)
{
    const struct stack_batch *batch = &sampler->batch;
    for (; frame; frame = batch->frames.items[frame - 1].caller) {
        const struct batch_frame *at = &batch->frames.items[frame - 1];
        if (text_after(batch_text(batch, at->file), folders.ours) &&
            text_equal(batch_text(batch, at->function), SPAN_READER))
            return true;
    }
    return false;
}

static void sampler_sample(struct stack_sampler *sampler, uintptr_t state,
                           struct sampled_thread *thread)
{
    bool is_main = thread->id == sampler->main_id;
    int64_t now = clock_now(), cpu = is_main ? now : thread_cpu_ns(thread->id);
    if (cpu != thread->cpu)
        thread->worked_at = now;
    thread->cpu = cpu;

    if (now - thread->worked_at < IDLE_AFTER_NS) {
        if (!sampler_read_stack(sampler, state, thread))
            return;
        if (batch_is_full(&sampler->batch))
            batch_send(&sampler->batch, sampler->main_id);
        source_walk_begin(&sampler->walk, is_main);
        uint32_t frame = batch_add_stack(&sampler->batch, &sampler->interpreter, &sampler->stack,
                                         &folders, &sampler->walk);
        if (frame && (is_main || !sampler_is_own_work(sampler, frame)))
            batch_add_sample(&sampler->batch, thread->id, frame, thread->seen_at, now);
    }
    thread->seen_at = now;
}

static struct sampled_thread *sampler_find_thread(struct stack_sampler *sampler, pid_t id)
{
    ARRAY_FOREACH(thread, &sampler->threads)
        if (thread->id == id)
            return thread;
    return NULL;
}

static void sampler_sample_all(struct stack_sampler *sampler)
{
    __typeof__(sampler->threads) threads = {0};
    struct python_thread next = {0};
    for (int i = 0; i < THREADS_MAX && interpreter_next_thread(&sampler->interpreter, &next); i++) {
        const struct sampled_thread *known = sampler_find_thread(sampler, next.id);
        struct sampled_thread thread =
            known ? *known : (struct sampled_thread){.id = next.id, .seen_at = sampler->round_at};
        if (next.id > 0 && (i == 0 || next.id != sampler->main_id) &&
            ARRAY_PUSH(&threads, thread) == 0)
            sampler_sample(sampler, next.state, &threads.items[threads.count - 1]);
    }
    ARRAY_FREE(&sampler->threads);
    sampler->threads = threads;
}

/* The interval changes only between batches, so that it does not depend on the stack at hand. */
static void sampler_finish_batch(struct stack_sampler *sampler)
{
    int64_t by_age = MIN(sampler->sampled_ns / SAMPLED_PER_INTERVAL, INTERVAL_MAX_NS);
    int64_t by_cost = (int64_t)sampler->interpreter.reads * INTERVAL_PER_READ_NS / ROUNDS_PER_BATCH;
    sampler->interval_ns = MAX(MAX(by_age, by_cost), INTERVAL_MIN_NS);
    sampler->interpreter.reads = sampler->rounds = 0;
    batch_send(&sampler->batch, sampler->main_id);
}

static void sampler_take_round(struct stack_sampler *sampler)
{
    int64_t now = clock_now();
    bool recording = gpureel_recording();
    if (recording) {
        sampler_sample_all(sampler);
        sampler->sampled_ns += now - sampler->round_at;
    } else {
        sampler->threads.count = 0;
    }
    sampler->round_at = now;
    if (recording ? ++sampler->rounds == ROUNDS_PER_BATCH : sampler->rounds > 0)
        sampler_finish_batch(sampler);
}

/* Each wait is from a half to one and a half intervals, so that no loop keeps step with it. */
static void sampler_sleep(struct stack_sampler *sampler)
{
    int64_t wait = sampler->interval_ns / 1024 * (512 + rand_r(&sampler->seed) % 1024);
    nanosleep(&(struct timespec){wait / NS_PER_S, wait % NS_PER_S}, NULL);
}

/* On a busy CPU, Linux 6.6 and later let a thread that wakes wait until the running one sleeps, and
 * samples would favour sleep. From 6.12, a thread that asks for a short time slice runs at once. */
static void thread_shorten_slice(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes; /* a struct sched_attr */
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0) == 0 &&
        attributes.policy == SCHED_OTHER) {
        attributes.runtime = SLICE_NS;
        syscall(SYS_sched_setattr, 0, &attributes, 0);
    }
}

static void *sampler_run(void *unused)
{
    struct stack_sampler *sampler = current;
    pthread_setname_np(pthread_self(), "gpureel-stacks");
    thread_shorten_slice();
    if (!interpreter_find_id_offset(&sampler->interpreter, sampler->main_thread, sampler->main_id))
        return unused;
    while (!sampler->stopped) {
        sampler_sleep(sampler);
        pthread_mutex_lock(&sampler->lock);
        if (!sampler->stopped) {
            gpureel_tracing_notice(TRACER_PYTHON);
            sampler_take_round(sampler);
        }
        pthread_mutex_unlock(&sampler->lock);
    }
    return unused;
}

/* Records the samples that wait. */
EXPORT int gpureel_python_flush(void);
int gpureel_python_flush(void)
{
    if (!current || current->interpreter.pid != getpid() ||
        !lock_take_within(&current->lock, FLUSH_TIMEOUT_NS))
        return -EAGAIN;
    batch_send(&current->batch, current->main_id);
    pthread_mutex_unlock(&current->lock);
    return 0;
}

__attribute__((destructor)) static void sampler_stop(void)
{
    if (current)
        current->stopped = true;
    gpureel_python_flush();
}

/* A process whose main thread ends by itself must not live on for the sampler. */
static void main_thread_exit(void *unused)
{
    (void)unused;
    sampler_stop();
}

static uintptr_t own_state(void)
{
    void *(*get)(void) = dlsym(RTLD_DEFAULT, "PyThreadState_Get");
    return get ? (uintptr_t)get() : 0;
}

/* Starts sampling, with the calling thread as the main one. Call it again in a forked child. */
EXPORT int gpureel_python_sample(void);
int gpureel_python_sample(void)
{
    struct stack_sampler *sampler = interpreter.layout ? malloc(sizeof(*sampler)) : NULL;
    pthread_t thread;
    if (!sampler)
        return -ENOMEM;
    interpreter.pid = getpid();
    *sampler = (struct stack_sampler){.lock = PTHREAD_MUTEX_INITIALIZER,
                                      .interpreter = interpreter,
                                      .main_thread = pthread_self(),
                                      .main_id = (pid_t)syscall(SYS_gettid),
                                      .round_at = clock_now(),
                                      .interval_ns = INTERVAL_MIN_NS,
                                      .seed = (unsigned)clock_now()};
    sampler->interpreter.first_state = own_state();
    current = sampler;
    if (pthread_setspecific(main_key, sampler) != 0 ||
        !background_thread_start(&thread, sampler_run))
        return -EAGAIN;
    return -pthread_detach(thread);
}

/* Whether the layout gives the calling thread's innermost frame as it is known to be. */
static bool layout_fits(const char *function, int line)
{
    AUTO_FREE struct python_stack *stack = malloc(sizeof(*stack));
    struct stack_batch batch = {0};
    uint32_t frame =
        stack && interpreter_is_own_state(&interpreter) &&
                interpreter_read_stack(&interpreter, interpreter.first_state, stack)
            ? batch_add_stack(&batch, &interpreter, stack, &folders, &(struct source_walk){0})
            : 0;
    bool fits = frame && batch.frames.items[frame - 1].line == line &&
                text_equal(batch_text(&batch, batch.frames.items[frame - 1].function), function);
    batch_send(&batch, 0);
    return fits;
}

/* Call it once, from that line of that function. Gives 1 if stacks can be sampled, 0 if they
 * cannot, and a negative errno if the process is not to be traced at all. */
EXPORT int gpureel_python_prepare(int minor, const void *code_type, const char *function, int line,
                                  const char *standard, const char *scripts, const char *ours,
                                  const char *compiled);
int gpureel_python_prepare(int minor, const void *code_type, const char *function, int line,
                           const char *standard, const char *scripts, const char *ours,
                           const char *compiled)
{
    if (!text_or_null(secure_getenv("GPUREEL_SESSION")) || !gpureel_tracing_claim(TRACER_PYTHON))
        return -EALREADY;
    folders =
        (struct python_folders){strdup(standard), strdup(scripts), strdup(ours), strdup(compiled)};
    if (!folders.standard || !folders.scripts || !folders.ours || !folders.compiled ||
        pthread_key_create(&main_key, main_thread_exit) != 0)
        return -ENOMEM;

    interpreter = (struct interpreter){
        .pid = getpid(), .code_type = (uintptr_t)code_type, .first_state = own_state()};
    errno = 0;
    for (size_t i = python_layouts.count; i-- > 0;) {
        interpreter.layout = &python_layouts.items[i];
        if (interpreter.layout->minor <= minor && layout_fits(function, line)) {
            gpureel_tracing_notice(TRACER_PYTHON);
            return 1;
        }
    }
    interpreter.layout = NULL;
    if (errno == EPERM || errno == ENOSYS)
        tracer_complain("Python stacks are not sampled: process_vm_readv is refused; allow that "
                        "system call in the container or sandbox");
    else
        tracer_complain("Python stacks are not sampled: this build of Python 3.%d is not known; a "
                        "later gpureel may know it",
                        minor);
    return 0;
}
