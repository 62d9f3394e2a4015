#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "daemon/sampler/conversation.h"
#include "proto/vendors.h"

#define BACKEND_DECLARATION(vendor, ...) extern const struct backend vendor##_backend;
VENDORS(BACKEND_DECLARATION)

#define BACKEND_ADDRESS(vendor, ...) &vendor##_backend,
static const struct backend *const backends[] = {VENDORS(BACKEND_ADDRESS)};

static bool input_is_socket(void)
{
    struct stat status;
    return fstat(STDIN_FILENO, &status) == 0 && S_ISSOCK(status.st_mode);
}

int main(int argc, char **argv)
{
    if (argc != 2 || !input_is_socket()) {
        fputs("gpureel-sampler is started by gpureeld. To see the GPUs, run: gpureel gpus\n",
              stderr);
        return 2;
    }

    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < COUNT_OF(backends); i++)
        for (const struct backend *backend = backends[i]; backend; backend = backend->counting)
            if (strcmp(argv[1], backend->vendor) == 0)
                _exit(conversation_run(backend, STDIN_FILENO));

    fprintf(stderr, "gpureel-sampler: this build has no back end named %s\n", argv[1]);
    return 2;
}
