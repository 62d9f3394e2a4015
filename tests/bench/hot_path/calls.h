/* What a tracer offers for timing. Each tracer has a file that defines `calls`, and a program. */
#pragma once

struct call {
    const char *name;
    void (*repeat)(int count);
};

/* Ends with a zeroed one. Every tracer has "push", which is a push and a pop. */
extern const struct call calls[];
