#include "ctl/commands/reel_options.h"
#include "ctl/commands/verbs.h"
#include "ctl/render/export/formats.h"
#include "ctl/render/json.h"
#include "ctl/render/message.h"
#include "ctl/render/output_file.h"
#include "proto/base/text.h"

/* Ends with NULL. The help of --format names them too. */
static const struct format *const formats[] = {
    &format_csv, &format_chrome, &format_perfetto, &format_sqlite, &format_html, &format_reel,
    NULL};

static const struct option_info option_format = {
    "--format", NULL, "FORMAT",
    "csv, chrome, perfetto, sqlite, html or reel (default: by extension)"};
static const struct option_info option_output = {"--output", "-o", "FILE",
                                                 "write here (default: standard output)"};

static int format_choose(const char *name, const char *path, const struct format **chosen)
{
    CLEANUP(buffer_deinit) struct buffer choices = {0};
    struct nearest nearest = {.word = name ?: ""};
    for (const struct format *const *format = formats; *format; format++) {
        *chosen = *format;
        if (name ? text_equal(name, (*format)->name)
                 : path && text_equal(strrchr(path, '.'), (*format)->extension))
            return 0;
        nearest_offer(&nearest, (*format)->name);
        buffer_printf(&choices, "%s%s", format == formats ? "" : ", ", (*format)->name);
    }
    if (!name)
        return fail_usage("give --format, one of: %s", buffer_text(&choices));
    return fail_usage("unknown format '%s'; the nearest is '%s', of: %s", name, nearest.best,
                      buffer_text(&choices));
}

static int export_run(const struct invocation *invocation)
{
    CLEANUP(opened_reels_deinit) opened_reels reels = {0};
    CLEANUP(output_file_deinit) struct output_file output = {0};
    const char *path = invocation_value(invocation, &option_output);
    const struct format *format = NULL;
    struct cut cut;
    int r = format_choose(invocation_value(invocation, &option_format), path, &format);
    if (r < 0 || (r = cut_parse(invocation, &cut)) < 0 ||
        (r = output_file_open(&output, path, invocation_has(invocation, &option_force))) < 0)
        return r;
    if (format->binary && isatty(fileno(output.stream)))
        return fail_usage("the %s format is not for a terminal; add -o FILE", format->name);

    r = operands_open(invocation, &cut, &reels);
    r = r ?: format->write(&reels, cut, &output);
    r = r ?: output_file_commit(&output);
    if (r < 0 || !output.target || !invocation_has(invocation, &option_json))
        return r;
    return json_print(stdout,
                      json_pack("{so ss}", "path", json_text(path), "format", format->name));
}

const struct verb verb_export = {
    .name = "export",
    .operands = "REF...",
    .instead_of_operands = &option_from,
    .summary = "Write runs in a format for other tools",
    .example = "gpureel export train -o train.html\n"
               "gpureel export train --format csv > train.csv\n"
               "gpureel export train@2 --from 1h --to 1h5m -o excerpt.reel",
    .options = OPTIONS(&option_format, &option_output, &option_force, WINDOW_OPTIONS),
    .run = export_run,
};
