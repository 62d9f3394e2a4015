#include "tests/fakes/nvml/state.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

bool fake_text(int gpu, const char *key, char *text, size_t size)
{
    const char *path = getenv("FAKE_NVML_SETTINGS");
    FILE *file = path ? fopen(path, "re") : NULL;
    if (!file)
        return false;

    char prefix[128], line[FAKE_TEXT_MAX];
    int length = snprintf(prefix, sizeof(prefix), "%d %s ", gpu, key);
    bool found = false;
    while (!found && fgets(line, sizeof(line), file))
        found = strncmp(line, prefix, length) == 0;
    fclose(file);
    if (found)
        snprintf(text, size, "%.*s", (int)strcspn(line + length, "\n"), line + length);
    return found;
}

size_t fake_numbers(int gpu, const char *key, uint64_t *numbers, size_t room)
{
    char text[FAKE_TEXT_MAX], *rest = text;
    size_t count = 0;
    if (fake_text(gpu, key, text, sizeof(text)))
        while (*rest && count < room)
            numbers[count++] = strtoull(rest, &rest, 10);
    return count;
}

int fake_gpu_at(const char *pci)
{
    for (int gpu = 0; gpu < FAKE_GPUS_MAX; gpu++) {
        uint64_t bus = 0;
        if (fake_numbers(gpu, "bus", &bus, 1) && bus == strtoul(pci + strlen("0000:"), NULL, 16))
            return gpu;
    }
    return -1;
}

static void call_log(int gpu, const char *function)
{
    const char *path = getenv("FAKE_NVML_CALLS");
    int fd = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (fd >= 0) {
        dprintf(fd, "%d %s\n", gpu, function);
        close(fd);
    }
}

static int call_act(int gpu, const char *function)
{
    static _Atomic bool opened[1 + FAKE_GPUS_MAX];
    uint64_t open_ms = 0;
    if (!opened[1 + gpu] && fake_numbers(gpu, "open_ms", &open_ms, 1))
        usleep(open_ms * 1000);
    opened[1 + gpu] = true;

    char fate[32];
    if (!fake_text(gpu, function, fate, sizeof(fate)) && !fake_text(gpu, "all", fate, sizeof(fate)))
        return 0;

    if (strcmp(fate, "abort") == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        abort();
    }
    while (strcmp(fate, "hang") == 0)
        pause();
    while (strcmp(fate, "wait") == 0 && fake_text(gpu, function, fate, sizeof(fate)))
        usleep(10000);
    return (int)strtol(fate, NULL, 10);
}

int fake_enter(int gpu, const char *function)
{
    static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;
    static _Atomic int locks = -1;
    if (locks < 0)
        locks = (int)fake_numbers(FAKE_SYSTEM, "lock", &(uint64_t){0}, 1);

    call_log(gpu, function);
    if (locks)
        pthread_mutex_lock(&library_lock);
    int status = call_act(gpu, function);
    if (locks)
        pthread_mutex_unlock(&library_lock);
    return status;
}
