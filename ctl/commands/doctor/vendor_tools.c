#include "ctl/commands/doctor/vendor_tools.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "proto/base/cleanup.h"
#include "proto/base/clock.h"
#include "proto/base/text.h"

#define TOOL_TIMEOUT_S 30
#define OUTPUT_MAX (1 << 20)
#define ROCM_PROGRAMS "/opt/rocm/bin/" /* which is seldom on PATH */
#define MIB 1048576.0

/* Each prints CSV. Of a vendor's tools, the first that answers is used. */
static const struct vendor_tool {
    const char *vendor, *program;
    const char *query;
    const char *listing; /* gives the GPUs' addresses, if the query has only their numbers */
} tools[] = {
    {"nvidia", "nvidia-smi",
     "--format=csv --query-gpu=pci.bus_id,power.draw,enforced.power.limit,utilization.gpu,"
     "memory.used,memory.total,temperature.gpu,temperature.memory,clocks.sm,clocks.mem",
     NULL},
    {"amd", "amd-smi", "metric --usage --power --mem-usage --temperature --clock --csv",
     "list --csv"},
    {"amd", "rocm-smi",
     "--showbus --showpower --showmaxpower --showuse --showmeminfo vram --showtemp --csv", NULL},
    {"intel", "xpu-smi", "dump -d -1 -m 1,2,3,4,18 -n 1", "discovery --dump 1,11"},
    {"intel", "xpu-smi", "dump -d -1 --metrics 1,2,3,4,18 --number 1", "discovery --dump 1,11"},
};

#define ADDRESS_HEADINGS "pci.bus_id,gpu_bdf,PCI Bus,PCI BDF Address"
#define INDEX_HEADINGS "gpu,Device ID,DeviceId"

/* xpu-smi's `busy` is left out: it is the mean of the engines, and ours is the busiest. So are
 * rocm-smi's clocks, which are the chosen level's and not the measured ones. */
static const struct {
    enum metric metric;
    double scale;
    const char *headings;
    bool is_fallback; /* only for a GPU that has no other value */
} columns[] = {
    {METRIC_POWER, 1,
     .headings = "power.draw [W],socket_power,Average Graphics Package Power (W),"
                 "Current Socket Graphics Package Power (W),GPU Power (W),power.draw (W)"},
    {METRIC_POWER_LIMIT, 1, .headings = "enforced.power.limit [W],Max Graphics Package Power (W)"},
    {METRIC_BUSY, 0.01, .headings = "utilization.gpu [%],gfx_activity,GPU use (%)"},
    {METRIC_MEMORY_USED, MIB,
     .headings = "memory.used [MiB],used_vram,GPU Memory Used (MiB),memory.used (MiB)"},
    {METRIC_MEMORY_USED, 1, .headings = "VRAM Total Used Memory (B)"},
    {METRIC_MEMORY_TOTAL, MIB, .headings = "memory.total [MiB],total_vram"},
    {METRIC_MEMORY_TOTAL, 1, .headings = "VRAM Total Memory (B)"},
    {METRIC_TEMPERATURE, 1,
     .headings = "temperature.gpu,edge,Temperature (Sensor edge) (C),"
                 "GPU Core Temperature (Celsius Degree),temperature.gpu (C)"},
    {METRIC_TEMPERATURE, 1, "hotspot,Temperature (Sensor junction) (C)", .is_fallback = true},
    {METRIC_MEMORY_TEMPERATURE, 1,
     .headings = "temperature.memory,mem,Temperature (Sensor memory) (C),"
                 "GPU Memory Temperature (Celsius Degree),temperature.memory (C)"},
    {METRIC_CLOCK, 1e6,
     .headings = "clocks.current.sm [MHz],gfx_0_clk,GPU Frequency (MHz),"
                 "clocks.current.graphics (MHz)"},
    {METRIC_MEMORY_CLOCK, 1e6, .headings = "clocks.current.memory [MHz],mem_0_clk"},
};

