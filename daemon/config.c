#include "daemon/config.h"

#include <ctype.h>
#include <grp.h>
#include <ini.h>
#include <inttypes.h>

#include "daemon/log.h"
#include "proto/base/amount.h"
#include "proto/base/array.h"
#include "proto/base/cleanup.h"
#include "proto/base/clock.h"
#include "proto/base/duration.h"
#include "proto/base/text.h"

#define GIB (INT64_C(1) << 30)
#define FILE_SIZE_MAX (1 << 20)
#define VALUE_MAX 200

#define DIGITS "0123456789"

/* A smaller number without a unit may be meant as kilobytes, megabytes or gigabytes. */
#define PLAIN_BYTES_MIN 1000000000

#define AGE_SPELLINGS "write such as 90min, 12h or 30d, and longer times in days, or off"

/* A value that decides what is deleted, or what is not recorded, is taken only in a spelling that
 * has one reading. Any other gives this error. */
#define VALUE_UNCLEAR (-EDOM)

static const struct config defaults = {
    .admin_group = NO_GROUP,
    .observer_group = NO_GROUP,
    .counters_group = NO_GROUP,
    .connections = 4096,
    .sessions = 1024,
    .mapped_memory = 512 * GIB,
    .event_rate = 50000000,
    .disk = 100 * GIB,
    .runs = 100000,
    .keep_free = KEEP_FREE_AUTO,
};

enum kind {
    KIND_GROUP,
    KIND_COUNT,
    KIND_SIZE,
    KIND_DISK_SIZE,
    KIND_KEEP_FREE, /* a disk size, or auto */
    KIND_AGE,
};

static const struct setting {
    const char *section, *key;
    size_t offset;
    enum kind kind;
    bool may_be_off;
} settings[] = {
    {"access", "admin_group", offsetof(struct config, admin_group), KIND_GROUP, true},
    {"access", "observer_group", offsetof(struct config, observer_group), KIND_GROUP, true},
    {"access", "counters_group", offsetof(struct config, counters_group), KIND_GROUP, true},
    {"limits", "connections", offsetof(struct config, connections), KIND_COUNT, false},
    {"limits", "sessions", offsetof(struct config, sessions), KIND_COUNT, false},
    {"limits", "mapped_memory", offsetof(struct config, mapped_memory), KIND_SIZE, false},
    {"limits", "event_rate", offsetof(struct config, event_rate), KIND_COUNT, false},
    {"limits", "disk", offsetof(struct config, disk), KIND_DISK_SIZE, false},
    {"limits", "runs", offsetof(struct config, runs), KIND_COUNT, false},
    {"limits", "keep_free", offsetof(struct config, keep_free), KIND_KEEP_FREE, true},
    {"retention", "max_age", offsetof(struct config, max_age_ns), KIND_AGE, true},
    {"retention", "max_size", offsetof(struct config, max_size), KIND_DISK_SIZE, true},
};

struct loading {
    struct config config;
    const char *path;
    bool starting;
    const char *rest; /* of the file */
    int line;
    int set_on[COUNT_OF(settings)];
    int failed_line; /* the first line whose setting, as opposed to its syntax, is wrong */
    struct buffer cause;
};

struct compact {
    char text[VALUE_MAX];
};

/* "20 GiB" becomes "20gib". A space between digits stays, so that "1 000" is refused. */
static struct compact value_compact(const char *text)
{
    struct compact compact = {0};
    size_t length = 0;
    for (const char *in = text; *in && length + 1 < sizeof(compact.text); in++)
        if (*in != ' ' || (in > text && strchr(DIGITS ".", in[-1]) && strspn(in + 1, DIGITS ".")))
            compact.text[length++] = (char)tolower((unsigned char)*in);
    return compact;
}

/* K, M, G and T are powers of 1000. */
static int config_count_parse(const char *text, int64_t *count, struct buffer *why)
{
    if (amount_parse(value_compact(text).text, false, count))
        return 0;
    return FAIL(why, -EINVAL, "'%s' is not a whole number above zero, such as 4096 or 50M", text);
}

