#include "libclient/adapters/ranges/label.h"

#include "proto/base/array.h"
#include "proto/base/text.h"

static void label_append(struct label *label, const char *text)
{
    size_t length = MIN(strlen(text), sizeof(label->text) - 1 - label->length);
    memcpy(label->text + label->length, text, length);
    label->length += length;
    label->text[label->length] = '\0';
}

static void label_start(struct label *label, const char *domain, bool named)
{
    label->length = 0;
    label_append(label, domain ?: "");
    if (label->length > 0 && named)
        label_append(label, ":");
}

const char *label_make(struct label *label, const char *domain, const char *name)
{
    if (!domain || !*domain)
        return name ?: "";
    label_start(label, domain, name && *name);
    label_append(label, name ?: "");
    return label->text;
}

const char *label_make_wide(struct label *label, const char *domain, const wchar_t *name)
{
    label_start(label, domain, name && *name);
    for (; name && *name && label->length <= POOL_TEXT_MAX; name++) {
        char character[5];
        character_encode((uint32_t)*name, character);
        label_append(label, character);
    }
    return label->text;
}
