#include "daemon/sampler/nvidia/cards.h"

#include <stdio.h>

#include "proto/base/lock.h"
#include "proto/gpu_id.h"

#define PARTS_MAX 64

/* Asking for the MIG mode costs many times the rest of a scan, and it is seldom switched. */
#define MIG_ASK_SPACING_NS (30 * NS_PER_S)

/* What one scan learns of a card. */
struct finding {
    enum nv_status status;
    bool partitioned;
    size_t part_count;
    char parts[PARTS_MAX][NV_DEVICE_UUID_V2_BUFFER_SIZE];
};

bool cards_find(struct cards *cards, nv_device handle, struct card *card)
{
    LOCKED(&cards->lock);
    ARRAY_FOREACH(known, &cards->known) {
        if (handle && known->handle == handle) {
            *card = *known;
            return true;
        }
    }
    return false;
}

static enum nv_status card_identify(const struct nvml *nvml, struct card *card)
{
    struct nv_pci pci = {0};
    enum nv_status status = NV_CALL(nvml, pci, card->handle, &pci);
    if (status == NV_SUCCESS) {
        const char *function = memrchr(pci.bus_id_legacy, '.', sizeof(pci.bus_id_legacy) - 1);
        snprintf(card->pci, sizeof(card->pci), "%04x:%02x:%02x.%c", pci.domain, pci.bus, pci.device,
                 function && function[1] ? function[1] : '0');
    }
    if (NV_CALL(nvml, uuid, card->handle, card->id, sizeof(card->id)) != NV_SUCCESS) {
        if (status != NV_SUCCESS)
            return status;
        memcpy(card->id, card->pci, sizeof(card->pci));
    }

    unsigned minor = 0;
    if (NV_CALL(nvml, minor_number, card->handle, &minor) == NV_SUCCESS)
        snprintf(card->node, sizeof(card->node), "/dev/nvidia%u", minor);
    if (NV_CALL(nvml, name, card->handle, card->name, sizeof(card->name)) != NV_SUCCESS)
        card->name[0] = '\0';
    return NV_SUCCESS;
}

static void card_list_parts(const struct nvml *nvml, nv_device handle, struct finding *finding)
{
    unsigned mode = 0, pending = 0, count = 0;
    finding->partitioned = NV_CALL(nvml, mig_mode, handle, &mode, &pending) == NV_SUCCESS &&
                           mode == NV_DEVICE_MIG_ENABLE;
    if (!finding->partitioned || NV_CALL(nvml, mig_count, handle, &count) != NV_SUCCESS)
        return;

    /* An index that is not in use gives an error, and later ones may still be. */
    for (unsigned i = 0; i < count && finding->part_count < PARTS_MAX; i++) {
        nv_device part = NULL;
        char *id = finding->parts[finding->part_count];
        if (NV_CALL(nvml, mig_handle, handle, i, &part) == NV_SUCCESS &&
            NV_CALL(nvml, uuid, part, id, sizeof(finding->parts[0])) == NV_SUCCESS)
            finding->part_count++;
    }
}

static enum nv_status cards_examine(struct cards *cards, unsigned index, struct finding *finding)
{
    const struct nvml *nvml = &cards->nvml;
    struct card card = {0};
    enum nv_status status = nvml->handle(index, &card.handle);
    if (status != NV_SUCCESS)
        return status;

    if (card.handle != cards->known.items[index].handle) {
        status = card_identify(nvml, &card);
        if (status != NV_SUCCESS)
            return status;
        pthread_mutex_lock(&cards->lock);
        cards->known.items[index] = card;
        pthread_mutex_unlock(&cards->lock);
        if (cards->events)
            NV_CALL(nvml, event_register, card.handle, NV_EVENT_XID, cards->events);
    }
    if (clock_now() < cards->known.items[index].whole_until)
        return NV_SUCCESS;

    card_list_parts(nvml, card.handle, finding);
    LOCKED(&cards->lock);
    cards->known.items[index].whole_until =
        finding->partitioned ? 0 : clock_now() + MIG_ASK_SPACING_NS;
    return NV_SUCCESS;
}

