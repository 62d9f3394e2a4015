/* A process in a run: an application with a pool, or a command that `gpureel run` stands for. */
#pragma once

#include "daemon/account.h"
#include "daemon/pools/pool_reader.h"

struct member {
    struct process_record record; /* a command has no `token`; `left` is 0 until it leaves */
    char name[64];
    uint64_t connection;   /* of its peer; 0 while it is awaited after a restart */
    struct account *payer; /* for the mapping */
    struct pool_reader reader;
    int64_t dropped_counted;
    int64_t range_ended_at; /* when a rolling run last took a range of it; or 0 */
    bool described;
    bool ignored; /* it has left, and no request that it makes counts any more */
    bool drained; /* it has left, and the frame under way has its last events */
};

typedef ARRAY_OF(struct member *) member_array;

/* Appends a member; NULL without memory. */
struct member *members_add(member_array *members, const struct process_record *record);

/* For a member whose process has gone: records how it ended, as far as its pool tells. */
void member_note_exit(struct member *member);

struct member *members_find(const member_array *members, int64_t id);
void members_remove_drained(member_array *members);
void members_free(member_array *members);

/* Appends the name of an innermost range that one of the members has open, if any has. */
void members_name_innermost(const member_array *members, struct buffer *name);

/* Maps a joining process's pool and charges it to `payer`, who may have `limit` bytes mapped. */
int member_map_pool(int fd, const struct pool_offer *offer, struct account *payer, int64_t limit,
                    struct pool **pool, struct buffer *why);
void member_unmap_pool(struct pool *pool, struct account *payer);

/* Takes over a pool from member_map_pool, and its charge. */
void member_attach(struct member *member, struct pool *pool, const struct pool_offer *offer,
                   int64_t clock_offset, struct account *payer);
void member_detach(struct member *member);

static inline bool member_is_command(const struct member *member)
{
    return member->record.token == 0;
}

/* Whether the member's process may still be writing to a pool that we hold. */
static inline bool member_is_active(const struct member *member)
{
    return member->reader.pool && !member->record.left;
}
