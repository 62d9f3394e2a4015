/* How a GPU's UUID and PCI address are spelled. Samplers and tracers must agree on this, or a
 * kernel would not be matched to the GPU that ran it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define UUID_TEXT_SIZE 37
#define PCI_ADDRESS_SIZE 20

/* NVIDIA GPUs that have the same UUID get ids of the form UUID@ADDRESS. */
#define GPU_ID_TWIN_MARK '@'

/* A UUID of zeros stands for none: it gives false, and leaves `text` alone. */
bool uuid_format(char text[static UUID_TEXT_SIZE], const uint8_t uuid[static 16]);

/* Bits beyond the width of a bus, slot or function are ignored. */
void pci_address_format(char text[static PCI_ADDRESS_SIZE], uint32_t domain, unsigned bus,
                        unsigned slot, unsigned function);

/* As strcmp, in the order of the bus: a domain may have more than four digits. */
int pci_address_compare(const char *a, const char *b);
