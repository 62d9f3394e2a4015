/* The libraries that attach to an unchanged program, the words of --trace that choose them, and
 * the environment that gives them to the command. */
#pragma once

#include <stdbool.h>

#include "ctl/commands/cli/invocation.h"
#include "proto/codec.h"
#include "proto/tracers.h"

/* One library, and the variable that loads it. A word that needs several has a row for each. */
struct adapter {
    const char *name;     /* its word in --trace */
    const char *library;  /* NAME of libgpureel-NAME.so */
    const char *folder;   /* in place of `library`: a folder beside the libraries */
    const char *variable; /* that gives its path to the command; NULL if it has only `setting` */
    bool shared;          /* `variable` is a list with colons, in which other tools have room too */
    struct pair setting;  /* a further variable to set; its key may be NULL */
    bool by_default;
    bool optional;        /* its word still works if `variable` cannot hold its path */
    const char *device;   /* if not NULL, it is a default only on a host that has this file */
    const char *explains; /* `explain` adds it on a host with a file of this pattern; may be NULL */
    const char *needs;    /* what a build must find to make it, or NULL */
};

typedef LIST_OF(struct adapter) adapter_list;
extern const adapter_list adapters;

/* Where the library would be, in the tree of the running program. The caller frees it. */
char *adapter_path(const struct adapter *adapter);

bool adapter_is_built(const struct adapter *adapter);
bool adapter_is_default(const struct adapter *adapter);

/* The value that another tool has given to a variable that holds one library, or NULL. */
const char *adapter_rival(const struct adapter *adapter);

extern const struct option_info option_trace, option_include_kernels, option_exclude_kernels;

/* Fails on an unknown word, on one whose adapter was not built, and on a kernel filter with no
 * kernels traced. */
int injection_check(const struct invocation *invocation);

/* The words of --trace, for the reel. */
struct injection_words {
    pair_list list; /* each word, with why its adapter is left out or else an empty text */
    struct pair pairs[TRACER_COUNT];
    struct buffer obstacles[TRACER_COUNT];
};

void injection_describe(const struct invocation *invocation, struct injection_words *words);
void injection_words_deinit(struct injection_words *words);

/* Changes this process's environment, so call it once a private daemon has been started. Adapters
 * that an outer run injected stay, each once, unless the list has "none". With `explains`, the
 * defaults include all that diagnosis can use. */
int injection_apply(const struct invocation *invocation, bool explains);