/* K, M, G and T are powers of 1024, and may add B or iB. A plain number is bytes. */
static int config_size_parse(const char *text, int64_t *bytes, struct buffer *why)
{
    if (amount_parse(value_compact(text).text, true, bytes))
        return 0;
    return FAIL(why, -EINVAL, "'%s' is not a size above zero, such as 500M, 1.5G or 20G", text);
}

/* In much of the world, 1.500 is fifteen hundred. */
static int value_check_point(const char *text, struct buffer *why)
{
    const char *point = strchr(text, '.');
    size_t whole = strspn(text, DIGITS);
    if (point != text + whole || whole < 1 || whole > 3 || *text == '0' ||
        strspn(point + 1, DIGITS) != 3)
        return 0;
    return FAIL(why, VALUE_UNCLEAR,
                "the point in '%s' may mark thousands or decimals; leave it out, or use a smaller "
                "unit",
                text);
}

/* A size that limits reels, which needs a unit unless it is too large to be anything but bytes. */
static int config_disk_size_parse(const char *text, int64_t *bytes, struct buffer *why)
{
    int r = config_size_parse(text, bytes, why) ?: value_check_point(text, why);
    if (r < 0 || !text_is_number(text) || *bytes >= PLAIN_BYTES_MIN)
        return r;
    return FAIL(why, VALUE_UNCLEAR, "'%s' needs a unit; write %sG, %sM, %sK or %sB", text, text,
                text, text, text);
}

/* Whether a compact duration has an "m" that no hours before it or seconds after it explain. */
static bool age_may_be_months(const char *text)
{
    for (const char *m = text; (m = strchr(m, 'm')); m++) {
        const char *number = m, *next = m + 1 + strspn(m + 1, DIGITS ".");
        while (number > text && strchr(DIGITS ".", number[-1]))
            number--;
        if (!isalpha((unsigned char)m[1]) && *next != 's' && (number == text || number[-1] != 'h'))
            return true;
    }
    return false;
}

/* The age at which runs are removed, in nanoseconds. */
static int config_age_parse(const char *text, int64_t *ns, struct buffer *why)
{
    struct compact compact = value_compact(text);
    if (!text[strspn(text, DIGITS ".")])
        return FAIL(why, VALUE_UNCLEAR, "'%s' needs a unit; " AGE_SPELLINGS, text);
    if (duration_read(compact.text, ns, why) < 0)
        return FAIL(why, -EINVAL, "%s; " AGE_SPELLINGS, buffer_text(why));
    if (age_may_be_months(compact.text))
        return FAIL(why, VALUE_UNCLEAR,
                    "'%s' may mean minutes or months; write minutes as in 6min, and months in "
                    "days, as in 180d",
                    text);
    if (*ns > 0 && *ns < NS_PER_S)
        return FAIL(why, VALUE_UNCLEAR,
                    "'%s' is under a second, so no run could be read; " AGE_SPELLINGS, text);
    return value_check_point(text, why);
}

static void text_trim(char *text)
{
    size_t length = strlen(text), start = strspn(text, " \t");
    while (length > start && isspace((unsigned char)text[length - 1]))
        length--;
    memmove(text, text + start, length - start);
    text[length - start] = '\0';
}

static int group_parse(const char *text, gid_t *group, struct buffer *why)
{
    char lower[VALUE_MAX] = "";
    for (size_t i = 0; text[i] && i + 1 < sizeof(lower); i++)
        lower[i] = (char)tolower((unsigned char)text[i]);

    /* Groups from a directory service may have capitals, so the name as written comes first. */
    const struct group *entry = getgrnam(text) ?: getgrnam(lower);
    if (entry)
        *group = entry->gr_gid;
    else if (text_is_number(text) && strtoull(text, NULL, 10) < NO_GROUP)
        *group = (gid_t)strtoul(text, NULL, 10);
    else
        return FAIL(why, -EINVAL, "no group '%s'; make it with groupadd, or give its number", text);
    return 0;
}

