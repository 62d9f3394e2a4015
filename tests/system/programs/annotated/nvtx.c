#include <errno.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>
#include <wchar.h>

#include "tests/system/programs/annotated/scene.h"

#define EVENT(...)                                                                                 \
    (&(nvtxEventAttributes_t){                                                                     \
        .version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE, __VA_ARGS__})
#define ASCII(text) EVENT(.messageType = NVTX_MESSAGE_TYPE_ASCII, .message.ascii = (text))
#define WIDE(text) EVENT(.messageType = NVTX_MESSAGE_TYPE_UNICODE, .message.unicode = (text))
#define KNOWN(text) EVENT(.messageType = NVTX_MESSAGE_TYPE_REGISTERED, .message.registered = (text))

static void step(void)
{
    nvtxRangePushA("step");
    nvtxRangePop();
}

static void levels(void)
{
    EXPECT(nvtxRangePop() < 0);
    EXPECT(nvtxRangePushA("outer") == 0);
    EXPECT(nvtxRangePushEx(ASCII("middle")) == 1);
    EXPECT(nvtxDomainRangePushEx(NULL, ASCII("inner")) == 2);
    EXPECT(nvtxRangePop() == 2);
    EXPECT(nvtxDomainRangePop(NULL) == 1);
    EXPECT(nvtxRangePop() == 0);
    EXPECT(nvtxRangePop() < 0);
}

static void domains(void)
{
    nvtxDomainHandle_t io = nvtxDomainCreateA("io"), net = nvtxDomainCreateW(L"net");
    EXPECT(nvtxRangePushA("a") == 0);
    EXPECT(nvtxDomainRangePushEx(io, ASCII("b")) == 0);
    EXPECT(nvtxDomainRangePop(net) < 0);
    EXPECT(nvtxDomainRangePushEx(net, ASCII("c")) == 0);
    EXPECT(nvtxDomainRangePushEx(io, ASCII("d")) == 1);
    EXPECT(nvtxRangePop() == 0);
    EXPECT(nvtxDomainRangePop(io) == 1);
    EXPECT(nvtxDomainRangePop(nvtxDomainCreateA("io")) == 0);
    EXPECT(nvtxDomainRangePop(net) == 0);
    nvtxDomainMarkEx(io, ASCII("flushed"));
    nvtxDomainDestroy(io);
}

static void strings(void)
{
    static wchar_t long_text[5000];
    char buffer[] = "copied";
    nvtxDomainHandle_t io = nvtxDomainCreateA("io");
    nvtxStringHandle_t narrow = nvtxDomainRegisterStringA(io, buffer);
    buffer[0] = 'X';

    nvtxDomainRangeEnd(io, nvtxDomainRangeStartEx(io, KNOWN(narrow)));
    nvtxRangeEnd(nvtxRangeStartEx(KNOWN(nvtxDomainRegisterStringW(NULL, L"größe"))));
    nvtxRangeEnd(nvtxRangeStartW(L"計算"));
    nvtxRangeEnd(nvtxRangeStartEx(EVENT()));
    nvtxRangePushW(L"\U0001F680");
    nvtxRangePop();

    nvtxMarkA("narrow");
    nvtxMarkW(((const wchar_t[]){L'a', 0xd800, -1, 0}));
    nvtxMarkEx(WIDE(L"é"));
    nvtxMarkEx((nvtxEventAttributes_t *)NULL);
    wmemset(long_text, L'計', 4999);
    nvtxDomainMarkEx(io, WIDE(long_text));
}

static void *end_and_abandon(void *range)
{
    nvtxRangeEnd(*(nvtxRangeId_t *)range);
    EXPECT(nvtxRangePushA("abandoned") == 0);
    EXPECT(nvtxDomainRangePushEx(nvtxDomainCreateA("io"), ASCII("abandoned")) == 0);
    return NULL;
}