typedef ARRAY_OF(char *) word_array;

/* Cuts a line of CSV into its cells, without their quotes and the spaces around them. */
static void line_split(char *line, word_array *cells)
{
    cells->count = 0;
    for (bool more = true; more; line++) {
        char *start = line += strspn(line, " "), *end = start;
        for (bool quoted = false; *line && (quoted || *line != ','); line++) {
            quoted ^= *line == '"';
            if (*line != '"')
                *end++ = *line;
        }
        while (end > start && end[-1] == ' ')
            end--;
        more = *line == ',';
        *end = '\0';
        ARRAY_PUSH(cells, start);
    }
}

/* A unit may follow the number. */
static double cell_number(const char *cell)
{
    char *end;
    double number = strtod(cell, &end);
    return end > cell && (*end == '\0' || *end == ' ') && isfinite(number) ? number : NAN;
}

static void cell_address(const char *cell, char pci[static PCI_ADDRESS_SIZE])
{
    unsigned long parts[3];
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        char *end;
        parts[i] = strtoul(cell, &end, 16);
        if (end == cell || *end != "::."[i])
            return;
        cell = end + 1;
    }
    pci_address_format(pci, parts[0], parts[1], parts[2], strtoul(cell, NULL, 16));
}

static struct tool_row row_read(const word_array *headings, const word_array *cells)
{
    struct tool_row row = {.index = NAN};
    for (size_t i = 0; i < METRIC_COUNT; i++)
        row.values[i] = NAN;
    for (size_t i = 0; i < MIN(headings->count, cells->count); i++) {
        const char *heading = headings->items[i];
        double number = cell_number(cells->items[i]);
        if (text_list_has(ADDRESS_HEADINGS, heading))
            cell_address(cells->items[i], row.pci);
        if (text_list_has(INDEX_HEADINGS, heading))
            row.index = number;
        for (size_t j = 0; j < COUNT_OF(columns) && !isnan(number); j++) {
            double *value = &row.values[columns[j].metric];
            if (text_list_has(columns[j].headings, heading) &&
                (isnan(*value) || !columns[j].is_fallback))
                *value = number * columns[j].scale;
        }
    }
    return row;
}

static bool line_has_headings(const word_array *cells)
{
    ARRAY_FOREACH(cell, cells)
        if (text_list_has(ADDRESS_HEADINGS "," INDEX_HEADINGS, *cell))
            return true;
    return false;
}

/* Warnings may come before the headings. Of a GPU's partitions, only the first is kept. */
static void output_read(char *text, const tool_row_array *listed, tool_row_array *rows)
{
    CLEANUP(array_cleanup) word_array headings = {0}, cells = {0};
    size_t first = rows->count;
    for (char *line; (line = strtok_r(text, "\r\n", &text));) {
        if (!line_has_headings(&headings)) {
            line_split(line, &headings);
            continue;
        }
        line_split(line, &cells);
        struct tool_row row = row_read(&headings, &cells);
        ARRAY_FOREACH(known, listed)
            if (known->index == row.index)
                memcpy(row.pci, known->pci, sizeof(row.pci));
        bool wanted = row.pci[0];
        for (size_t i = first; i < rows->count; i++)
            wanted &= !text_equal(rows->items[i].pci, row.pci);
        if (wanted)
            ARRAY_PUSH(rows, row);
    }
}

static int program_start(const char *program, const char *arguments, int output, pid_t *pid)
{
    CLEANUP(array_cleanup) word_array words = {0};
    char in_rocm[64];
    snprintf(in_rocm, sizeof(in_rocm), ROCM_PROGRAMS "%s", program);
    AUTO_FREE char *line = text_format("%s %s", program, arguments);
    for (char *rest = line; rest;)
        ARRAY_PUSH(&words, strsep(&rest, " "));
    ARRAY_PUSH(&words, NULL);

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    int error = posix_spawnp(pid, program, &files, NULL, words.items, environ);
    if (error == ENOENT)
        error = posix_spawn(pid, in_rocm, &files, NULL, words.items, environ);
    posix_spawn_file_actions_destroy(&files);
    return -error;
}

