#include "proto/gpu_id.h"

#include <stdio.h>
#include <string.h>

#include "proto/base/array.h"

bool uuid_format(char text[static UUID_TEXT_SIZE], const uint8_t uuid[static 16])
{
    static const uint8_t none[16];
    if (memcmp(uuid, none, sizeof(none)) == 0)
        return false;

    for (size_t i = 0; i < sizeof(none); i++)
        text += sprintf(text, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", uuid[i]);
    return true;
}

void pci_address_format(char text[static PCI_ADDRESS_SIZE], uint32_t domain, unsigned bus,
                        unsigned slot, unsigned function)
{
    snprintf(text, PCI_ADDRESS_SIZE, "%04x:%02x:%02x.%x", domain, bus & 0xff, slot & 0x1f,
             function & 7);
}

int pci_address_compare(const char *a, const char *b)
{
    return ORDER(strlen(a), strlen(b)) ?: strcmp(a, b);
}
