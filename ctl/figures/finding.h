/* What is wrong with a job, as a report holds it. The rules in ctl/findings/ fill these in. */
#pragma once

#include "ctl/figures/moment.h"
#include "ctl/figures/structure/code_lines.h"

#define EVIDENCE_MAX 10

enum severity {
    SEVERITY_INFO,
    SEVERITY_WARNING,
    SEVERITY_CRITICAL,
};

/* A number, or a text if that is not NULL. */
struct evidence {
    const char *key;
    double value;
    const char *text;
};

/* What is not known is NAN, NULL or -1. */
struct finding {
    const char *kind, *text, *advice;
    enum severity severity;
    double share, cost_s, cost_j;
    const char *gpu; /* its id, if one GPU stands out */
    int64_t rank;
    struct code_line where;
    struct moment moment; /* where it shows best, or else the steady part */
    struct evidence evidence[EVIDENCE_MAX];
    size_t evidence_count;
    size_t number; /* in the order of writing, which findings of one kind keep */
};

/* A rule that lacked its data. */
struct unchecked {
    const char *kind, *needs;
};

struct findings {
    ARRAY_OF(struct finding) list; /* the gravest first, and then the costliest */
    ARRAY_OF(struct unchecked) unchecked;
    const char *bound; /* what bounds a job that has no warning, or NULL */
};

static inline const char *severity_name(enum severity severity)
{
    return severity == SEVERITY_INFO      ? "info"
           : severity == SEVERITY_WARNING ? "warning"
                                          : "critical";
}