static int setting_parse(const struct setting *setting, char *value, struct config *config,
                         struct buffer *why)
{
    void *member = (char *)config + setting->offset;
    size_t length = strlen(value);
    if (length >= 2 && strchr("\"'", *value) && value[length - 1] == *value) {
        value[length - 1] = '\0';
        text_trim(++value);
    }
    bool zero = setting->kind != KIND_GROUP && text_equal(value, "0");
    bool off = zero || strcasecmp(value, "off") == 0;
    if (setting->kind == KIND_KEEP_FREE && off)
        config->keep_free = 0;
    if (setting->may_be_off && (!*value || off))
        return 0;

    switch (setting->kind) {
    case KIND_GROUP:
        return group_parse(value, member, why);
    case KIND_COUNT:
        return config_count_parse(value, member, why);
    case KIND_SIZE:
        return config_size_parse(value, member, why);
    case KIND_DISK_SIZE:
        return config_disk_size_parse(value, member, why);
    case KIND_KEEP_FREE:
        return strcasecmp(value, "auto") == 0 ? 0 : config_disk_size_parse(value, member, why);
    case KIND_AGE:
        return config_age_parse(value, member, why);
    }
    return -EINVAL;
}

static int loading_set(struct loading *loading, const struct setting *setting, char *value)
{
    struct buffer *why = &loading->cause;
    struct config changed = loading->config;
    int r = setting_parse(setting, value, &changed, why);
    if (r == 0)
        loading->config = changed;
    else if (r == VALUE_UNCLEAR && loading->starting)
        log_line(LOG_ERR, "%s:%d: %s keeps its default: %s", loading->path, loading->line,
                 setting->key, buffer_text(why));
    else
        return FAIL(why, r, "%s: %s", setting->key, buffer_text(why));
    return 0;
}

static int loading_take(struct loading *loading, const char *section, const char *key, char *value)
{
    struct buffer *why = &loading->cause;
    struct nearest nearest = {.word = key};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        const struct setting *setting = &settings[i];
        nearest_offer(&nearest, setting->key);
        if (strcasecmp(setting->key, key) != 0)
            continue;

        if (strcasecmp(setting->section, section) != 0)
            return FAIL(why, -EINVAL, "'%s' is under [%s]; move it under [%s]", key, section,
                        setting->section);
        if (loading->set_on[i])
            return FAIL(why, -EINVAL, "'%s' is set on line %d too; keep one", key,
                        loading->set_on[i]);
        loading->set_on[i] = loading->line;
        return loading_set(loading, setting, value);
    }
    return FAIL(why, -EINVAL, "no setting '%s'; did you mean '%s'?", key, nearest.best);
}

static int loading_on_setting(void *argument, const char *section, const char *key,
                              const char *value)
{
    struct loading *loading = argument;
    char section_copy[VALUE_MAX], value_copy[VALUE_MAX];
    snprintf(section_copy, sizeof(section_copy), "%s", section);
    snprintf(value_copy, sizeof(value_copy), "%s", value ? value : "");
    text_trim(section_copy);

    if (!loading->failed_line && loading_take(loading, section_copy, key, value_copy) < 0)
        loading->failed_line = loading->line;
    return !loading->failed_line;
}

/* Hands inih one tidy line at a time. It would read an indented line as the rest of the one before,
 * a long one as two, and a trailing "# comment" as part of the value. */
static char *loading_next_line(char *line, int size, void *argument)
{
    struct loading *loading = argument;
    const char *in = loading->rest;
    if (!*in || loading->failed_line)
        return NULL;

    const char *end = in + strcspn(in, "\r\n");
    loading->rest = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
    loading->line++;

    int length = 0;
    for (; in < end; in++) {
        bool no_break_space = strncmp(in, "\xc2\xa0", 2) == 0;
        bool space = no_break_space || isspace((unsigned char)*in);
        in += no_break_space;
        if (strchr("#;", *in) && (length == 0 || line[length - 1] == ' '))
            break;
        if (space && (length == 0 || line[length - 1] == ' '))
            continue;
        if (length + 1 >= MIN(size, VALUE_MAX)) {
            buffer_explain(&loading->cause, "the line is too long for any setting");
            loading->failed_line = loading->line;
            return NULL;
        }
        line[length++] = space ? ' ' : *in;
    }
    line[length] = '\0';
    return line;
}

