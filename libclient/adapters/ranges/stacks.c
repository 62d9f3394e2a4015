/* Each thread's stacks of ranges, one for each of a vendor's domains. */
#include <gpureel.h>
#include <limits.h>
#include <pthread.h>

#include "libclient/adapters/ranges/ranges.h"
#include "proto/base/array.h"

struct domain_stack {
    uint64_t domain;
    size_t depth;               /* 0 in a stack that is free for any domain */
    bool nested;                /* on libgpureel's stack */
    ARRAY_OF(uint64_t) handles; /* otherwise, of the outermost ranges: all, if memory allowed */
};

typedef ARRAY_OF(struct domain_stack) stack_array;

static pthread_key_t key;
static bool key_made;

static void stack_end_top(struct domain_stack *stack)
{
    if (stack->nested)
        gpureel_pop();
    else if (stack->handles.count == stack->depth)
        gpureel_end(stack->handles.items[--stack->handles.count]);
    stack->depth--;
}

static void stacks_destroy(void *pointer)
{
    ENTRY(entered);
    stack_array *stacks = pointer;
    ARRAY_FOREACH(stack, stacks) {
        while (stack->depth > 0)
            stack_end_top(stack);
        ARRAY_FREE(&stack->handles);
    }
    ARRAY_FREE(stacks);
    free(stacks);
}

__attribute__((constructor)) static void key_make(void)
{
    key_made = pthread_key_create(&key, stacks_destroy) == 0;
}

static stack_array *stacks_get(void)
{
    if (!key_made)
        return NULL;
    stack_array *stacks = pthread_getspecific(key);
    if (!stacks && (stacks = calloc(1, sizeof(*stacks))) && pthread_setspecific(key, stacks) != 0) {
        free(stacks);
        return NULL;
    }
    return stacks;
}

static struct domain_stack *stack_find(const stack_array *stacks, uint64_t domain)
{
    ARRAY_FOREACH(stack, stacks)
        if (stack->depth > 0 && stack->domain == domain)
            return stack;
    return NULL;
}

static struct domain_stack *stack_open(stack_array *stacks, uint64_t domain, bool may_nest)
{
    struct domain_stack *vacant = NULL;
    ARRAY_FOREACH(stack, stacks) {
        if (stack->depth == 0)
            vacant = stack;
        else if (stack->nested)
            may_nest = false;
    }
    if (!vacant) {
        if (ARRAY_PUSH(stacks, (struct domain_stack){0}) < 0)
            return NULL;
        vacant = &stacks->items[stacks->count - 1];
    }
    vacant->domain = domain;
    vacant->nested = may_nest;
    return vacant;
}

int stack_push(uint64_t domain, const char *name, bool may_nest)
{
    ENTRY(entered);
    if (!entered)
        return -1;
    entry_announce_range(name);
    stack_array *stacks = stacks_get();
    struct domain_stack *stack =
        stacks ? stack_find(stacks, domain) ?: stack_open(stacks, domain, may_nest) : NULL;
    if (!stack)
        return -1;

    if (stack->nested)
        gpureel_push(name);
    else if (stack->handles.count == stack->depth && ARRAY_PUSH(&stack->handles, 0) == 0)
        stack->handles.items[stack->depth] = gpureel_begin(name);
    stack->depth++;
    return (int)MIN(stack->depth - 1, INT_MAX);
}

int stack_pop(uint64_t domain)
{
    ENTRY(entered);
    stack_array *stacks = entered ? stacks_get() : NULL;
    struct domain_stack *stack = stacks ? stack_find(stacks, domain) : NULL;
    if (!stack)
        return -1;
    stack_end_top(stack);
    return (int)MIN(stack->depth, INT_MAX);
}

void stacks_clear(void)
{
    ENTRY(entered);
    stack_array *stacks = entered ? stacks_get() : NULL;
    if (stacks && pthread_setspecific(key, NULL) == 0)
        stacks_destroy(stacks);
}
