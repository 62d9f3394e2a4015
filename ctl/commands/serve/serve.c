#include "ctl/commands/cli/entry.h"
#include "ctl/commands/session_options.h"
#include "ctl/commands/verbs.h"

const struct option_info option_listen = {"--listen", NULL, "ADDR:PORT",
                                          "where to listen (default: " SERVE_ADDRESS ")"};
const struct option_info option_dcgm = {"--dcgm", NULL, NULL,
                                        "also serve the series of dcgm-exporter"};
const struct option_info option_all_users = {
    "--all-users", NULL, NULL, "name all sessions and pods, to anyone who can reach the port"};

const struct verb verb_serve = {
    .name = "serve",
    .summary = "Serve the GPUs' metrics to Prometheus",
    .example = "gpureel serve\ngpureel serve --listen 0.0.0.0:9840 --dcgm",
    .options = OPTIONS(&option_listen, &option_interval, &option_dcgm, &option_all_users,
                       &option_counters, &option_counter_set),
    .run = helper_execute,
};
