/* A user as the daemon knows one. On the host and in plain containers that is the uid. Each uid of
 * a Kubernetes pod is a user of its own, whose number lies above all uids. */
#pragma once

#include <inttypes.h>
#include <stdbool.h>

typedef uint64_t user_id;

#define POD_USER_FIRST (UINT64_C(1) << 62)

static inline bool user_is_in_pod(user_id user)
{
    return user >= POD_USER_FIRST;
}
