/* One command for each function of gpureel.h. */
#include "command.h"

/* NAME, or NAME FLAGS GPUS METRICS INTERVAL_NS */
COMMAND(do_open)
{
    struct gpureel_options options = {
        .size = sizeof(options),
        .flags = integer(arguments[1]),
        .gpus = arguments[2],
        .metrics = arguments[3],
        .interval_ns = integer(arguments[4]),
    };
    return gpureel_open(arguments[0], arguments[1] ? &options : NULL);
}

COMMAND(do_close)
{
    return gpureel_close();
}

COMMAND(do_pause)
{
    return gpureel_pause();
}

COMMAND(do_resume)
{
    return gpureel_resume();
}

COMMAND(do_recording)
{
    return gpureel_recording();
}

COMMAND(do_push)
{
    gpureel_push(arguments[0]);
    return 0;
}

COMMAND(do_pop)
{
    gpureel_pop();
    return 0;
}

COMMAND(do_begin)
{
    return (int64_t)gpureel_begin(arguments[0]);
}

COMMAND(do_end)
{
    gpureel_end(integer(arguments[0]));
    return 0;
}

COMMAND(do_weigh)
{
    gpureel_end_weighted(integer(arguments[0]), strtod(arguments[1], NULL));
    return 0;
}

COMMAND(do_mark)
{
    gpureel_mark(arguments[0]);
    return 0;
}

COMMAND(do_value)
{
    gpureel_value(arguments[0], strtod(arguments[1], NULL));
    return 0;
}

COMMAND(do_count)
{
    gpureel_count(arguments[0], strtod(arguments[1], NULL));
    return 0;
}

const struct command api_commands[] = {
    {"open", do_open},
    {"close", do_close},
    {"pause", do_pause},
    {"resume", do_resume},
    {"recording", do_recording},
    {"push", do_push},
    {"pop", do_pop},
    {"begin", do_begin},
    {"end", do_end},
    {"mark", do_mark},
    {"value", do_value},
    {"count", do_count},
    {"weigh", do_weigh},
    {NULL, NULL},
};
