/* From msgpack objects to a structure. */
#include "proto/base/text.h"
#include "proto/codec_parts.h"

/* What precedes a clone in its allocation. */
struct clone {
    struct buffer encoded;
    struct parsed parsed;
    max_align_t value[];
};

static int struct_decode(msgpack_zone *zone, const struct schema *schema,
                         const msgpack_object *object, char *value);

static bool object_is_text(const msgpack_object *object, const char *text)
{
    return object->type == MSGPACK_OBJECT_STR &&
           bytes_spell(object->via.str.ptr, object->via.str.size, text);
}

/* Zeroed, and aligned for any member, which the zone's own alignment does not promise. */
static void *zone_allocate(msgpack_zone *zone, size_t size)
{
    size_t alignment = _Alignof(max_align_t);
    char *memory = msgpack_zone_malloc_no_align(zone, size + alignment);
    if (!memory)
        return NULL;
    return memset(memory + (-(uintptr_t)memory & (alignment - 1)), 0, size);
}

static int int_decode(const msgpack_object *object, int64_t *value)
{
    if (object->type != MSGPACK_OBJECT_NEGATIVE_INTEGER &&
        (object->type != MSGPACK_OBJECT_POSITIVE_INTEGER || object->via.u64 > INT64_MAX))
        return -EBADMSG;
    *value = object->via.i64;
    return 0;
}

static int double_decode(const msgpack_object *object, double *value)
{
    if (object->type == MSGPACK_OBJECT_FLOAT32 || object->type == MSGPACK_OBJECT_FLOAT64) {
        *value = object->via.f64;
        return 0;
    }
    int64_t whole = 0;
    int r = int_decode(object, &whole);
    *value = (double)whole;
    return r;
}

static int text_decode(msgpack_zone *zone, const msgpack_object *object, const char **value)
{
    if (object->type != MSGPACK_OBJECT_STR)
        return -EBADMSG;

    CLEANUP(buffer_deinit) struct buffer repaired = {0};
    const char *text = object->via.str.ptr;
    size_t length = object->via.str.size;
    if (!text_is_valid(text, length)) {
        text_append_valid(&repaired, text, length);
        text = buffer_text(&repaired);
        length = repaired.size;
    }

    char *copy = msgpack_zone_malloc_no_align(zone, length + 1);
    if (!copy || repaired.failed)
        return -ENOMEM;
    if (length > 0)
        memcpy(copy, text, length);
    copy[length] = '\0';
    *value = copy;
    return 0;
}

static int pairs_decode(msgpack_zone *zone, const msgpack_object *object, pair_list *value)
{
    if (object->type != MSGPACK_OBJECT_MAP)
        return -EBADMSG;

    struct pair *pairs = zone_allocate(zone, object->via.map.size * sizeof(*pairs));
    int r = pairs ? 0 : -ENOMEM;
    for (size_t i = 0; r == 0 && i < object->via.map.size; i++) {
        r = text_decode(zone, &object->via.map.ptr[i].key, &pairs[i].key);
        if (r == 0)
            r = text_decode(zone, &object->via.map.ptr[i].val, &pairs[i].value);
    }
    *value = (pair_list){pairs, object->via.map.size};
    return r;
}

static int field_decode(msgpack_zone *zone, const struct field *field, const msgpack_object *object,
                        void *member)
{
    switch (field->type) {
    case FIELD_INT:
        return int_decode(object, member);
    case FIELD_MAYBE_INT:
        ((struct maybe_int *)member)->set = true;
        return int_decode(object, &((struct maybe_int *)member)->value);
    case FIELD_DOUBLE:
        return double_decode(object, member);
    case FIELD_BOOL:
        if (object->type != MSGPACK_OBJECT_BOOLEAN)
            return -EBADMSG;
        *(bool *)member = object->via.boolean;
        return 0;
    case FIELD_TEXT:
        return text_decode(zone, object, member);
    case FIELD_BYTES:
        if (object->type != MSGPACK_OBJECT_BIN)
            return -EBADMSG;
        *(struct bytes *)member =
            (struct bytes){(const uint8_t *)object->via.bin.ptr, object->via.bin.size};
        return 0;
    case FIELD_PAIRS:
        return pairs_decode(zone, object, member);
    case FIELD_STRUCT:
        return struct_decode(zone, field->schema, object, member);
    default:
        break;
    }

    if (object->type != MSGPACK_OBJECT_ARRAY)
        return -EBADMSG;
    size_t size;
    struct field item = list_item(field, &size);
    char *items = zone_allocate(zone, object->via.array.size * size);
    int r = items ? 0 : -ENOMEM;
    for (size_t i = 0; r == 0 && i < object->via.array.size; i++)
        r = field_decode(zone, &item, &object->via.array.ptr[i], items + i * size);
    memcpy(member, &(struct list){items, object->via.array.size}, sizeof(struct list));
    return r;
}

static int struct_decode(msgpack_zone *zone, const struct schema *schema,
                         const msgpack_object *object, char *value)
{
    if (object->type != MSGPACK_OBJECT_MAP)
        return -EBADMSG;

    memset(value, 0, schema->size);
    for (size_t i = 0, next = 0; i < object->via.map.size; i++) {
        /* Keys mostly come in the schema's order, so each search starts after the last find. */
        const msgpack_object_kv *entry = &object->via.map.ptr[i];
        bool skipped = entry->val.type == MSGPACK_OBJECT_NIL ||
                       (schema->type && object_is_text(&entry->key, "type"));
        for (size_t j = 0; !skipped && j < schema->field_count; j++) {
            const struct field *field = &schema->fields[next];
            next = next + 1 < schema->field_count ? next + 1 : 0;
            if (!object_is_text(&entry->key, field->key))
                continue;
            int r = field_decode(zone, field, &entry->val, value + field->offset);
            if (r < 0)
                return r;
            break;
        }
    }
    return 0;
}

bool codec_is(const struct parsed *parsed, const struct schema *schema)
{
    for (size_t i = 0; i < parsed->map.via.map.size; i++)
        if (object_is_text(&parsed->map.via.map.ptr[i].key, "type"))
            return object_is_text(&parsed->map.via.map.ptr[i].val, schema->type);
    return false;
}

int codec_decode(struct parsed *parsed, const struct schema *schema, void *value)
{
    return struct_decode(parsed->zone, schema, &parsed->map, value);
}

void *codec_clone(const struct schema *schema, const void *value)
{
    struct clone *clone = calloc(1, sizeof(*clone) + schema->size);
    if (!clone)
        return NULL;

    codec_encode(&clone->encoded, schema, value);
    struct bytes encoded = buffer_bytes(&clone->encoded);
    if (clone->encoded.failed || codec_parse(&clone->parsed, &encoded) < 0 ||
        codec_decode(&clone->parsed, schema, clone->value) < 0) {
        codec_free(clone->value);
        return NULL;
    }
    return clone->value;
}

void codec_free(void *clone)
{
    if (!clone)
        return;

    struct clone *whole = (struct clone *)((char *)clone - offsetof(struct clone, value));
    buffer_deinit(&whole->encoded);
    parsed_deinit(&whole->parsed);
    free(whole);
}

const char *pair_list_get(pair_list pairs, const char *key)
{
    ARRAY_FOREACH(pair, &pairs)
        if (text_equal(pair->key, key))
            return pair->value;
    return NULL;
}

bool texts_have(text_list texts, const char *wanted)
{
    ARRAY_FOREACH(text, &texts)
        if (text_equal(*text, wanted))
            return true;
    return false;
}
