/* With GPUREEL_SESSION set, the first call joins that session. */
#include <gpureel.h>

#include "tests/bench/hot_path/calls.h"

static void push(int count)
{
    for (int i = 0; i < count; i++) {
        gpureel_push("forward");
        gpureel_pop();
    }
}

static void push_long(int count)
{
    for (int i = 0; i < count; i++) {
        gpureel_push("model.encoder.layers.11.self_attention.output_projection.forward");
        gpureel_pop();
    }
}

static void begin(int count)
{
    for (int i = 0; i < count; i++)
        gpureel_end(gpureel_begin("request"));
}

static void value(int count)
{
    for (int i = 0; i < count; i++)
        gpureel_value("loss", 0.5);
}

const struct call calls[] = {
    {"push", push}, {"push-long", push_long}, {"begin", begin}, {"value", value}, {0},
};
