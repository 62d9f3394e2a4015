#include "libclient/environment.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/uio.h>

#include "proto/base/array.h"
#include "proto/base/cleanup.h"

#define ENTRY_READ_SIZE 256
#define KEPT_BLOCK_BYTES (64 << 10) /* malloc maps blocks from 128 KiB up apart from the heap */
#define NO_FILE (-1)

/* How long getenv waits for another thread to finish moving the environment. */
#define LOOKUP_TRIES 40
#define LOOKUP_PAUSE_US 500

/* The arguments and the environment that the process began with, which are never freed. */
static uintptr_t original_start, original_end;

__attribute__((constructor)) static void original_locate(int count, char **arguments)
{
    (void)count;
    original_start = (uintptr_t)arguments;
    original_end = getauxval(AT_EXECFN);
}

static bool memory_is_original(const void *address)
{
    return (uintptr_t)address >= original_start && (uintptr_t)address < original_end;
}

/* Copies as many bytes as can be read, and gives their number. Without `file`, which is
 * /proc/self/mem, it uses a call that is quicker but that some sandboxes forbid. */
static size_t memory_read(int file, void *to, const void *from, size_t size)
{
    if (memory_is_original(from)) {
        size = MIN(size, original_end - (uintptr_t)from);
        memcpy(to, from, size);
        return size;
    }
    struct iovec ours = {to, size}, theirs = {(void *)from, size};
    ssize_t copied = file == NO_FILE ? process_vm_readv(getpid(), &ours, 1, &theirs, 1, 0)
                                     : pread(file, to, size, (off_t)(uintptr_t)from);
    return (size_t)MAX(copied, 0);
}

static int memory_open(void)
{
    return open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
}

static char **environment_array(void)
{
    return __atomic_load_n(&environ, __ATOMIC_ACQUIRE);
}

static bool text_is_assignment(const char *text)
{
    size_t length = 0;
    while ((unsigned char)text[length] >= ' ' && text[length] != '=')
        length++;
    return text[length] == '=';
}

/* False if the array seems freed: the allocator then writes over its first two words. */
static bool place_walk(struct environment_place *place, int file, const char *prefix)
{
    for (;; place->index++, place->before = place->entry) {
        char text[ENTRY_READ_SIZE] = "";
        if (memory_read(file, &place->entry, &place->array[place->index], sizeof(char *)) !=
            sizeof(char *))
            return false;
        if (!place->entry)
            return place->index > 0 || memory_is_original(place->array);
        if (memory_read(file, text, place->entry, sizeof(text) - 1) == 0)
            return false;
        if (strncmp(text, prefix, strlen(prefix)) == 0)
            return true;
        if (place->index < 2 && !text_is_assignment(text))
            return false;
    }
}

/* An unsetenv shifts entries, which can hide one from a walk, so a missing variable is looked for
 * twice. */
static bool place_search(struct environment_place *place, int file, const char *prefix)
{
    struct environment_place found = {0};
    for (int walks = 0; walks < 2 && !found.entry; walks++) {
        found = (struct environment_place){.array = environment_array()};
        if (found.array &&
            (!place_walk(&found, file, prefix) || environment_array() != found.array))
            return false;
    }
    *place = found;
    return true;
}

/* Reading through the kernel takes microseconds, which is too long for every launch of a kernel.
 * But the heap shrinks only from its end, so an array below a block that is never freed stays
 * readable even if it is freed. This tries to get such a block, and says whether the array is below
 * one. */
static bool heap_keep(char **array, size_t count)
{
    static _Atomic uintptr_t kept;
    uintptr_t start = (uintptr_t)array, end = (uintptr_t)(array + count);
    if (start < getauxval(AT_PHDR) || end > (uintptr_t)sbrk(0))
        return false;
    if (end <= kept)
        return true;

    /* A large block is likely to come from near the end. */
    AUTO_FREE void *block = malloc(KEPT_BLOCK_BYTES);
    if ((uintptr_t)block < end || (uintptr_t)block > (uintptr_t)sbrk(0))
        return false;
    kept = (uintptr_t)TAKE(block);
    return true;
}

static bool place_is_current(const struct environment_place *place, int file)
{
    if (!place->array || place->array != environment_array())
        return false;
    const char *expected[] = {place->before, place->entry}, *slots[2];
    size_t count = place->index > 0 ? 2 : 1, size = count * sizeof(char *);
    if (place->stays_mapped)
        return memcmp(&place->array[place->index + 1 - count], &expected[2 - count], size) == 0;
    return memory_read(file, slots, &place->array[place->index + 1 - count], size) == size &&
           memcmp(slots, &expected[2 - count], size) == 0;
}

int environment_is_on(struct environment_place *place, const char *prefix)
{
    if (!place_is_current(place, NO_FILE)) {
        AUTO_CLOSE int file = memory_open();
        if (!place_is_current(place, file) && !place_search(place, file, prefix))
            return -EAGAIN;
        place->stays_mapped = place->array && heap_keep(place->array, place->index + 1);
    }
    return place->entry && strcmp(place->entry + strlen(prefix), "1") == 0;
}

char *__real_getenv(const char *name);
char *__wrap_getenv(const char *name);
char *__wrap_secure_getenv(const char *name);

char *__wrap_getenv(const char *name)
{
    char prefix[ENTRY_READ_SIZE];
    int length = snprintf(prefix, sizeof(prefix), "%s=", name);
    struct environment_place place;
    AUTO_CLOSE int file = memory_open();
    for (int i = 0; i < LOOKUP_TRIES; i++) {
        if (place_search(&place, file, prefix))
            return place.entry ? (char *)place.entry + length : NULL;
        usleep(LOOKUP_PAUSE_US);
    }
    /* No setenv takes this long: the environment is malformed, or the kernel refuses to read it for
     * us. */
    return __real_getenv(name);
}

char *__wrap_secure_getenv(const char *name)
{
    return getauxval(AT_SECURE) ? NULL : __wrap_getenv(name);
}
