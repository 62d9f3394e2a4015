#include "ctl/figures/structure/gpu_state.h"

#include "proto/base/cleanup.h"

#define IDLE_BUSY_MAX 0.05
#define SPINNING_BUSY_MIN 0.9

/* A spinning GPU draws less than this share of its limit, or of the way from rest to work. */
#define SPINNING_LIMIT_SHARE 0.3
#define SPINNING_WORK_SHARE 0.4

/* Work shows in power if it draws this multiple of the least. */
#define WORK_RISE_MIN 1.5

/* Less time at low power may be the job's last, light phase. */
#define SPINNING_NS_MIN (10 * NS_PER_S)

/* `busy` and power take this long to follow the load. */
#define SETTLING_NS NS_PER_S

/* The power below which a busy GPU draws clearly less than its earlier work did; else NAN. */
static double watts_below_work(const struct bins *bins, int gpu, int64_t before)
{
    enum binned metric = bins_watts(bins, gpu);
    double rest = INFINITY, sum = 0, weight = 0;
    for (size_t i = 0; i < bins->count; i++) {
        double watts = bins_value(bins, gpu, metric, i);
        rest = fmin(rest, watts);
        if (bins_time(bins, i + 1) <= before && watts > 0 &&
            bins_value(bins, gpu, BINNED_BUSY, i) > IDLE_BUSY_MAX) {
            sum += watts;
            weight++;
        }
    }
    double work = sum / weight;
    return work >= WORK_RISE_MIN * rest ? rest + SPINNING_WORK_SHARE * (work - rest) : NAN;
}

struct gpu_activity gpu_activity_between(const struct bins *bins, int gpu, int64_t start,
                                         int64_t end)
{
    int64_t margin = SETTLING_NS + bins->width;
    CLEANUP(array_cleanup)
    windows time = run_recording_between(bins->run, start + margin, end - margin);
    if (time.count == 0 || gpu_is_shared(bins->run, gpu))
        return (struct gpu_activity){GPU_UNKNOWN, NAN, NAN};

    double busy = bins_mean(bins, gpu, BINNED_BUSY, &time);
    double watts = bins_mean(bins, gpu, bins_watts(bins, gpu), &time);
    double low = fmax(watts_below_work(bins, gpu, start),
                      SPINNING_LIMIT_SHARE * bins_mean(bins, gpu, BINNED_POWER_LIMIT, &time));
    return (struct gpu_activity){isnan(busy)                                ? GPU_UNKNOWN
                                 : busy <= IDLE_BUSY_MAX                    ? GPU_IDLE
                                 : busy >= SPINNING_BUSY_MIN && watts < low ? GPU_SPINS
                                                                            : GPU_WORKS,
                                 busy, watts};
}

/* The end of the last bin in which the GPU was busy and drew at least `watts`. */
static int64_t bins_last_busy(const struct bins *bins, int gpu, double watts)
{
    size_t end = bins->count;
    while (end > 0 && !(bins_value(bins, gpu, BINNED_BUSY, end - 1) > IDLE_BUSY_MAX &&
                        !(bins_value(bins, gpu, bins_watts(bins, gpu), end - 1) < watts)))
        end--;
    return MIN(bins_time(bins, end), bins->run->to);
}

/* With nothing else to tell when work stopped, only a fall of power does. */
struct gpu_stop gpu_find_stop(const struct bins *bins, int gpu)
{
    const windows *recording = &bins->run->recording;
    struct extremes watts = bins_extremes(bins, gpu, bins_watts(bins, gpu), recording);
    int64_t busy_until = bins_last_busy(bins, gpu, 0);
    int64_t fall = bins_last_busy(
        bins, gpu, watts.least + SPINNING_WORK_SHARE * (watts.greatest - watts.least));
    struct gpu_activity after = gpu_activity_between(bins, gpu, fall, busy_until);
    bool spun = windows_overlap(recording, fall, busy_until) >= SPINNING_NS_MIN &&
                after.state == GPU_SPINS && after.watts < watts_below_work(bins, gpu, fall);
    return (struct gpu_stop){spun ? fall : busy_until, busy_until};
}
