/* The series gpureel_session_info. Users choose its text, and Prometheus refuses a whole page that
 * is too large or repeats a label, so no session may cause either. */
#include "ctl/commands/serve/page.h"
#include "proto/base/cleanup.h"
#include "proto/base/text.h"

/* The most that one user's sessions add to the page. Only administrators lock a session, so
 * those are exempt. */
#define USER_BYTES_MAX ((size_t)256 << 10)

struct user_usage {
    const char *user;
    size_t bytes;
};

typedef ARRAY_OF(struct user_usage) user_usages;

static struct user_usage *usages_get(user_usages *usages, const char *user)
{
    ARRAY_FOREACH(usage, usages)
        if (text_equal(usage->user, user))
            return usage;
    ARRAY_PUSH(usages, (struct user_usage){user, 0});
    return &usages->items[usages->count - 1];
}

/* If two of a run's keys give the same label name, only the first is added. */
static void labels_add_run(const struct run_status *run, struct buffer *labels)
{
    labels_add(labels, "session", run->name);
    labels_add_number(labels, "run", run->run);
    labels_add(labels, "user", run->user);
    labels_add(labels, "state", run->state);
    labels_add(labels, "locked", run->locked ? "true" : "false");

    CLEANUP(buffer_deinit) struct buffer name = {0}, used = {0};
    ARRAY_FOREACH(label, &run->labels) {
        buffer_clear(&name);
        buffer_printf(&name, " label_");
        name_append(&name, label->key);
        buffer_printf(&name, " ");
        if (strstr(buffer_text(&used), buffer_text(&name)))
            continue;
        buffer_printf(&used, "%s", buffer_text(&name));
        name.data[name.size - 1] = '\0';
        labels_add(labels, buffer_text(&name) + 1, label->value);
    }
}

/* Unless the daemon lists everyone's sessions, all are our own, whatever it calls us in a pod. */
static bool snapshot_may_name(const struct snapshot *snapshot, const struct run_status *run)
{
    return run->user &&
           (!snapshot->user || !snapshot->status->all_users ||
            text_equal(run->user, snapshot->user) || text_equal(run->user, snapshot->uid));
}

static void page_add_run(const struct page *page, struct family *family,
                         const struct run_status *run, const struct buffer *own)
{
    CLEANUP(buffer_deinit) struct buffer labels = {0};
    ARRAY_FOREACH(id, &run->gpus) {
        for (size_t i = 0; i < page->snapshot->gpus.count; i++) {
            if (!text_equal(page->snapshot->gpus.items[i].record->id, *id))
                continue;
            labels_copy(&labels, &page->labels[i]);
            buffer_printf(&labels, ",%s", buffer_text(own));
            family_add(family, &labels, 1);
        }
    }
}

void page_add_sessions(const struct page *page)
{
    struct family family = {page->out, "gpureel_session_info",
                            .help = "A live session has this GPU"};
    CLEANUP(array_cleanup) user_usages usages = {0};
    CLEANUP(buffer_deinit) struct buffer own = {0};
    int omitted = 0;

    ARRAY_FOREACH(run, &page->snapshot->status->runs) {
        if (!snapshot_may_name(page->snapshot, run))
            continue;
        struct user_usage *usage = usages_get(&usages, run->user);
        if (!run->locked && usage->bytes >= USER_BYTES_MAX) {
            omitted++;
            continue;
        }
        size_t before = page->out->size;
        buffer_clear(&own);
        labels_add_run(run, &own);
        page_add_run(page, &family, run, &own);
        usage->bytes += run->locked ? 0 : page->out->size - before;
    }
    family_add(&(struct family){page->out, "gpureel_sessions_omitted",
                                .help = "Sessions left out because their user has too many"},
               NULL, omitted);
}
