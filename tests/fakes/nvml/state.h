/* The fake hardware under libnvidia-ml: a file of settings, which tests/system/fake_nvml.py writes
 * and describes. It is read again for every call. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FAKE_SYSTEM (-1)
#define FAKE_GPUS_MAX 16
#define FAKE_TEXT_MAX 4096

/* The GPU at a PCI address, or a negative number. */
int fake_gpu_at(const char *pci);

/* A setting of a GPU or of FAKE_SYSTEM; false if it has none. */
bool fake_text(int gpu, const char *key, char *text, size_t size);

/* Up to `room` numbers of a setting; gives how many. */
size_t fake_numbers(int gpu, const char *key, uint64_t *numbers, size_t room);

/* Logs a call, and then does what the settings say: fail, abort or hang. Gives the status. */
int fake_enter(int gpu, const char *function);
