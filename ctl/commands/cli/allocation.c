#include "ctl/commands/cli/allocation.h"

#include <errno.h>
#include <jansson.h>
#include <pthread.h>
#include <unistd.h>

#include "ctl/render/message.h"
#include "ctl/render/output_file.h"

static struct {
    int (*finish)(void *context);
    void *context;
    pid_t process;
} handler;

void allocation_on_failure(int (*finish)(void *context), void *context)
{
    handler.finish = finish;
    handler.context = context;
    handler.process = getpid();
    json_set_alloc_funcs(malloc, free);
}

static void *allocation_check(void *memory)
{
    static pthread_mutex_t exiting = PTHREAD_MUTEX_INITIALIZER;
    if (memory)
        return memory;

    pthread_mutex_lock(&exiting);
    output_file_remove_temporary();
    int status = handler.process == getpid() ? handler.finish(handler.context) : EXIT_FAILURE;
    note_erase();
    fputs(OUT_OF_MEMORY_LINE, stderr);
    _exit(status);
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WRAP(name, parameters, arguments)                                                          \
    void *__real_##name parameters, *__wrap_##name parameters;                                     \
    void *__wrap_##name parameters                                                                 \
    {                                                                                              \
        return allocation_check(__real_##name arguments);                                          \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

int __real_setenv(const char *name, const char *value, int replace);
int __wrap_setenv(const char *name, const char *value, int replace);
int __wrap_setenv(const char *name, const char *value, int replace)
{
    int r = __real_setenv(name, value, replace);
    if (r < 0 && errno == ENOMEM)
        allocation_check(NULL);
    return r;
}

WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(strdup, (const char *text), (text))
WRAP(strndup, (const char *text, size_t length), (text, length))

/* With a size of 0, these two would free the memory and give NULL, which is no failure. */
WRAP(realloc, (void *memory, size_t size), (memory, size ?: 1))
WRAP(reallocarray, (void *memory, size_t count, size_t size), (memory, count ?: 1, size ?: 1))
