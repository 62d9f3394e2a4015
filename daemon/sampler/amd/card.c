#include "daemon/sampler/amd/card.h"

#include <glob.h>
#include <inttypes.h>
#include <stdio.h>

#include "daemon/sampler/amd/kfd.h"
#include "daemon/sampler/backend.h"
#include "proto/base/cleanup.h"
#include "proto/base/sysfs.h"
#include "proto/base/text.h"

/* The scan reads one card after another, and these files need no call to the GPU. */
#define IDENTIFY_TIMEOUT_NS NS_PER_S

bool amd_card_is_half(const struct amd_card *card)
{
    return card->drm.model == 0x7408 || card->drm.model == 0x740c;
}

int amd_card_read(const struct amd_card *card, const char *folder, const char *file, char *text,
                  size_t size)
{
    char key[PCI_ADDRESS_SIZE + 16];
    snprintf(key, sizeof(key), "AMD GPU %s", card->drm.pci);
    if (call_begin(key, "identification", IDENTIFY_TIMEOUT_NS))
        return -ECANCELED;
    int result = sysfs_read_text(folder, file, text, size);
    call_end();
    return result;
}

/* As ROCm writes a UUID; leaves `id` alone for a chip that has none. */
static void id_format(char id[AMD_ID_SIZE], uint64_t unique_id)
{
    if (unique_id)
        snprintf(id, AMD_ID_SIZE, "GPU-%016" PRIx64, unique_id);
}

static struct amd_card *cards_at(amd_card_array *cards, const struct kfd_node *node,
                                 uint8_t function)
{
    char pci[PCI_ADDRESS_SIZE];
    pci_address_format(pci, node->domain, node->location >> 8, node->location >> 3, function);
    ARRAY_FOREACH(card, cards)
        if (text_equal(card->drm.pci, pci))
            return card;
    return NULL;
}

static int cards_add_partitions(amd_card_array *cards)
{
    CLEANUP(array_cleanup) kfd_node_array nodes = {0};
    int result = kfd_nodes_find(&nodes);

    ARRAY_FOREACH(node, &nodes) {
        struct amd_card *card =
            cards_at(cards, node, node->location & 7) ?: cards_at(cards, node, 0);
        if (!card || card->partition_count == AMD_PARTITIONS_MAX)
            continue;

        uint32_t index = card->partition_count++;
        if (index == 0)
            card->rank = node - nodes.items;
        card->node_numbers[index] = node->number;
        card->gpu_ids[index] = node->gpu_id;
        card->render_minors[index] = node->render_minor;
        id_format(card->partition_ids[index], node->unique_id);
    }
    return result;
}

/* The card's own number comes first, since it lasts when the card is partitioned anew. */
static void card_identify(struct amd_card *card, const amd_card_array *cards,
                          const amd_card_array *known)
{
    char text[AMD_ID_SIZE];
    memcpy(card->id, card->partition_ids[0], sizeof(card->id));
    if (amd_card_read(card, card->drm.folder, "unique_id", text, sizeof(text)) == 0)
        id_format(card->id, strtoull(text, NULL, 16));
    else
        ARRAY_FOREACH(before, known)
            if (text_equal(before->drm.pci, card->drm.pci))
                memcpy(card->id, before->id, sizeof(card->id));

    bool usable = card->id[0];
    for (const struct amd_card *earlier = cards->items; earlier < card; earlier++)
        usable &= !text_equal(earlier->id, card->id);
    if (!usable)
        strncpy(card->id, card->drm.pci, sizeof(card->id));
}

static void card_find_hwmon(struct amd_card *card)
{
    char pattern[sizeof(card->hwmon)];
    CLEANUP(globfree) glob_t found = {0};
    snprintf(pattern, sizeof(pattern), "%s/hwmon/hwmon*", card->drm.folder);
    if (glob(pattern, 0, NULL, &found) == 0)
        snprintf(card->hwmon, sizeof(card->hwmon), "%s", found.gl_pathv[0]);
}

static bool cards_agree(const struct amd_card *a, const struct amd_card *b, const char *file)
{
    char first[64], second[64];
    return amd_card_read(a, a->drm.folder, file, first, sizeof(first)) == 0 &&
           amd_card_read(b, b->drm.folder, file, second, sizeof(second)) == 0 &&
           text_equal(first, second) && first[strspn(first, "0")];
}

/* The kernel means to give a package's second die a power and a limit of 0. Where both dies show
 * the package's figures all the same, the one with the lower address keeps them. */
static void card_find_package_owner(struct amd_card *card, const amd_card_array *cards)
{
    for (const struct amd_card *earlier = cards->items; earlier < card; earlier++) {
        char limit[32];
        if (!amd_card_is_half(card) || !amd_card_is_half(earlier) ||
            !(cards_agree(card, earlier, "serial_number") ||
              cards_agree(card, earlier, "unique_id")))
            continue;

        if (pci_device_obstacle(earlier->drm.folder) ||
            amd_card_read(earlier, earlier->hwmon, "power1_cap", limit, sizeof(limit)) < 0 ||
            !text_equal(limit, "0"))
            memcpy(card->package_owner, earlier->drm.pci, sizeof(card->package_owner));
    }
}

int amd_cards_find(amd_card_array *cards, const amd_card_array *known)
{
    CLEANUP(array_cleanup) drm_device_array devices = {0};
    if (drm_devices_find(vendors[VENDOR_amd].pci_id, &devices) < 0)
        return -ENOMEM;

    ARRAY_FOREACH(device, &devices)
        if (!text_equal(device->driver, "radeon") &&
            ARRAY_PUSH(cards, (struct amd_card){.drm = *device}) < 0)
            return -ENOMEM;
    if (cards->count > 0 && cards_add_partitions(cards) < 0)
        return -ENOMEM;

    ARRAY_FOREACH(card, cards) {
        card_identify(card, cards, known);
        card_find_hwmon(card);
        card_find_package_owner(card, cards);
    }
    return 0;
}
