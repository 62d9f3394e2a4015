#include <inttypes.h>
#include <wctype.h>

#include "ctl/commands/top/top.h"
#include "proto/base/text.h"

#define ESCAPE 0x1b
#define DELETE 0x7f
#define CONTROL(letter) ((letter)&0x1f)

int top_chosen_place(const struct top *top)
{
    const struct run_status *chosen = top->chosen;
    ARRAY_FOREACH(run, &top->dashboard.sessions)
        if (chosen && (*run)->run == chosen->run && text_equal((*run)->name, chosen->name) &&
            text_equal((*run)->user, chosen->user))
            return (int)(run - top->dashboard.sessions.items);
    return -1;
}

void top_choose(struct top *top, int place)
{
    int count = (int)top->dashboard.sessions.count;
    if (count == 0)
        return;
    codec_free(top->chosen);
    top->chosen = codec_clone(&run_status_schema,
                              top->dashboard.sessions.items[MAX(MIN(place, count - 1), 0)]);
}

void top_notify(struct top *top, enum colour colour, const char *text)
{
    buffer_explain(&top->notice, "%s", text);
    top->notice_colour = colour;
    top->notice_at = clock_now();
}

void top_mark_text(const struct top *top, struct buffer *text)
{
    for (size_t i = 0; i < top->mark_length; i++) {
        char character[5];
        character_encode((uint32_t)top->mark[i], character);
        buffer_printf(text, "%s", character);
    }
}

static void top_steer(struct top *top, const char *type, const char *text)
{
    const struct run_status *run = top->chosen;
    struct request request = {
        .type = type, .name = run->name, .run = run->run, .user = run->user, .text = text};
    struct reply reply;
    CLEANUP(buffer_deinit) struct buffer outcome = {0};
    int r = connection_ask(&top->steering, &request, &reply);
    if (r == 0)
        buffer_printf(&outcome, "%s@%" PRId64 " is %s", run->name, run->run,
                      text ? "marked" : reply.session.state ?: "-");
    top_notify(top, r < 0 ? COLOUR_TROUBLE : COLOUR_GOOD,
               buffer_text(r < 0 ? &top->steering.problem : &outcome));
    connection_close(&top->steering);
}

static void top_type(struct top *top, wint_t key)
{
    if (key == '\n' || key == '\r') {
        CLEANUP(buffer_deinit) struct buffer text = {0};
        top_mark_text(top, &text);
        top->marking = false;
        if (text.size > 0)
            top_steer(top, "mark", buffer_text(&text));
        return;
    }
    if (key == ESCAPE)
        top->marking = false;
    else if (key == DELETE || key == '\b')
        top->mark_length -= top->mark_length > 0;
    else if (key == CONTROL('U'))
        top->mark_length = 0;
    else if (iswprint(key) && top->mark_length < MARK_CHARACTERS_MAX)
        top->mark[top->mark_length++] = (wchar_t)key;
}

static void top_command(struct top *top, wint_t key)
{
    int place = top_chosen_place(top);
    top->mark_length = 0;
    if (key == 'j' || key == 'k')
        top_choose(top, place + (key == 'j' ? 1 : -1));
    else if (key == 'q')
        top->done = true;
    else if (place < 0 && (key == 'p' || key == 'r' || key == 'm'))
        top_notify(top, COLOUR_NOTICE, "no live session is selected");
    else if (key == 'p' || key == 'r')
        top_steer(top, key == 'p' ? "pause" : "resume", NULL);
    else
        top->marking = key == 'm';
}

void top_press(struct top *top, wint_t key, bool is_function_key)
{
    if (!is_function_key && key == CONTROL('L'))
        clearok(curscr, TRUE);
    else if (!is_function_key)
        (top->marking ? top_type : top_command)(top, key);
    else if (top->marking && (key == KEY_BACKSPACE || key == KEY_ENTER))
        top_type(top, key == KEY_ENTER ? '\n' : DELETE);
    else if (!top->marking && (key == KEY_UP || key == KEY_DOWN))
        top_command(top, key == KEY_UP ? 'k' : 'j');
}
