/* What a driver's event, or the reason why a GPU cannot be read, says of the GPU's health. Reels
 * store only names, codes and reasons, so those of every release are judged alike. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The `name` of an event_record. */
#define EVENT_XID "xid"           /* NVIDIA's; the code is the XID */
#define EVENT_RESET "reset"       /* the driver began to reset the GPU */
#define EVENT_VM_FAULT "vm_fault" /* AMD's counterpart of XID 31 */

enum health_level {
    HEALTH_HARMLESS,
    HEALTH_PROGRAM,  /* a program did wrong, and the GPU is sound */
    HEALTH_WARNING,  /* the GPU works, but needs a look */
    HEALTH_CRITICAL, /* the GPU has failed, or results may be wrong */
    HEALTH_LEVELS,
};

#define ADVICE_PCIE "Reseat the card, and check its slot, riser and the BIOS's settings for them."
#define ADVICE_LINK "Reset the GPUs that share the link. If it recurs, have the board serviced."
#define ADVICE_RESET "Reset the GPU or reboot the host before its next job; dmesg has the details."
#define ADVICE_MEMORY                                                                              \
    "Distrust the job's results since then. Reset the GPU, and replace it if that recurs."
#define ADVICE_WATCH_MEMORY "Results are not affected. Have the GPU tested if that goes on."
#define ADVICE_REMAP "Reset the GPU once it is free, which completes the repair."
#define ADVICE_REPLACE "Take the GPU out of service, and have it replaced."
#define ADVICE_LOST "Reboot the host, and check the card's power and cooling; dmesg has the cause."

struct event_meaning {
    enum health_level level;
    const char *text;
    const char *advice; /* NULL below HEALTH_WARNING */
};

/* An event that is not known is a warning. */
struct event_meaning event_meaning(const char *name, int64_t code);

/* "info", "program", "warning" or "critical". */
const char *health_level_name(enum health_level level);

/* Whether a GPU that cannot be read for this reason has itself failed or gone. Other reasons are a
 * lack of permission, or a sampler's crash. */
bool reason_is_loss(const char *reason);
