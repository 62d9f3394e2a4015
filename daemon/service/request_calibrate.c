/* "calibrate": keeping a sensor profile for the runs that the caller starts. */
#include "daemon/service/requests.h"
#include "proto/sensor_profiles.h"

#define PROFILE_TEXT_MAX 256

static bool text_fits(const char *text)
{
    return text && strlen(text) <= PROFILE_TEXT_MAX;
}

int request_calibrate(struct call *call)
{
    const struct sensor_profile *profile = &call->request.profile;
    if (!call->request.forget &&
        !(profile_is_sane(profile) && text_fits(profile->name) && text_fits(profile->metric) &&
          text_fits(profile->source) && text_fits(profile->driver ?: "")))
        return FAIL(&call->why, -EINVAL,
                    "a profile needs a name, a metric and a source of at most %d bytes, a period, "
                    "times from 0 to 2 s, and smoothing from 0 to %g",
                    PROFILE_TEXT_MAX, PROFILE_SMOOTHING_MAX);

    int r = call_resolve_user(call);
    if (r < 0)
        return r;
    call->query.profile = call->request.forget ? NULL : profile;
    r = call_query(call, QUERY_CALIBRATE);
    if (r < 0 && r != -EINPROGRESS)
        return FAIL(&call->why, r,
                    "cannot store the sensor profiles: %s; check the daemon's state folder",
                    strerror(-r));
    return r;
}