static int file_read(const char *path, struct buffer *text, struct buffer *why)
{
    CLEANUP(fclosep) FILE *file = fopen(path, "re");
    char *data = file ? (char *)buffer_reserve(text, FILE_SIZE_MAX + 1) : NULL;
    if (data)
        text->size = fread(data, 1, FILE_SIZE_MAX, file);
    if (!data || ferror(file)) {
        int error = errno;
        return FAIL(why, error ? -error : -EIO, "cannot read %s: %s", path, strerror(error));
    }

    data[text->size] = '\0';
    if (text->size == FILE_SIZE_MAX)
        return FAIL(why, -EFBIG, "%s is over 1 MiB, so it is not a configuration file", path);
    if (strlen(data) < text->size)
        return FAIL(why, -EINVAL, "%s:1: this is UTF-16 or not text; save it as UTF-8", path);
    return 0;
}

int config_load(struct config *config, const char *path, bool starting, struct buffer *why)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    struct loading loading = {
        .config = defaults, .path = path ?: CONFIG_DEFAULT_PATH, .starting = starting};
    int r = file_read(loading.path, &text, why);
    if (r < 0 && (path || r != -ENOENT))
        return r;

    loading.rest = buffer_text(&text);
    if (strncmp(loading.rest, "\xef\xbb\xbf", 3) == 0)
        loading.rest += 3;
    int line = ini_parse_stream(loading_next_line, &loading, loading_on_setting, &loading);
    if (line != 0 && line != loading.failed_line)
        buffer_explain(&loading.cause, "expected [section] or key = value");

    if (line == 0 && loading.failed_line == 0)
        *config = loading.config;
    else
        buffer_explain(why, "%s:%d: %s", loading.path, line ? line : loading.failed_line,
                       buffer_text(&loading.cause));
    buffer_deinit(&loading.cause);
    return line || loading.failed_line ? -EINVAL : 0;
}

static void setting_print(const struct setting *setting, const struct config *config, FILE *out)
{
    const void *member = (const char *)config + setting->offset;
    int64_t value = setting->kind == KIND_GROUP ? *(const gid_t *)member : *(const int64_t *)member;
    bool is_size = setting->kind == KIND_SIZE || setting->kind == KIND_DISK_SIZE ||
                   setting->kind == KIND_KEEP_FREE;
    const char *unit = is_size ? "B" : "";

    if (value == (setting->kind == KIND_GROUP ? NO_GROUP : 0)) {
        fprintf(out, "%s = off\n", setting->key);
        return;
    }
    if (setting->kind == KIND_KEEP_FREE && value == KEEP_FREE_AUTO) {
        fprintf(out, "%s = auto\n", setting->key);
        return;
    }
    if (setting->kind == KIND_AGE) {
        unit = value % NS_PER_S ? "ns" : "s";
        value /= value % NS_PER_S ? 1 : NS_PER_S;
    }
    static const char *const prefixes[] = {"K", "M", "G", "T"};
    for (size_t i = 0; is_size && i < COUNT_OF(prefixes) && value % 1024 == 0; i++) {
        value /= 1024;
        unit = prefixes[i];
    }
    fprintf(out, "%s = %" PRId64 "%s\n", setting->key, value, unit);
}

void config_print(const struct config *config, FILE *out)
{
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (i == 0 || strcmp(settings[i].section, settings[i - 1].section) != 0)
            fprintf(out, "[%s]\n", settings[i].section);
        setting_print(&settings[i], config, out);
    }
}
