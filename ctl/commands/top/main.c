/* The program that `gpureel top` becomes on a terminal: its keys, its connection and its loop. */
#include <inttypes.h>
#include <locale.h>
#include <poll.h>
#include <wctype.h>

#include "ctl/commands/cli/allocation.h"
#include "ctl/commands/cli/entry.h"
#include "ctl/commands/top/top.h"
#include "ctl/commands/verbs.h"
#include "ctl/render/message.h"
#include "proto/base/text.h"
#include "proto/health/events.h"

#define REDRAW_MS 500
#define ESCAPE_MS 50

/* Keys are not read during these waits. */
#define CONNECT_TIMEOUT_NS NS_PER_S
#define STEER_TIMEOUT_NS (5 * NS_PER_S)

#define RECONNECT_NS NS_PER_S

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

static void top_choose(struct top *top, int place)
{
    int count = (int)top->dashboard.sessions.count;
    if (count == 0)
        return;
    codec_free(top->chosen);
    top->chosen = codec_clone(&run_status_schema,
                              top->dashboard.sessions.items[MAX(MIN(place, count - 1), 0)]);
}

static void top_notify(struct top *top, enum colour colour, const char *text)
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

static void top_press(struct top *top, wint_t key, bool is_function_key)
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

static void top_disconnect(struct top *top, const char *cause)
{
    buffer_explain(&top->monitor.problem, "%s", cause);
    connection_close(&top->monitor);
    dashboard_forget(&top->dashboard);
}

static void top_ask(struct top *top)
{
    struct wire *wire = &top->monitor.wire;
    top->asked_at = clock_now();
    if (wire_queue(wire, &request_schema, &(struct request){.type = "monitor", .proves = true}) <
            0 ||
        wire_flush_until(wire, top->asked_at + CONNECT_TIMEOUT_NS) < 0)
        top_disconnect(top, "the daemon hung up");
}

static void top_reconnect(struct top *top)
{
    if (connection_is_open(&top->monitor) || clock_now() - top->asked_at < RECONNECT_NS)
        return;
    if (connection_open(&top->monitor, clock_now() + CONNECT_TIMEOUT_NS) == 0)
        top_ask(top);
    top->asked_at = clock_now();
}

static int top_take(struct top *top, const struct reply *reply)
{
    int r = dashboard_take(&top->dashboard, reply);
    history_take(&top->history, &top->dashboard);
    if (!top->chosen)
        top_choose(top, 0);
    ARRAY_FOREACH(event, &reply->events) {
        enum health_level level = event_meaning(event->name, event->code).level;
        if (level == HEALTH_HARMLESS)
            continue;
        AUTO_FREE char *line = text_format("%.16s: %s %" PRId64 ": %s", event->gpu ?: "-",
                                           event->name ?: "event", event->code, event->text ?: "");
        top_notify(top, level == HEALTH_PROGRAM ? COLOUR_NOTICE : COLOUR_TROUBLE, line);
    }
    return r;
}

static void top_receive(struct top *top)
{
    struct wire *wire = &top->monitor.wire;
    struct reply reply;
    int r = connection_is_open(&top->monitor) ? wire_receive(wire) : -EAGAIN;
    if (r == -EAGAIN)
        return;

    r = r ?: codec_decode(&wire->message, &reply_schema, &reply);
    bool proving = r == 0 && reply.prove.count > 0;
    if (proving)
        r = connection_prove(&top->monitor, &reply, clock_now() + CONNECT_TIMEOUT_NS);
    if (r == 0 && !proving && !text_equal(reply.type, "ok"))
        top_disconnect(top, reply.message ?: "the daemon refused");
    else if (r == 0 && (proving || (r = top_take(top, &reply)) == 0))
        top_ask(top);
    else
        top_disconnect(top,
                       r == -EBADMSG ? "the daemon's reply is malformed" : "the daemon hung up");
}

static void top_loop(struct top *top)
{
    while (!top->done) {
        top_draw(top);
        struct pollfd ready[] = {{STDIN_FILENO, POLLIN, 0}, {top->monitor.wire.fd, POLLIN, 0}};
        poll(ready, COUNT_OF(ready), REDRAW_MS);
        top->done = ready[0].revents & (POLLHUP | POLLERR | POLLNVAL);

        wint_t key;
        for (int got; !top->done && (got = get_wch(&key)) != ERR;)
            top_press(top, key, got == KEY_CODE_YES);
        top_receive(top);
        connection_watch(&top->monitor);
        top_reconnect(top);
    }
}

static int terminal_restore(void *unused __attribute__((unused)))
{
    endwin();
    return EXIT_FAILURE;
}

static int top_show(struct top *top)
{
    SCREEN *screen = newterm(NULL, stdout, stdin);
    if (!screen)
        return fail(-EINVAL,
                    "no terminal is known as '%s'; correct TERM, or use 'gpureel top | cat'",
                    getenv("TERM") ?: "");
    allocation_on_failure(terminal_restore, NULL);
    cbreak();
    noecho();
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    set_escdelay(ESCAPE_MS);
    paint_init();

    top->monitor.quiet = top->steering.quiet = true;
    top->steering.timeout_ns = STEER_TIMEOUT_NS;
    top_ask(top);
    top_loop(top);
    endwin();
    delscreen(screen);
    return 0;
}

static void top_deinit(struct top *top)
{
    connection_deinit(&top->monitor);
    connection_deinit(&top->steering);
    dashboard_deinit(&top->dashboard);
    history_deinit(&top->history);
    codec_free(top->chosen);
    buffer_deinit(&top->notice);
}

static int top_run(const struct invocation *invocation)
{
    setlocale(LC_CTYPE, "");
    CLEANUP(top_deinit)
    struct top top = {.monitor = connection_for(invocation),
                      .steering = connection_for(invocation),
                      .dashboard.user = invocation_value(invocation, &option_user)};

    /* A connection may print a note at its first hello. That must happen before the screen is set
     * up, so the second connection gets a copy. */
    int r = connection_open(&top.monitor, TIME_NEVER);
    if (r == 0)
        top.steering.hello = codec_clone(&reply_schema, top.monitor.hello);
    return r ?: top_show(&top);
}

int main(int argc, char **argv)
{
    return helper_main(&verb_top, top_run, argc, argv);
}
