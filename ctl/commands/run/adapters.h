/* The libraries that attach to an unchanged program, and the words of --trace that choose them. */
#pragma once

#include <stdbool.h>

#include "proto/codec.h"

#define TRACE_NONE "none"

/* The tools that rocprofiler-sdk loads. No default adapter is among them, since the SDK aborts if
 * it cannot load one, as in a container. */
#define ROCM_TOOLS "ROCP_TOOL_LIBRARIES"

/* One library and its hook. A word that needs several has a row for each. */
struct adapter {
    const char *name;     /* its word in --trace */
    const char *library;  /* NAME of libgpureel-NAME.so; NULL if `setting` is all there is */
    const char *variable; /* through which the vendor's code, or the loader, finds the library */
    bool shared;          /* `variable` is a list with colons, in which other tools have room too */
    struct pair setting;  /* a further variable to set; its key may be NULL */
    bool by_default;
    const char *device; /* if not NULL, it is a default only on a host that has this file */
    const char *needs;  /* what a build must find to make it, or NULL */
};

typedef LIST_OF(struct adapter) adapter_list;
extern const adapter_list adapters;

/* Where the library would be, in the tree of the running program. The caller frees it. */
char *adapter_path(const struct adapter *adapter);

bool adapter_is_built(const struct adapter *adapter);
bool adapter_is_default(const struct adapter *adapter);

/* Whether a path of `length` bytes names this adapter's library, in any tree. */
bool adapter_is_at(const struct adapter *adapter, const char *path, size_t length);

/* The value that another tool has given to a variable that holds one library, or NULL. */
const char *adapter_rival(const struct adapter *adapter);