/* A card that cannot be identified is left out, with a reason for the whole back end. */
static void cards_visit(struct cards *cards, struct host *host, unsigned index,
                        struct finding *finding)
{
    char key[32];
    snprintf(key, sizeof(key), "NVIDIA GPU %u", index);

    /* The first call wakes a GPU that nothing keeps awake. */
    bool first = !cards->known.items[index].handle;
    const char *why = call_begin(key, "identification", first ? START_TIMEOUT_NS : CALL_TIMEOUT_NS);
    if (!why) {
        finding->status = cards_examine(cards, index, finding);
        call_end();
        why = finding->status == NV_SUCCESS ? NULL : nvml_explain(&cards->nvml, finding->status);
    }
    if (why && first)
        host_set_reason(host, "%s cannot be opened: %s", key, why);
}

/* CUDA numbers the fastest GPU first, and equals in PCI order. Which is fastest cannot be told, nor
 * what CUDA makes of partitions or of a GPU that we cannot open. */
static bool cards_have_order(const struct cards *cards, const struct finding *findings)
{
    for (size_t i = 0; i < cards->known.count; i++) {
        const struct card *card = &cards->known.items[i];
        bool alike = card->name[0] && card->pci[0] && !findings[i].partitioned &&
                     strcmp(card->name, cards->known.items[0].name) == 0;
        if (!card->handle || findings[i].status != NV_SUCCESS || (!alike && cards->known.count > 1))
            return false;
    }
    return true;
}

static int64_t cards_rank(const struct cards *cards, const struct card *card)
{
    int64_t rank = 0;
    ARRAY_FOREACH(other, &cards->known)
        rank += pci_address_compare(other->pci, card->pci) < 0;
    return rank;
}

static const char *text_or_null(const char *text)
{
    return text[0] ? text : NULL;
}

static int cards_report(const struct cards *cards, struct host *host, const struct card *card,
                        const struct finding *finding, bool ordered)
{
    const char *parts[PARTS_MAX];
    for (size_t i = 0; i < finding->part_count; i++)
        parts[i] = finding->parts[i];
    struct gpu_record record = {
        .id = card->id,
        .pci = text_or_null(card->pci),
        .name = text_or_null(card->name) ?: "NVIDIA GPU",
        .driver = text_or_null(cards->driver),
        .node = text_or_null(card->node),
        .parts = {parts, finding->part_count},
        .rank = {ordered, cards_rank(cards, card)},
        .reason =
            finding->status == NV_SUCCESS ? NULL : nvml_explain(&cards->nvml, finding->status),
    };

    struct device device;
    memset(&device, 0, sizeof(device));
    device.nvml = &cards->nvml;
    device.handle = card->handle;
    device.partitioned = finding->partitioned;
    memcpy(device.name, card->name, sizeof(device.name));
    return host_add_gpu(host, &record, &device, sizeof(device));
}

static int cards_resize(struct cards *cards, size_t count)
{
    LOCKED(&cards->lock);
    while (cards->known.count < count)
        if (ARRAY_PUSH(&cards->known, (struct card){0}) < 0)
            return -ENOMEM;
    cards->known.count = count;
    return 0;
}

int cards_scan(struct cards *cards, struct host *host)
{
    unsigned count = 0;
    enum nv_status status = cards->nvml.count(&count);
    if (status != NV_SUCCESS) {
        host_set_reason(host, "NVML cannot list the GPUs: %s", nvml_explain(&cards->nvml, status));
        return -EIO;
    }
    if (count == 0)
        host_set_reason(host, "the NVIDIA driver lists no GPU; in a container, pass one in");

    AUTO_FREE struct finding *findings = calloc(count + 1, sizeof(*findings));
    if (!findings || cards_resize(cards, count) < 0)
        return -ENOMEM;
    for (unsigned i = 0; i < count; i++)
        cards_visit(cards, host, i, &findings[i]);

    int r = 0;
    bool ordered = cards_have_order(cards, findings);
    for (unsigned i = 0; r == 0 && i < count; i++)
        if (cards->known.items[i].handle)
            r = cards_report(cards, host, &cards->known.items[i], &findings[i], ordered);
    return r;
}
