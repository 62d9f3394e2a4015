/* Every verb of gpureel. */
#pragma once

#include "ctl/commands/cli/invocation.h"

extern const struct verb verb_run;
extern const struct verb verb_explain, verb_explain_command;
extern const struct verb verb_start;
extern const struct verb verb_pause;
extern const struct verb verb_resume;
extern const struct verb verb_mark;
extern const struct verb verb_set;
extern const struct verb verb_stop;
extern const struct verb verb_list;
extern const struct verb verb_top;
extern const struct verb verb_follow;
extern const struct verb verb_report;
extern const struct verb verb_compare;
extern const struct verb verb_export;
extern const struct verb verb_rm;
extern const struct verb verb_serve;
extern const struct verb verb_gpus;
extern const struct verb verb_metrics;
extern const struct verb verb_calibrate, verb_calibrate_command;
extern const struct verb verb_doctor;

/* What the verb `serve` shares with the program that it becomes. */
#define SERVE_ADDRESS "127.0.0.1:9840"
extern const struct option_info option_listen, option_dcgm, option_all_users;
