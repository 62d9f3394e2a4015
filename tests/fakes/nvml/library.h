/* What the parts of the fake NVML share. */
#pragma once

#include "tests/fakes/nvml/nvml_abi.h"
#include "tests/fakes/nvml/state.h"

/* Counts a start or a shutdown. As measured with driver 580, the first start opens every GPU and
 * lists those that it may open, or without `attach` none. The last shutdown closes them. */
nvmlReturn_t fake_start(bool attach);
void fake_shut_down(void);

/* The GPU that has this index in NVML, or -1. */
int fake_gpu_listed(unsigned index);

/* Gives a GPU's handle. */
nvmlReturn_t fake_open(int gpu, const char *function, nvmlDevice_t *device);

/* Handles stand for a GPU's index, and for a MIG device's index plus one. */
nvmlDevice_t fake_handle(int gpu, unsigned part);
int fake_gpu(nvmlDevice_t device);
unsigned fake_part(nvmlDevice_t device);

/* One number of a setting that has a list of them, for the MIG device whose index is one less than
 * `instance`. That is also the id of its GPU instance. */
uint64_t fake_of_instance(int gpu, const char *key, unsigned instance);

/* As fake_enter, once the library has been started. */
nvmlReturn_t fake_call(int gpu, const char *function);

/* The same, then gives the setting `key`, or NVML_ERROR_NOT_SUPPORTED. */
nvmlReturn_t fake_get(nvmlDevice_t device, const char *function, const char *key,
                      unsigned long long *value);
nvmlReturn_t fake_get_narrow(nvmlDevice_t device, const char *function, const char *key,
                             unsigned *value);
nvmlReturn_t fake_get_text(int gpu, const char *function, const char *key, char *text,
                           unsigned size);

/* Lists the processes in the setting `key` as NVML does. */
nvmlReturn_t fake_processes(nvmlDevice_t device, const char *function, const char *key,
                            unsigned *count, nvmlProcessInfo_t *processes);

/* The share of the time between two instants in which the GPU worked, by its setting `duty`. */
double fake_duty(int gpu, int64_t start, int64_t end);

/* Returns from the calling function if the settings make it fail. */
#define FAKE_ENTER(gpu)                                                                            \
    do {                                                                                           \
        nvmlReturn_t entered_ = fake_call(gpu, __func__);                                          \
        if (entered_ != NVML_SUCCESS)                                                              \
            return entered_;                                                                       \
    } while (0)