/* A tool that is stuck in the driver may outlast even SIGKILL, so it is not waited for. */
static int program_wait(pid_t pid, int *status)
{
    for (int64_t deadline = clock_now() + TOOL_TIMEOUT_S * NS_PER_S; clock_now() < deadline;) {
        if (waitpid(pid, status, WNOHANG) != 0)
            return 0;
        usleep(10000);
    }
    kill(pid, SIGKILL);
    return -ETIMEDOUT;
}

/* Appends the rows that the program prints. Its messages may name the host or its users, so `why`
 * has none of them. -ENOENT leaves `why` alone. */
static int program_read(const char *program, const char *arguments, const tool_row_array *listed,
                        tool_row_array *rows, struct buffer *why)
{
    pid_t pid;
    int status = 0;
    AUTO_CLOSE int output = memfd_create(program, MFD_CLOEXEC);
    if (output < 0)
        return FAIL(why, -EIO, "cannot keep the output of %s: %s", program, strerror(errno));
    int r = program_start(program, arguments, output, &pid);
    if (r != 0)
        return r == -ENOENT ? r : FAIL(why, r, "cannot run %s: %s", program, strerror(-r));
    if (program_wait(pid, &status) < 0)
        return FAIL(why, -ETIMEDOUT, "%s did not answer in %d s", program, TOOL_TIMEOUT_S);

    /* The tools also fail for one missing value, or one bad GPU, and print the rest. */
    AUTO_FREE char *text = calloc(1, OUTPUT_MAX + 1);
    size_t earlier = rows->count;
    if (pread(output, text, OUTPUT_MAX, 0) > 0)
        output_read(text, listed, rows);
    if (rows->count > earlier)
        return 0;
    return FAIL(why, -EIO, "%s %s; to see why, run: %s %s", program,
                status == 0 ? "printed no figures that gpureel knows" : "failed", program,
                arguments);
}

static int tool_ask(struct tool_readings *readings, const struct vendor_tool *tool,
                    struct buffer *why)
{
    int r = 0;
    if (tool->listing && readings->listed.count == 0)
        r = program_read(tool->program, tool->listing, &(tool_row_array){0}, &readings->listed,
                         why);
    return r ?: program_read(tool->program, tool->query, &readings->listed, &readings->rows, why);
}

void tool_readings_take(struct tool_readings *readings, const char *vendor)
{
    if (readings->problem.size > 0)
        return;
    if (readings->tool) {
        tool_ask(readings, readings->tool, &readings->problem);
        return;
    }

    CLEANUP(buffer_deinit) struct buffer missing = {0}, why = {0};
    for (const struct vendor_tool *tool = tools; tool < tools + COUNT_OF(tools); tool++) {
        if (!text_equal(tool->vendor, vendor))
            continue;
        readings->listed.count = 0;
        if (tool_ask(readings, tool, &why) == 0) {
            readings->tool = tool;
            readings->program = tool->program;
            return;
        }
        if (!strstr(buffer_text(&missing), tool->program))
            buffer_printf(&missing, "%s%s", missing.size > 0 ? " or " : "", tool->program);
    }
    if (why.size > 0)
        buffer_printf(&readings->problem, "%s", buffer_text(&why));
    else
        buffer_printf(&readings->problem, "there is no %s on PATH; install it, or add its folder",
                      missing.size > 0 ? buffer_text(&missing) : "tool of its vendor's");
}

void tool_readings_deinit(struct tool_readings *readings)
{
    ARRAY_FREE(&readings->listed);
    ARRAY_FREE(&readings->rows);
    buffer_deinit(&readings->problem);
}
