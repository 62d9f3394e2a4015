#include "daemon/sampler/sim/faults.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>

#include "proto/base/cleanup.h"

fault_array faults_load(const char *path)
{
    CLEANUP(fclosep) FILE *file = path ? fopen(path, "re") : NULL;
    fault_array faults = {0};
    char line[256];
    while (file && fgets(line, sizeof(line), file)) {
        struct fault fault = {0};
        int used = 0;
        if (sscanf(line, "%15s %" SCNd64 "%n", fault.kind, &fault.gpu, &used) < 2)
            continue;
        char *rest = line + used;
        if (sscanf(rest, "%31s%n", fault.word, &used) == 1 && isalpha((unsigned char)fault.word[0]))
            rest += used;
        for (size_t i = 0; i < COUNT_OF(fault.numbers); i++)
            fault.numbers[i] = strtod(rest, &rest);
        if (ARRAY_PUSH(&faults, fault) < 0)
            break;
    }
    return faults;
}

bool fault_matches(const struct fault *fault, const char *kind, int64_t gpu, const char *word)
{
    return strcmp(fault->kind, kind) == 0 && fault->gpu == gpu &&
           (!word || !fault->word[0] || strcmp(fault->word, word) == 0);
}

const struct fault *faults_find(const fault_array *faults, const char *kind, int64_t gpu,
                                const char *word)
{
    ARRAY_FOREACH(fault, faults)
        if (fault_matches(fault, kind, gpu, word))
            return fault;
    return NULL;
}

void faults_inject(const fault_array *faults, int64_t gpu, const char *source)
{
    if (faults_find(faults, "abort", gpu, source)) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        abort();
    }
    while (faults_find(faults, "hang", gpu, source))
        pause();
}
