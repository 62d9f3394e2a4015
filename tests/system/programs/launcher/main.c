/* Launches kernels as its arguments say, through one vendor's runtime. */
#include <gpureel.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/fakes/annotations/ittnotify.h"
#include "tests/system/programs/launcher/runtime.h"

#define VARIABLE "PTI_ENABLE_COLLECTION"

static void launch_distinct(int count)
{
    for (int i = 0; i < count; i++) {
        static char name[32]; /* a fake driver keeps the pointer */
        snprintf(name, sizeof(name), "kernel %d", i);
        runtime_launch(name);
        if (i % 1000 == 0)
            runtime_finish();
    }
}

static void launch_many(const char *kernel, int count)
{
    for (int i = 0; i < count; i++)
        runtime_launch(kernel);
}

static void take_steps(int count)
{
    for (int i = 0; i < count; i++, usleep(10000)) {
        gpureel_push("step");
        runtime_launch("trial");
        gpureel_pop();
        runtime_finish();
    }
}

static void toggle(int count)
{
    for (int i = 0; i < count; i++) {
        setenv(VARIABLE, "1", 1);
        runtime_launch("trial");
        setenv(VARIABLE, "0", 1);
        runtime_launch("warm");
        if (i % 100 == 99)
            runtime_finish();
    }
}

static void *worker_run(void *range)
{
    if (range)
        gpureel_push(range);
    runtime_launch("trial");
    if (range)
        gpureel_pop();
    return NULL;
}

static void *autograd_run(void *range)
{
    pthread_setname_np(pthread_self(), "pt_autograd_0");
    return worker_run(range);
}

static void on_thread(void *(*run)(void *), char *range)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run, *range ? range : NULL));
    CHECK(pthread_join(thread, NULL));
}

static void task_run(const char *name)
{
    __itt_domain *domain = __itt_domain_create("app");
    __itt_task_begin(domain, __itt_null, __itt_null, __itt_string_handle_create(name));
    __itt_task_end(domain);
}

static void wait_for_line(void)
{
    char line[16];
    puts("waiting");
    fflush(stdout);
    CHECK(!fgets(line, sizeof(line), stdin));
}

static void fork_and_exit(void)
{
    int status;
    pid_t child = fork();
    if (child == 0)
        exit(0);
    CHECK(waitpid(child, &status, 0) != child || status);
}

static bool act(const char *word, char *argument)
{
    static const struct {
        const char *word;
        void (*act)(void);
    } plain[] = {
        {"copy", runtime_copy},     {"fail", runtime_fail}, {"hold", runtime_hold},
        {"finish", runtime_finish}, {"pop", gpureel_pop},   {"wait", wait_for_line},
        {"fork", fork_and_exit},
    };
    for (size_t i = 0; i < sizeof(plain) / sizeof(*plain); i++)
        if (strcmp(word, plain[i].word) == 0) {
            plain[i].act();
            return true;
        }

    if (strcmp(word, "warm") == 0 || strcmp(word, "trial") == 0 || strcmp(word, "slow") == 0)
        launch_many(word, atoi(argument));
    else if (strcmp(word, "distinct") == 0)
        launch_distinct(atoi(argument));
    else if (strcmp(word, "steps") == 0)
        take_steps(atoi(argument));
    else if (strcmp(word, "toggle") == 0)
        toggle(atoi(argument));
    else if (strcmp(word, "collect") == 0)
        CHECK(*argument ? setenv(VARIABLE, argument, 1) : unsetenv(VARIABLE));
    else if (strcmp(word, "itt-resume") == 0)
        __itt_resume();
    else if (strcmp(word, "itt-pause") == 0)
        __itt_pause();
    else if (strcmp(word, "itt-task") == 0)
        task_run(argument);
    else if (strcmp(word, "push") == 0)
        gpureel_push(argument);
    else if (strcmp(word, "worker") == 0)
        on_thread(worker_run, argument);
    else if (strcmp(word, "autograd") == 0)
        on_thread(autograd_run, argument);
    else if (strcmp(word, "vanish") == 0)
        _exit(0);
    else
        return runtime_extra(word);
    return true;
}

/* Each argument is WORD or WORD=ARGUMENT. */
int main(int count, char **arguments)
{
    runtime_start();
    for (int i = 1; i < count; i++) {
        char *argument = strchrnul(arguments[i], '=');
        if (*argument)
            *argument++ = '\0';
        CHECK(!act(arguments[i], argument));
    }
    return 0;
}
