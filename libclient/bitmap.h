/* Hands out numbered places to many threads, without a lock. The lowest free places go first, so
 * that few pages are touched and the daemon has few places to look in. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#define BITS_PER_WORD 64

/* A zeroed bitmap has all its places free. */
#define BITMAP(places)                                                                             \
    struct {                                                                                       \
        _Atomic size_t first; /* the word at which a search begins */                              \
        _Atomic uint64_t words[(places) / BITS_PER_WORD];                                          \
    }

/* Takes `count` adjacent places, from 1 to BITS_PER_WORD, and gives the first, or -1. */
#define BITMAP_TAKE(bitmap, count)                                                                 \
    bitmap_take(&(bitmap)->first, (bitmap)->words, sizeof((bitmap)->words) / sizeof(uint64_t),     \
                count)
#define BITMAP_RETURN(bitmap, place, count)                                                        \
    bitmap_return(&(bitmap)->first, (bitmap)->words, place, count)

static inline uint64_t bits_from(unsigned first, unsigned count)
{
    return UINT64_MAX >> (BITS_PER_WORD - count) << first;
}

/* Gives the lowest bit at which `count` clear bits begin, or -1. */
static inline int word_find_room(uint64_t word, unsigned count)
{
    uint64_t starts = ~word;
    for (unsigned i = 1; starts != 0 && i < count; i++)
        starts &= starts >> 1;
    return starts != 0 ? __builtin_ctzll(starts) : -1;
}

static inline int bitmap_take(_Atomic size_t *first, _Atomic uint64_t *words, size_t word_count,
                              unsigned count)
{
    size_t index = atomic_load_explicit(first, memory_order_relaxed);
    for (size_t tried = 0; tried < word_count; tried++) {
        uint64_t word = words[index];
        for (int bit; (bit = word_find_room(word, count)) >= 0;) {
            if (!atomic_compare_exchange_weak(&words[index], &word, word | bits_from(bit, count)))
                continue;
            if (tried > 0)
                atomic_store_explicit(first, index, memory_order_relaxed);
            return (int)(index * BITS_PER_WORD) + bit;
        }
        index = index + 1 < word_count ? index + 1 : 0;
    }
    return -1;
}

static inline void bitmap_return(_Atomic size_t *first, _Atomic uint64_t *words, unsigned place,
                                 unsigned count)
{
    size_t index = place / BITS_PER_WORD;
    words[index] &= ~bits_from(place % BITS_PER_WORD, count);
    if (index < atomic_load_explicit(first, memory_order_relaxed))
        atomic_store_explicit(first, index, memory_order_relaxed);
}
