#include "proto/vendors.h"

#include "proto/base/text.h"

#define VENDOR_ROW(vendor, ...) {.name = #vendor, __VA_ARGS__},
const struct vendor vendors[VENDOR_COUNT] = {VENDORS(VENDOR_ROW)};

const struct vendor *vendor_find(const char *name)
{
    static const struct vendor unknown;
    for (size_t i = 0; i < VENDOR_COUNT; i++)
        if (text_equal(vendors[i].name, name))
            return &vendors[i];
    return &unknown;
}
