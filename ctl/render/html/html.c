/* One page that needs nothing else: page/, with the data put in as JSON. */
#include "ctl/render/export/embed.h"
#include "ctl/render/export/formats.h"
#include "ctl/render/html/drawing.h"
#include "ctl/render/html/figures.h"

#define DATA_MARKER "{{data}}"

EMBED_TEXT(html_page);

struct html_page {
    struct report report;
    struct drawing drawing;
    struct trace trace;
};

static void page_deinit(struct html_page *page)
{
    report_deinit(&page->report);
    drawing_deinit(&page->drawing);
    trace_deinit(&page->trace);
}

/* One load serves all, so that they agree even while the run is live. */
static int page_add_run(void *context, struct run *run)
{
    struct html_page *page = context;
    page->drawing.run = page->report.runs.count;
    return trace_add(&page->trace, run) ?: report_add(&page->report, run);
}

/* Only '<' can end a script element, and JSON has it only in strings, where it may be escaped. */
static ssize_t script_write(void *out, const char *json, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (json[i] == '<')
            fputs("\\u003c", out);
        else
            fputc_unlocked(json[i], out);
    return (ssize_t)size;
}

static int page_print_data(const struct html_page *page, FILE *out)
{
    FILE *script = fopencookie(out, "w", (cookie_io_functions_t){.write = script_write});
    if (!script)
        return -ENOMEM;

    fputc('{', script);
    int r = json_print_part(script, page_figures(&page->report), JSON_EMBED | JSON_COMPACT);
    fputs(",\n\"drawing\":", script);
    r = r ?: drawing_print(&page->drawing, script);
    fputc('}', script);
    fclose(script);
    return r;
}

static int html_write(const opened_reels *reels, struct cut cut, const struct output_file *output)
{
    CLEANUP(page_deinit) struct html_page page = {.report.wants_roofline = true};
    page.trace = (struct trace){.writer = &drawing_writer, .context = &page.drawing};
    int r = runs_visit(reels, cut, NULL, page_add_run, &page);
    if (r < 0)
        return r;
    report_finish(&page.report);
    report_note_warnings(&page.report);
    drawing_finish(&page.drawing);

    FILE *out = output->stream;
    const char *marker = strstr(html_page, DATA_MARKER);
    fwrite(html_page, 1, (size_t)(marker - html_page), out);
    r = page_print_data(&page, out);
    if (r == 0 && fputs(marker + strlen(DATA_MARKER), out) < 0)
        return output_file_fail(output, -errno);
    return r;
}

const struct format format_html = {.name = "html", .extension = ".html", .write = html_write};
