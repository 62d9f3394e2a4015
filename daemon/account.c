#include "daemon/account.h"

#include <errno.h>
#include <pwd.h>
#include <stdio.h>

#include "daemon/log.h"
#include "daemon/process_info.h"
#include "proto/base/clock.h"
#include "proto/base/text.h"

#define COMPLAINT_SPACING_NS (5 * NS_PER_S)
#define BURST_MAX_NS (100 * NS_PER_MS)

/* No request takes longer, so beyond this the daemon itself was held up. */
#define CHARGE_MAX_NS NS_PER_S

struct account *accounts_get(account_array *accounts, user_id uid)
{
    ARRAY_FOREACH(account, accounts)
        if ((*account)->uid == uid)
            return *account;

    struct account *account = calloc(1, sizeof(*account));
    if (!account || ARRAY_PUSH(accounts, account) < 0) {
        free(account);
        return NULL;
    }
    const struct passwd *entry = user_is_in_pod(uid) ? NULL : getpwuid((uid_t)uid);
    account->uid = uid;
    if (entry)
        snprintf(account->name, sizeof(account->name), "%s", entry->pw_name);
    else
        snprintf(account->name, sizeof(account->name), "%" PRIu64, uid);
    return account;
}

void accounts_free(account_array *accounts)
{
    ARRAY_FOREACH(account, accounts) {
        disposal_deinit(&(*account)->disposal);
        free(*account);
    }
    ARRAY_FREE(accounts);
}

static bool name_is_of_pod(const char *name)
{
    size_t digits = strspn(name, "0123456789");
    return digits > 0 && name[digits] == '@';
}

void account_name_pod(struct account *account, const char *name)
{
    if (name && !name_is_of_pod(account->name) && name_is_of_pod(name) &&
        pod_user(name) == account->uid)
        snprintf(account->name, sizeof(account->name), "%s", name);
}

uid_t account_process_uid(const struct account *account)
{
    return (uid_t)(name_is_of_pod(account->name) ? strtoull(account->name, NULL, 10)
                                                 : account->uid);
}

int user_parse(const char *text, user_id *uid)
{
    const struct passwd *entry = getpwnam(text);
    user_id number = strtoull(text, NULL, 10);
    if (entry)
        *uid = entry->pw_uid;
    else if (name_is_of_pod(text))
        *uid = pod_user(text);
    else if (text_is_number(text) && (number < (uid_t)-1 || number / POD_USER_FIRST == 1))
        *uid = number;
    else
        return -ENOENT;
    return 0;
}

/* Credit builds up for a second at most. */
int64_t account_event_budget(struct account *account, int64_t rate, int64_t now)
{
    double seconds = (double)MIN(now - account->credited_at, NS_PER_S) / NS_PER_S;
    int64_t earned = (int64_t)(seconds * (double)rate);
    if (earned > 0)
        account->credited_at = now;
    account->event_credit = MIN(account->event_credit + earned, rate);
    return MAX(account->event_credit, 0);
}

void account_charge_time(struct account *account, int64_t began)
{
    int64_t now = clock_now();
    int64_t spent = MIN(now - began, CHARGE_MAX_NS);
    account->balanced_at = MAX(account->balanced_at, now - spent) + 2 * spent;
    if (account->balanced_at - now > BURST_MAX_NS)
        account->throttled_until = account->balanced_at;
}

void account_complain(struct account *account, const char *complaint)
{
    int64_t now = clock_now();
    if (account->complained_at && now - account->complained_at < COMPLAINT_SPACING_NS)
        return;
    account->complained_at = now;
    log_line(LOG_NOTICE, "user %s: %s", account->name, complaint);
}
