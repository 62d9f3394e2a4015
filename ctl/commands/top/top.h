/* The state of the live view. */
#pragma once

#include <wchar.h>

#include "ctl/commands/top/history.h"
#include "ctl/commands/top/paint.h"

#define MARK_CHARACTERS_MAX 1000

struct top {
    /* A request for readings is always waiting, so keys act through a connection of their own. */
    struct connection monitor, steering;
    int64_t asked_at; /* for readings, or for a connection while there is none */
    struct dashboard dashboard;
    struct history history;

    /* A copy, so that a key never acts on a session that has taken its place. NULL at first. */
    struct run_status *chosen;

    bool marking;
    wchar_t mark[MARK_CHARACTERS_MAX];
    size_t mark_length;

    struct buffer news; /* the outcome of a key, or a driver's event */
    enum ink notice_ink;
    int64_t notice_at;

    bool done;
};

/* The chosen session's place on the dashboard, or -1. */
int top_chosen_place(const struct top *top);

/* These give 0 or -ENOMEM. */
int top_choose(struct top *top, int place);
int top_press(struct top *top, wint_t key, bool is_function_key);

void top_tell(struct top *top, enum ink ink, const char *text);

/* Appends what has been typed, as UTF-8. */
void top_mark_text(const struct top *top, struct buffer *text);

void top_draw(const struct top *top);