static void *crowd_work(void *unused)
{
    for (int i = 0; i < CROWD_TURNS; i++) {
        char text[16];
        snprintf(text, sizeof(text), "%d", i);
        nvtxDomainHandle_t domain = nvtxDomainCreateA("crowd");
        EXPECT(nvtxDomainRangePushEx(domain, KNOWN(nvtxDomainRegisterStringA(domain, text))) == 0);
        EXPECT(nvtxDomainRangePop(domain) == 0);
    }
    return unused;
}

static void threads(void)
{
    nvtxRangePushA("main");
    nvtxRangeId_t range = nvtxRangeStartA("handed over");
    threads_run(1, end_and_abandon, &range);
    threads_run(CROWD_THREADS, crowd_work, NULL);
    nvtxRangePop();
}

static void child_work(void)
{
    step();
    EXPECT(nvtxRangePop() == 0);
}

static void forks(void)
{
    nvtxRangePushA("parent");
    child_run(child_work);
    nvtxRangePop();
}

static void libraries(void)
{
    EXPECT(nvtxRangePushA("program") == 0);
    library_annotate();
    EXPECT(nvtxRangePop() == 0);
}

static void collect(const char *value)
{
    EXPECT(setenv("PTI_ENABLE_COLLECTION", value, 1) == 0);
}

static void trials(void)
{
    collect("0");
    nvtxRangeEnd(nvtxRangeStartA("before"));
    collect("1");
    nvtxRangeEnd(nvtxRangeStartA("narrow"));
    collect("0");
    nvtxRangeEnd(nvtxRangeStartW(L"between"));
    collect("1");
    nvtxRangeEnd(nvtxRangeStartEx(ASCII("event")));
}

/* While another thread's setenv moves the environment, `environ` names a freed array, which begins
 * with the allocator's own words. */
static void moving(void)
{
    static char *freed[] = {(char *)0x555, "PTI_ENABLE_COLLECTION=1", NULL};
    collect("1");
    nvtxRangePushA("before");
    nvtxRangePop();

    char **sound = environ;
    environ = freed;
    nvtxRangePushA("during");
    nvtxRangePop();
    environ = sound;
}

/* The same, once the allocator has given the array's pages back. */
static void unmapped(void)
{
    collect("1");
    char **sound = environ;
    char **array = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    nvtxRangeEnd(nvtxRangeStartA("first"));
    array[0] = "PTI_ENABLE_COLLECTION=1";
    environ = array;
    nvtxRangeEnd(nvtxRangeStartA("before"));
    EXPECT(mprotect(array, 1, PROT_NONE) == 0);
    nvtxRangeEnd(nvtxRangeStartA("during"));
    environ = sound;
}

/* As some sandboxes do. */
static void filter_install(uint32_t verdict)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, verdict),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    EXPECT(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    EXPECT(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, steps}) == 0);
}

static void refusing(void)
{
    filter_install(SECCOMP_RET_ERRNO | EPERM);
}

static void killing(void)
{
    collect("0");
    filter_install(SECCOMP_RET_KILL_PROCESS);
}

static void *step_on_thread(void *unused)
{
    step();
    return unused;
}

static void small_stack(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
    EXPECT(pthread_create(&thread, &attributes, step_on_thread, NULL) == 0);
    pthread_join(thread, NULL);
}

static void on_alarm(int number)
{
    (void)number;
    nvtxRangeEnd(nvtxRangeStartA("handler"));
    nvtxRangePushA("handler");
    nvtxRangePop();
}

static void interrupted(void)
{
    on_alarm(0);
    step();
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    for (int i = 0; i < 50000; i++)
        step();
    signal(SIGALRM, SIG_IGN);
}

const struct scene scenes[] = {
    {"step", step},
    {"levels", levels},
    {"domains", domains},
    {"strings", strings},
    {"threads", threads},
    {"forks", forks},
    {"libraries", libraries},
    {"trials", trials},
    {"moving", moving},
    {"unmapped", unmapped},
    {"refusing", refusing},
    {"killing", killing},
    {"small-stack", small_stack},
    {"interrupted", interrupted},
    {0},
};
