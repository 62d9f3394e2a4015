#include "tests/fakes/nvml/library.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <unistd.h>

#include "proto/base/clock.h"

#define PARTS_MAX 8
#define PROCESSES_MAX 256

struct nvmlDevice_st {
    atomic_int node; /* of a whole GPU: the descriptor that holds it open, or 0 */
};

static struct nvmlDevice_st devices[FAKE_GPUS_MAX * PARTS_MAX];
static atomic_int starts;
static bool left_out[FAKE_GPUS_MAX];

nvmlDevice_t fake_handle(int gpu, unsigned part)
{
    return &devices[gpu * PARTS_MAX + part];
}

int fake_gpu(nvmlDevice_t device)
{
    return (device - devices) / PARTS_MAX;
}

unsigned fake_part(nvmlDevice_t device)
{
    return (device - devices) % PARTS_MAX;
}

uint64_t fake_of_instance(int gpu, const char *key, unsigned instance)
{
    uint64_t numbers[PARTS_MAX] = {0};
    fake_numbers(gpu, key, numbers, PARTS_MAX);
    return numbers[(instance - 1) % PARTS_MAX];
}

/* Opens /dev/nvidiaN if it is there, and says whether that was not refused. A shared lock on the
 * file SETTINGS.GPU then stands for the open device file. */
static bool node_open(int gpu)
{
    char path[FAKE_TEXT_MAX];
    uint64_t minor = gpu;
    fake_numbers(gpu, "minor", &minor, 1);
    snprintf(path, sizeof(path), "/dev/nvidia%u", (unsigned)minor);
    bool waits = fake_numbers(gpu, "node_waits", &(uint64_t){0}, 1);
    int fd = open64(path, O_RDONLY | O_CLOEXEC | (waits ? 0 : O_NONBLOCK));
    if (fd >= 0)
        close(fd);
    else if (errno == EPERM)
        return false;

    uint64_t wake_ms = 0;
    if (fake_numbers(gpu, "wake_ms", &wake_ms, 1))
        usleep(wake_ms * 1000);

    snprintf(path, sizeof(path), "%s.%d", getenv("FAKE_NVML_SETTINGS") ?: "", gpu);
    fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        flock(fd, LOCK_SH);
    fake_handle(gpu, 0)->node = MAX(fd, 0);
    return true;
}

nvmlReturn_t fake_start(bool attach)
{
    nvmlReturn_t status = fake_enter(FAKE_SYSTEM, "nvmlInit_v2");
    if (status != NVML_SUCCESS || starts++ > 0)
        return status;

    uint64_t count = 0;
    fake_numbers(FAKE_SYSTEM, "count", &count, 1);
    for (int gpu = 0; gpu < FAKE_GPUS_MAX; gpu++)
        left_out[gpu] = !attach || (gpu < (int)count && !node_open(gpu));

    /* A driver that opens GPUs in the background is waited for once all the files are open. */
    for (int gpu = 0; gpu < (int)MIN(count, FAKE_GPUS_MAX); gpu++)
        if (!left_out[gpu] && fake_text(gpu, "attach", (char[32]){0}, 32))
            fake_enter(gpu, "attach");
    return NVML_SUCCESS;
}

int fake_gpu_listed(unsigned index)
{
    uint64_t count = 0;
    fake_numbers(FAKE_SYSTEM, "count", &count, 1);
    for (int gpu = 0; gpu < (int)MIN(count, FAKE_GPUS_MAX); gpu++)
        if (!left_out[gpu] && index-- == 0)
            return gpu;
    return -1;
}

void fake_shut_down(void)
{
    if (starts == 0 || --starts > 0)
        return;
    for (int gpu = 0; gpu < FAKE_GPUS_MAX; gpu++) {
        int fd = atomic_exchange(&fake_handle(gpu, 0)->node, 0);
        if (fd)
            close(fd);
    }
}

nvmlReturn_t fake_call(int gpu, const char *function)
{
    return starts > 0 ? fake_enter(gpu, function) : NVML_ERROR_UNINITIALIZED;
}

nvmlReturn_t fake_open(int gpu, const char *function, nvmlDevice_t *device)
{
    nvmlReturn_t status = left_out[gpu] ? NVML_ERROR_NOT_FOUND : fake_call(gpu, function);
    if (status == NVML_SUCCESS)
        *device = fake_handle(gpu, 0);
    return status;
}

nvmlReturn_t fake_get(nvmlDevice_t device, const char *function, const char *key,
                      unsigned long long *value)
{
    uint64_t number = 0;
    nvmlReturn_t status = fake_call(fake_gpu(device), function);
    if (status == NVML_SUCCESS && fake_numbers(fake_gpu(device), key, &number, 1) == 0)
        return NVML_ERROR_NOT_SUPPORTED;
    *value = number;
    return status;
}

nvmlReturn_t fake_get_narrow(nvmlDevice_t device, const char *function, const char *key,
                             unsigned *value)
{
    unsigned long long wide = 0;
    nvmlReturn_t status = fake_get(device, function, key, &wide);
    *value = wide;
    return status;
}

nvmlReturn_t fake_get_text(int gpu, const char *function, const char *key, char *text,
                           unsigned size)
{
    char whole[FAKE_TEXT_MAX];
    nvmlReturn_t status = fake_call(gpu, function);
    if (status != NVML_SUCCESS || !fake_text(gpu, key, whole, sizeof(whole)))
        return status ?: NVML_ERROR_NOT_SUPPORTED;
    if (strlen(whole) >= size)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    memcpy(text, whole, strlen(whole) + 1);
    return NVML_SUCCESS;
}

nvmlReturn_t fake_processes(nvmlDevice_t device, const char *function, const char *key,
                            unsigned *count, nvmlProcessInfo_t *processes)
{
    nvmlReturn_t status = fake_call(fake_gpu(device), function);
    if (status != NVML_SUCCESS || (*count > 0 && !processes))
        return status ?: NVML_ERROR_INVALID_ARGUMENT;

    uint64_t pairs[2 * PROCESSES_MAX];
    unsigned room = *count;
    uint64_t instances[PROCESSES_MAX] = {0};
    size_t listed = fake_numbers(fake_gpu(device), key, pairs, 2 * PROCESSES_MAX) / 2;
    fake_numbers(fake_gpu(device), "mig_of", instances, PROCESSES_MAX);
    *count = 0;
    for (size_t i = 0; i < listed; i++) {
        unsigned instance = instances[i] ?: ~0u;
        if ((!fake_part(device) || instance == fake_part(device)) && ++*count <= room)
            processes[*count - 1] = (nvmlProcessInfo_t){pairs[2 * i], pairs[2 * i + 1], instance,
                                                        instances[i] ? 0 : ~0u};
    }
    return *count > room ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
}

double fake_duty(int gpu, int64_t start, int64_t end)
{
    uint64_t duty_ms[2];
    if (end <= start || fake_numbers(gpu, "duty", duty_ms, 2) < 2)
        return 1;
    int64_t on = (int64_t)duty_ms[0] * NS_PER_MS, period = (int64_t)duty_ms[1] * NS_PER_MS;
    int64_t worked =
        (end / period - start / period) * on + MIN(end % period, on) - MIN(start % period, on);
    return (double)worked / (double)(end - start);
}
