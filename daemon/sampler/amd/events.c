/* Resets, and programs' invalid accesses, from KFD. Each of its nodes has a descriptor, to which a
 * mask of events is written, and which gives a line for each: its number in hex, and details. */
#include <fcntl.h>
#include <poll.h>

#include "daemon/sampler/amd/device.h"
#include "daemon/sampler/amd/kfd_abi.h"
#include "proto/base/cleanup.h"
#include "proto/health/events.h"

#define EVENT_BIT(event) (UINT64_C(1) << ((event)-1))
#define FIFO_SIZE 8192 /* the kernel's, so that a read never ends within a line */
#define NODES_MAX 256

/* Gives the descriptor, or -1. */
static int node_subscribe(int kfd, uint32_t gpu_id, uint64_t mask)
{
    struct kfd_ioctl_smi_events_args arguments = {.gpuid = gpu_id};
    if (ioctl(kfd, AMDKFD_IOC_SMI_EVENTS, &arguments) < 0)
        return -1;
    int fd = (int)arguments.anon_fd;
    if (write(fd, &mask, sizeof(mask)) == sizeof(mask))
        return fd;
    close(fd);
    return -1;
}

/* Gives false once the node has no more to give. The details name a process, and are left out. */
static bool node_pass_events(int fd, const char *gpu, struct host *host)
{
    char lines[FIFO_SIZE + 1];
    ssize_t size = read(fd, lines, FIFO_SIZE);
    if (size <= 0)
        return size < 0 && (errno == EAGAIN || errno == EINTR);

    lines[size] = '\0';
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        long number = strtol(line, NULL, 16);
        const char *name = number == KFD_SMI_EVENT_GPU_PRE_RESET ? EVENT_RESET
                           : number == KFD_SMI_EVENT_VMFAULT     ? EVENT_VM_FAULT
                                                                 : NULL;
        if (name)
            host_event(host, &(struct event_record){
                                 .gpu = gpu, .name = name, .text = event_meaning(name, 0).text});
    }
    return true;
}

int amd_pass_events(const amd_card_array *cards, struct host *host)
{
    AUTO_CLOSE int kfd = cards->count > 0 ? open("/dev/kfd", O_RDWR | O_CLOEXEC) : -1;
    struct pollfd nodes[NODES_MAX];
    const char *gpus[NODES_MAX];
    size_t count = 0;
    ARRAY_FOREACH(card, cards) {
        for (size_t i = 0; kfd >= 0 && i < card->partition_count && count < COUNT_OF(nodes); i++) {
            /* Every partition tells of its card's reset. */
            uint64_t mask = EVENT_BIT(KFD_SMI_EVENT_VMFAULT) |
                            (i == 0 ? EVENT_BIT(KFD_SMI_EVENT_GPU_PRE_RESET) : 0);
            nodes[count] = (struct pollfd){node_subscribe(kfd, card->gpu_ids[i], mask), POLLIN, 0};
            gpus[count] = card->id;
            count += nodes[count].fd >= 0;
        }
    }

    for (size_t left = count; left > 0 && TEMP_FAILURE_RETRY(poll(nodes, count, -1)) > 0;) {
        for (size_t i = 0; i < count; i++) {
            if (nodes[i].revents && !node_pass_events(nodes[i].fd, gpus[i], host)) {
                close(nodes[i].fd);
                nodes[i].fd = -1;
                left--;
            }
        }
    }
    return -ENODEV;
}
