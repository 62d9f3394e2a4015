#include "ctl/reel/cut.h"

#include <ctype.h>
#include <time.h>

#include "proto/base/clock.h"

/* Later Unix times overflow in nanoseconds. */
#define UNIX_S_MAX (4 * TIME_LIMIT / NS_PER_S)

bool wall_time_parse(const char *text, int64_t *ns, enum bound_kind *kind)
{
    struct tm tm = {.tm_isdst = -1};
    const char *rest = strptime(text, "%Y-%m-%d", &tm);
    *kind = rest ? BOUND_UNIX : BOUND_TIME_OF_DAY;
    rest = strptime(rest ? rest + (*rest == 'T') : text, "%H:%M", &tm);
    int64_t fraction = 0;
    if (rest && *rest == ':' && (rest = strptime(rest, ":%S", &tm)) && *rest == '.')
        for (int64_t unit = NS_PER_S / 10; isdigit((unsigned char)*++rest); unit /= 10)
            fraction += unit * (*rest - '0');
    bool zoned = rest && *rest && *kind == BOUND_UNIX;
    if (zoned)
        rest = strptime(rest, "%z", &tm);
    if (!rest || *rest)
        return false;

    int day = tm.tm_mday;
    int64_t zone_s = tm.tm_gmtoff, seconds = (tm.tm_hour * 60L + tm.tm_min) * 60 + tm.tm_sec;
    if (*kind == BOUND_UNIX)
        seconds = zoned ? timegm(&tm) - zone_s : mktime(&tm);
    if (tm.tm_mday != day || seconds < 0 || seconds >= UNIX_S_MAX) /* such as 30 February */
        return false;
    *ns = seconds * NS_PER_S + fraction;
    return true;
}

/* The Unix time of a time of day, some days after the day that holds `unix_ns`. */
static int64_t time_on_day(int64_t of_day, int64_t unix_ns, int days)
{
    struct tm tm = {0};
    localtime_r(&(time_t){unix_ns / NS_PER_S}, &tm);
    int seconds = (int)(of_day / NS_PER_S);
    tm = (struct tm){.tm_year = tm.tm_year,
                     .tm_mon = tm.tm_mon,
                     .tm_mday = tm.tm_mday + days,
                     .tm_hour = seconds / 3600,
                     .tm_min = seconds / 60 % 60,
                     .tm_sec = seconds % 60,
                     .tm_isdst = -1};
    return mktime(&tm) * NS_PER_S + of_day % NS_PER_S;
}

/* The latest time in the run at which the clock showed `of_day`, or else the nearest outside it. */
static int64_t time_in_run(int64_t of_day, int64_t start, int64_t end)
{
    int days = time_on_day(of_day, end, 0) > end ? -1 : 0;
    int64_t before = time_on_day(of_day, end, days), after = time_on_day(of_day, end, days + 1);
    return start - before <= after - end ? before : after;
}

struct cut cut_choose_days(struct cut cut, int64_t start_unix_ns, int64_t end_unix_ns)
{
    bool from_of_day = cut.from_kind == BOUND_TIME_OF_DAY;
    if (from_of_day) {
        cut.from = time_in_run(cut.from, start_unix_ns, end_unix_ns);
        cut.from_kind = BOUND_UNIX;
    }
    if (cut.to_kind != BOUND_TIME_OF_DAY)
        return cut;

    cut.to = from_of_day || cut.from_kind == BOUND_UNIX
                 ? time_on_day(cut.to, cut.from, time_on_day(cut.to, cut.from, 0) <= cut.from)
                 : time_in_run(cut.to, start_unix_ns, end_unix_ns);
    cut.to_kind = BOUND_UNIX;
    return cut;
}
