/* Kernels' names as they stand in the source. */
#include <dlfcn.h>
#include <string.h>

#include "libclient/adapters/forks.h"
#include "libclient/adapters/kernels/tracer.h"
#include "proto/base/lock.h"
#include "proto/base/map.h"
#include "proto/base/text.h"

struct demangled_name {
    char *name; /* NULL if it could not be demangled */
    char mangled[];
};

static struct {
    pthread_once_t once;
    char *(*demangle)(const char *symbol, char *buffer, size_t *size, int *status);
    pthread_mutex_t lock;
    struct map by_hash;
} symbols = {.once = PTHREAD_ONCE_INIT, .lock = PTHREAD_MUTEX_INITIALIZER};
ZEROED_AT_FORK(symbols);

/* Only the application's own copy: loading one now could keep out a newer one that it needs. */
static void symbols_find_demangler(void)
{
    void *library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD);
    symbols.demangle = dlsym(library ?: RTLD_DEFAULT, "__cxa_demangle");
}

static const struct demangled_name *symbols_add(uint64_t hash, const char *mangled, size_t length)
{
    AUTO_FREE struct demangled_name *symbol = malloc(sizeof(*symbol) + length + 1);
    if (!symbol || map_put(&symbols.by_hash, hash, symbol) < 0)
        return NULL;
    memcpy(symbol->mangled, mangled, length + 1);
    symbol->name = symbols.demangle(mangled, NULL, NULL, &(int){0});
    return TAKE(symbol);
}

const char *symbol_name(const char *symbol)
{
    if (!symbol || strncmp(symbol, "_Z", 2) != 0)
        return symbol;
    pthread_once(&symbols.once, symbols_find_demangler);
    size_t length = strlen(symbol);
    if (!symbols.demangle || length > POOL_TEXT_MAX)
        return symbol;

    uint64_t hash = text_hash(symbol, length);
    LOCKED(&symbols.lock);
    const struct demangled_name *known =
        map_get(&symbols.by_hash, hash) ?: symbols_add(hash, symbol, length);
    return known && known->name && strcmp(known->mangled, symbol) == 0 ? known->name : symbol;
}
