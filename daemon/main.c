#include <getopt.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sysexits.h>

#include "daemon/config.h"
#include "daemon/log.h"
#include "daemon/service/manager.h"
#include "proto/base/cleanup.h"
#include "proto/base/text.h"
#include "proto/socket_path.h"

#define EXIT_USAGE 2
#define HOST_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

static const char help[] =
    "Usage: gpureeld [OPTIONS]\n"
    "\n"
    "Records GPUs and applications' sessions into reels. systemd or gpureel starts it when "
    "needed.\n"
    "\n"
    "  --socket PATH       listen here, unless systemd passes a socket\n"
    "                      (" SYSTEM_SOCKET ")\n"
    "  --state-dir DIR     keep the reels here (" SYSTEM_STATE_DIR ")\n"
    "  --config FILE       read settings from here (" CONFIG_DEFAULT_PATH ", if it exists)\n"
    "  --check-config      check the settings and exit\n"
    "  --simulate N        record N simulated GPUs and no real ones\n"
    "  --sampler-dir DIR   reach samplers through their sockets here, and start none\n"
    "  --host-name NAME    the host's name in reels and metrics, where a container has its own\n"
    "  --exit-when-idle    exit once there is no peer and no live run\n"
    "  --private ID        serve one job, and share the state folder; gpureel passes this\n"
    "  --help, --version\n"
    "\n"
    "Example:\n"
    "  gpureeld --socket /tmp/try.sock --state-dir /tmp/try --simulate 2\n";

static const struct option options[] = {
    {"socket", required_argument, NULL, 's'},
    {"state-dir", required_argument, NULL, 'd'},
    {"config", required_argument, NULL, 'c'},
    {"check-config", no_argument, NULL, 'k'},
    {"simulate", required_argument, NULL, 'n'},
    {"sampler-dir", required_argument, NULL, 'p'},
    {"host-name", required_argument, NULL, 'o'},
    {"exit-when-idle", no_argument, NULL, 'i'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'v'},
    {"private", required_argument, NULL, 'j'},
    {0},
};

static int usage_refuse(const char *argument)
{
    struct nearest nearest = {.word = argument + strspn(argument, "-")};
    for (const struct option *option = options; option->name; option++)
        nearest_offer(&nearest, option->name);
    log_line(LOG_ERR, "no option '%s'; did you mean --%s? See gpureeld --help", argument,
             nearest.best);
    return EXIT_USAGE;
}

/* Gives the exit status, or -1 to carry on. */
static int arguments_parse(int count, char **arguments, struct settings *settings, bool *check)
{
    for (int option; (option = getopt_long(count, arguments, ":h", options, NULL)) != -1;) {
        switch (option) {
        case 's':
            settings->socket = optarg;
            break;
        case 'd':
            settings->state_dir = optarg;
            break;
        case 'c':
            settings->config = optarg;
            break;
        case 'k':
            *check = true;
            break;
        case 'p':
            settings->sampler_dir = optarg;
            break;
        case 'o':
            settings->host_name = optarg;
            if (*optarg && !optarg[strspn(optarg, HOST_NAME_CHARACTERS)])
                break;
            log_line(LOG_ERR, "--host-name takes letters, digits and .-_, not '%s'", optarg);
            return EXIT_USAGE;
        case 'i':
            settings->exit_when_idle = true;
            break;
        case 'j':
            if (daemon_id_parse(optarg, "", &settings->private_id))
                break;
            log_line(LOG_ERR, "--private takes an ID that gpureel made, not '%s'", optarg);
            return EXIT_USAGE;
        case 'n':
            settings->simulate = (int)MIN(strtoul(optarg, NULL, 10), SIMULATED_GPUS_MAX + 1);
            if (text_is_number(optarg) && settings->simulate <= SIMULATED_GPUS_MAX)
                break;
            log_line(LOG_ERR, "--simulate takes a number of GPUs up to %d, not '%s'",
                     SIMULATED_GPUS_MAX, optarg);
            return EXIT_USAGE;
        case 'h':
        case 'v':
            fputs(option == 'h' ? help : "gpureeld " GPUREEL_RELEASE "\n", stdout);
            return EXIT_SUCCESS;
        case ':':
            log_line(LOG_ERR, "%s needs a value; see gpureeld --help", arguments[optind - 1]);
            return EXIT_USAGE;
        default:
            return usage_refuse(arguments[MAX(optind - 1, 1)]);
        }
    }
    return optind < count ? usage_refuse(arguments[optind]) : -1;
}

static int config_check(const char *path)
{
    CLEANUP(buffer_deinit) struct buffer why = {0};
    struct config config;
    if (config_load(&config, path, false, &why) < 0) {
        log_line(LOG_ERR, "%s", buffer_text(&why));
        return EXIT_FAILURE;
    }
    config_print(&config, stdout);
    return EXIT_SUCCESS;
}

/* Failed writes must give errors rather than signals. The limit on descriptors is raised, since
 * each peer and each run holds some. All threads share one heap: jobs move between storage threads,
 * and a heap of each thread's own would keep as much memory as its largest job took. */
static void process_prepare(void)
{
    struct rlimit files;
    mallopt(M_ARENA_MAX, 1);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        (void)setrlimit(RLIMIT_NOFILE, &files);
    }
}

int main(int count, char **arguments)
{
    struct settings settings = {.socket = SYSTEM_SOCKET, .state_dir = SYSTEM_STATE_DIR};
    bool check = false;
    int status = arguments_parse(count, arguments, &settings, &check);
    if (status >= 0)
        return status;
    if (check)
        return config_check(settings.config);

    process_prepare();
    int r = manager_run(&settings);
    return r == 0 ? EXIT_SUCCESS : r == -EWOULDBLOCK ? EX_TEMPFAIL : EXIT_FAILURE;
}
