#include "proto/health/events.h"

#include <string.h>

#include "proto/base/array.h"
#include "proto/base/text.h"

#define ADVICE_LOG "Look for the cause in dmesg, and have the GPU tested if it recurs."

/* The XIDs that users meet. The levels follow the action that NVIDIA's Xid catalogue recommends,
 * and whether DCGM's health check fails a GPU for the code. */
static const struct {
    int64_t first, last;
    struct event_meaning meaning;
} xids[] = {
    {8, 8, {HEALTH_PROGRAM, "the GPU stopped a program that ran for too long", NULL}},
    {11, 11, {HEALTH_PROGRAM, "a program sent the GPU invalid commands", NULL}},
    {13, 13, {HEALTH_PROGRAM, "a program caused an exception on the GPU", NULL}},
    {25, 25, {HEALTH_PROGRAM, "a program sent the GPU invalid commands", NULL}},
    {31, 31, {HEALTH_PROGRAM, "a program accessed invalid GPU memory", NULL}},
    {32, 32, {HEALTH_WARNING, "commands were corrupt when they reached the GPU", ADVICE_PCIE}},
    {43, 43, {HEALTH_PROGRAM, "the GPU stopped a faulty program", NULL}},
    {45, 45, {HEALTH_HARMLESS, "the driver cancelled a program's work", NULL}},
    {46, 46, {HEALTH_CRITICAL, "the GPU stopped working", ADVICE_RESET}},
    {48, 48, {HEALTH_CRITICAL, "an uncorrectable memory error", ADVICE_MEMORY}},
    {54, 54, {HEALTH_WARNING, "a power cable is not connected", "Check the card's power cables."}},
    {62, 62, {HEALTH_CRITICAL, "a controller inside the GPU halted", ADVICE_RESET}},
    {63, 63, {HEALTH_WARNING, "faulty memory was marked for replacement", ADVICE_REMAP}},
    {64,
     64,
     {HEALTH_CRITICAL, "faulty memory could not be marked for replacement", ADVICE_REPLACE}},
    {68, 68, {HEALTH_PROGRAM, "a program caused an exception in the video decoder", NULL}},
    {69, 69, {HEALTH_PROGRAM, "a program sent the GPU invalid commands", NULL}},
    {74, 74, {HEALTH_CRITICAL, "an NVLink error", ADVICE_LINK}},
    {79, 79, {HEALTH_CRITICAL, "the GPU has fallen off the bus", ADVICE_LOST}},
    {92, 92, {HEALTH_WARNING, "a high rate of corrected memory errors", ADVICE_WATCH_MEMORY}},
    {93, 93, {HEALTH_HARMLESS, "the GPU's log memory has been written often", NULL}},
    {94,
     94,
     {HEALTH_WARNING, "a memory error that was contained to one program",
      "Start that program again, and reset the GPU once it is free."}},
    {95, 95, {HEALTH_CRITICAL, "a memory error that was not contained", ADVICE_MEMORY}},
    {106, 107, {HEALTH_HARMLESS, "a test message", NULL}},
    {109, 109, {HEALTH_WARNING, "the GPU took too long to switch between programs", ADVICE_RESET}},
    {110, 110, {HEALTH_CRITICAL, "a security fault in the GPU", ADVICE_RESET}},
    {119, 119, {HEALTH_CRITICAL, "the GPU's firmware did not answer", ADVICE_RESET}},
    {120, 120, {HEALTH_CRITICAL, "an error in the GPU's firmware", ADVICE_RESET}},
    {121, 121, {HEALTH_HARMLESS, "a corrected error on the link to the CPU", NULL}},
    {136, 136, {HEALTH_CRITICAL, "a link could not be brought up", ADVICE_LINK}},
    {137, 137, {HEALTH_PROGRAM, "a program made an invalid access over NVLink", NULL}},
    {140, 140, {HEALTH_CRITICAL, "a memory error that the driver could not handle", ADVICE_MEMORY}},
    {143, 143, {HEALTH_CRITICAL, "the GPU failed to start", ADVICE_RESET}},
    {144, 150, {HEALTH_WARNING, "an NVLink error, which may have been corrected", ADVICE_LOG}},
    {154, 154, {HEALTH_WARNING, "the driver asks for a reset or a reboot", ADVICE_RESET}},
    {155, 155, {HEALTH_CRITICAL, "an NVLink went down", ADVICE_LINK}},
    {156, 156, {HEALTH_WARNING, "a faulty compute unit was marked for replacement", ADVICE_REMAP}},
    {158, 158, {HEALTH_CRITICAL, "a fatal timeout inside the GPU", ADVICE_RESET}},
    {171, 172, {HEALTH_CRITICAL, "an uncorrectable memory error", ADVICE_MEMORY}},
};

/* Phrases by which the reasons of every release say that a GPU is lost. */
static const char *const loss_phrases[] = {
    "has fallen off the bus",   "needs a reset",       "was reset or was removed",
    "no longer lists this GPU", "is no longer listed",
};

struct event_meaning event_meaning(const char *name, int64_t code)
{
    if (text_equal(name, EVENT_RESET))
        return (struct event_meaning){HEALTH_CRITICAL, "the driver reset the GPU", ADVICE_LOG};
    if (text_equal(name, EVENT_VM_FAULT))
        code = 31;
    else if (!text_equal(name, EVENT_XID))
        code = 0;

    for (size_t i = 0; i < COUNT_OF(xids); i++)
        if (xids[i].first <= code && code <= xids[i].last)
            return xids[i].meaning;
    return (struct event_meaning){HEALTH_WARNING, "a driver error; see the kernel log", ADVICE_LOG};
}

const char *health_level_name(enum health_level level)
{
    static const char *const names[HEALTH_LEVELS] = {"info", "program", "warning", "critical"};
    return names[level];
}

bool reason_is_loss(const char *reason)
{
    for (size_t i = 0; reason && i < COUNT_OF(loss_phrases); i++)
        if (strstr(reason, loss_phrases[i]))
            return true;
    return false;
}
