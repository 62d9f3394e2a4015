/* What each user is using, to hold against the limits in the configuration. */
#pragma once

#include "daemon/config.h"
#include "daemon/disposal.h"
#include "proto/base/array.h"
#include "proto/user_id.h"

/* An account lasts as long as the daemon. */
struct account {
    user_id uid;
    char name[64]; /* UID@POD in a pod; the number, if no name is known */
    int64_t connections;
    int64_t sessions;
    int64_t mapped;   /* bytes of pools */
    int64_t buffered; /* bytes of unfinished requests and unread replies */
    int64_t disk;     /* bytes of reels; see sessions/usage.h */
    int64_t runs;
    struct disk_usage *usage; /* NULL until the reels are first counted */
    bool creating;            /* a run of the user's is being created, so others wait */
    int confinement_checks;   /* under way, for requests of the user's */
    int64_t event_credit, credited_at;
    int64_t balanced_at;     /* when the user will be back within their share of the loop's time */
    int64_t throttled_until; /* their requests wait until then */
    int64_t complained_at;
    struct disposal disposal; /* while it is busy, no descriptor is taken from the user */
};

typedef ARRAY_OF(struct account *) account_array;

/* NULL without memory. */
struct account *accounts_get(account_array *accounts, user_id uid);
void accounts_free(account_array *accounts);

/* Gives the account of a pod's user its name, which the number does not tell. Any other name is
 * ignored. */
void account_name_pod(struct account *account, const char *name);

/* The uid that the user's processes have. */
uid_t account_process_uid(const struct account *account);

/* A user's name or number, or UID@POD. Gives 0 or -ENOENT. */
int user_parse(const char *text, user_id *uid);

/* How many ring slots may be read for the user now; take what was read off `event_credit`. */
int64_t account_event_budget(struct account *account, int64_t rate, int64_t now);

/* Notes that the event loop has worked for the user since `began`. A user who takes over half of
 * the loop's time is throttled. */
void account_charge_time(struct account *account, int64_t began);

/* Logs what the user's peer did wrong, but not so often that a user can fill the log. */
void account_complain(struct account *account, const char *complaint);
