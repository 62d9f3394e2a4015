#include "daemon/sessions/member.h"

#include <stdio.h>

struct member *members_add(member_array *members, const struct process_record *record)
{
    struct member *member = calloc(1, sizeof(*member));
    if (!member || ARRAY_PUSH(members, member) < 0) {
        free(member);
        return NULL;
    }
    snprintf(member->name, sizeof(member->name), "%s", record->name ? record->name : "");
    member->record = *record;
    member->record.name = member->name[0] ? member->name : NULL;
    return member;
}

/* A forked worker ends by _exit or by its parent's signal when all is well, so its end is abrupt
 * only within a range. */
void member_note_exit(struct member *member)
{
    uint32_t exit = member->reader.pool ? member->reader.pool->exit : 0;
    member->record.abrupt =
        exit == POOL_RUNNING || (exit == POOL_FORKED && pool_reader_capture(&member->reader) >= 0 &&
                                 member->reader.open.all.count > 0);
    if (exit & POOL_EXITED)
        member->record.exit_status = (struct maybe_int){true, exit & POOL_EXIT_STATUS};
}

struct member *members_find(const member_array *members, int64_t id)
{
    ARRAY_FOREACH(member, members)
        if ((*member)->record.id == id)
            return *member;
    return NULL;
}

void members_name_innermost(const member_array *members, struct buffer *name)
{
    ARRAY_FOREACH(member, members)
        if (name->size == 0 && member_is_active(*member))
            pool_reader_name_innermost(&(*member)->reader, name);
}

static void member_free(struct member *member)
{
    member_detach(member);
    free(member);
}

void members_remove_drained(member_array *members)
{
    size_t kept = 0;
    ARRAY_FOREACH(member, members) {
        if ((*member)->drained)
            member_free(*member);
        else
            members->items[kept++] = *member;
    }
    members->count = kept;
}

void members_free(member_array *members)
{
    ARRAY_FOREACH(member, members)
        member_free(*member);
    ARRAY_FREE(members);
}

int member_map_pool(int fd, const struct pool_offer *offer, struct account *payer, int64_t limit,
                    struct pool **pool, struct buffer *why)
{
    if (payer->mapped + (int64_t)POOL_BYTES > limit)
        return FAIL(why, -EDQUOT,
                    "the processes of %s share %jd MiB with the daemon, which is the limit; have "
                    "`mapped_memory` raised in gpureeld.conf",
                    payer->name, (intmax_t)payer->mapped >> 20);
    int r = pool_map(fd, offer, pool, why);
    if (r == 0)
        payer->mapped += (int64_t)POOL_BYTES;
    return r;
}

void member_unmap_pool(struct pool *pool, struct account *payer)
{
    if (pool)
        payer->mapped -= (int64_t)POOL_BYTES;
    pool_unmap(pool);
}

void member_attach(struct member *member, struct pool *pool, const struct pool_offer *offer,
                   int64_t clock_offset, struct account *payer)
{
    if (member->payer)
        member->payer->mapped -= (int64_t)POOL_BYTES;
    member->payer = payer;
    pool_reader_attach(&member->reader, pool, offer, clock_offset);
}

void member_detach(struct member *member)
{
    if (member->payer)
        TAKE(member->payer)->mapped -= (int64_t)POOL_BYTES;
    pool_reader_deinit(&member->reader);
}
