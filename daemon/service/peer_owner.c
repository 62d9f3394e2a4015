#include "daemon/service/peer_owner.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "proto/base/cleanup.h"
#include "proto/base/text.h"

/* Older kernel headers lack these: SO_PEERPIDFD, PIDFD_GET_INFO, and the start of its struct. */
#define SOCKET_PEER_PIDFD 77
#define PIDFD_ASK _IOWR(0xFF, 11, struct pidfd_answer)
#define PIDFD_ASK_CGROUP (1u << 2)
#define PIDFD_ASK_EXIT (1u << 3)

struct pidfd_answer {
    uint64_t mask, cgroup;
    uint32_t unused[12];
};

#define KNOWN_MAX 512

/* The owners of the latest peers, by cgroup and uid. The kernel gives a cgroup's number out only
 * once, and from Linux 6.16 on it tells that of a peer that has ended. Such a peer mostly shares
 * its cgroup with one that was seen alive: its parent, or `gpureel run`. */
static struct {
    struct known_owner {
        uint64_t cgroup;
        uid_t uid;
        struct process_owner owner;
    } owners[KNOWN_MAX];
    size_t added;
} known;

/* The number of the process's cgroup under version 2, or 0 if the kernel does not tell. */
static uint64_t pidfd_cgroup(int pidfd)
{
    struct pidfd_answer answer = {.mask = PIDFD_ASK_CGROUP | PIDFD_ASK_EXIT};
    return ioctl(pidfd, PIDFD_ASK, &answer) == 0 && answer.mask & PIDFD_ASK_CGROUP ? answer.cgroup
                                                                                   : 0;
}

static const struct process_owner *known_find(uint64_t cgroup, uid_t uid)
{
    for (size_t i = 0; i < known.added && i < KNOWN_MAX; i++)
        if (known.owners[i].cgroup == cgroup && known.owners[i].uid == uid)
            return &known.owners[i].owner;
    return NULL;
}

/* Beside version 1, a runtime may leave its pods in one of the host's cgroups of version 2. */
static bool unified_cgroup_tells_owner(const struct process_cgroups *cgroups, uid_t uid)
{
    struct container unified = {0};
    container_take_cgroup(&unified, "", cgroups->unified, uid);
    return !cgroups->has_version_1 ||
           (*unified.pod_uid && text_equal(unified.pod_uid, cgroups->container.pod_uid));
}

bool peer_find_owner(int socket, pid_t pid, uid_t uid, struct process_owner *owner)
{
    struct process_cgroups cgroups;
    AUTO_CLOSE int pidfd = -1;
    bool ended = getsockopt(socket, SOL_SOCKET, SOCKET_PEER_PIDFD, &pidfd,
                            &(socklen_t){sizeof(pidfd)}) < 0 &&
                 (errno == ESRCH || errno == EINVAL);
    uint64_t cgroup = pidfd_cgroup(pidfd);
    bool found = process_find_owner(pid, uid, &cgroups, owner);

    /* The pid of a peer that has ended may be another's. Before Linux 6.5 that cannot be told. */
    if (found && !ended && poll(&(struct pollfd){pidfd, POLLIN, 0}, 1, 0) <= 0) {
        if (cgroup && cgroup == pidfd_cgroup(pidfd) && !known_find(cgroup, uid) &&
            unified_cgroup_tells_owner(&cgroups, uid))
            known.owners[known.added++ % KNOWN_MAX] = (struct known_owner){cgroup, uid, *owner};
        return true;
    }
    const struct process_owner *earlier = known_find(cgroup, uid);
    if (earlier)
        *owner = *earlier;
    return earlier || !host_has_pods();
}
