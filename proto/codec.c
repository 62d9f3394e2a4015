#include "proto/codec.h"

#include "proto/base/text.h"

/* Every LIST_OF and struct bytes has this layout. */
struct list {
    const char *items;
    size_t count;
};

/* How the items of a list field lie in memory and are coded. */
static inline struct field list_item(const struct field *field, size_t *size)
{
    switch (field->type) {
    case FIELD_TEXTS:
        *size = sizeof(const char *);
        return (struct field){.type = FIELD_TEXT};
    case FIELD_DOUBLES:
        *size = sizeof(double);
        return (struct field){.type = FIELD_DOUBLE};
    default:
        *size = field->schema->size;
        return (struct field){.type = FIELD_STRUCT, .schema = field->schema};
    }
}

/* Most texts differ in their first byte, so this is quicker than measuring `text`. */
static inline bool bytes_spell(const char *bytes, size_t size, const char *text)
{
    size_t same = 0;
    while (same < size && text[same] && text[same] == bytes[same])
        same++;
    return same == size && !text[same];
}

static struct list list_load(const void *member)
{
    struct list list;
    memcpy(&list, member, sizeof(list));
    return list;
}

static void struct_encode(msgpack_packer *packer, const struct schema *schema, const char *value);
static size_t struct_count_set(const struct schema *schema, const char *value);

static int packer_write(void *buffer, const char *data, size_t size)
{
    buffer_append(buffer, data, size);
    return 0;
}

static void text_encode(msgpack_packer *packer, const char *text)
{
    CLEANUP(buffer_deinit) struct buffer repaired = {0};
    size_t length = text ? strlen(text) : 0;
    if (!text_is_valid(text, length)) {
        text_append_valid(&repaired, text, length);
        ((struct buffer *)packer->data)->failed |= repaired.failed;
        text = buffer_text(&repaired);
        length = repaired.size;
    }
    msgpack_pack_str(packer, length);
    msgpack_pack_str_body(packer, text, length);
}

static bool field_is_set(const struct field *field, const void *member)
{
    switch (field->type) {
    case FIELD_INT:
        return *(const int64_t *)member != 0;
    case FIELD_MAYBE_INT:
        return ((const struct maybe_int *)member)->set;
    case FIELD_DOUBLE:
        return *(const double *)member != 0;
    case FIELD_BOOL:
        return *(const bool *)member;
    case FIELD_TEXT:
        return *(const char *const *)member;
    case FIELD_STRUCT:
        return struct_count_set(field->schema, member) > 0;
    default:
        return list_load(member).count > 0;
    }
}

static size_t struct_count_set(const struct schema *schema, const char *value)
{
    size_t count = 0;
    for (size_t i = 0; i < schema->field_count; i++)
        count += field_is_set(&schema->fields[i], value + schema->fields[i].offset);
    return count;
}

static void field_encode(msgpack_packer *packer, const struct field *field, const void *member)
{
    switch (field->type) {
    case FIELD_INT:
        msgpack_pack_int64(packer, *(const int64_t *)member);
        break;
    case FIELD_MAYBE_INT:
        msgpack_pack_int64(packer, ((const struct maybe_int *)member)->value);
        break;
    case FIELD_DOUBLE:
        msgpack_pack_double(packer, *(const double *)member);
        break;
    case FIELD_BOOL:
        msgpack_pack_true(packer);
        break;
    case FIELD_TEXT:
        text_encode(packer, *(const char *const *)member);
        break;
    case FIELD_BYTES: {
        const struct bytes *bytes = member;
        msgpack_pack_bin(packer, bytes->size);
        msgpack_pack_bin_body(packer, bytes->data, bytes->size);
        break;
    }
    case FIELD_PAIRS: {
        const pair_list *pairs = member;
        msgpack_pack_map(packer, pairs->count);
        ARRAY_FOREACH(pair, pairs) {
            text_encode(packer, pair->key);
            text_encode(packer, pair->value);
        }
        break;
    }
    case FIELD_STRUCT:
        struct_encode(packer, field->schema, member);
        break;
    default: {
        size_t size;
        struct field item = list_item(field, &size);
        struct list list = list_load(member);
        msgpack_pack_array(packer, list.count);
        for (size_t i = 0; i < list.count; i++)
            field_encode(packer, &item, list.items + i * size);
    }
    }
}

static void struct_encode(msgpack_packer *packer, const struct schema *schema, const char *value)
{
    msgpack_pack_map(packer, struct_count_set(schema, value) + (schema->type != NULL));
    if (schema->type) {
        text_encode(packer, "type");
        text_encode(packer, schema->type);
    }
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        if (field_is_set(field, value + field->offset)) {
            text_encode(packer, field->key);
            field_encode(packer, field, value + field->offset);
        }
    }
}

void codec_encode(struct buffer *out, const struct schema *schema, const void *value)
{
    msgpack_packer packer;
    msgpack_packer_init(&packer, out, packer_write);
    struct_encode(&packer, schema, value);
}

#define ZONE_CHUNK 2048

/* Steps past one value's own bytes, and says how many values it contains. */
static inline bool value_skip(struct bytes input, size_t *at, uint64_t *contained)
{
    /* For the tags 0xc0 to 0xdf: the bytes of the length, and the other bytes that follow. */
    static const uint8_t length_bytes[32] = {0, 0, 0, 0, 1, 2, 4, 1, 2, 4, 0, 0, 0, 0, 0, 0,
                                             0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 4, 2, 4, 2, 4};
    static const uint8_t fixed_bytes[32] = {0, 0, 0, 0, 0, 0, 0, 1, 1,  1, 4, 8, 1, 2, 4, 8,
                                            1, 2, 4, 8, 2, 3, 5, 9, 17, 0, 0, 0, 0, 0, 0, 0};
    uint8_t tag = input.data[(*at)++];
    uint64_t body = 0;
    *contained = 0;

    if (tag >= 0x80 && tag < 0xa0) {
        *contained = (tag & 0x0f) * (tag < 0x90 ? 2 : 1);
    } else if (tag >= 0xa0 && tag < 0xc0) {
        body = tag & 0x1f;
    } else if (tag >= 0xc0 && tag < 0xe0) {
        uint64_t length = 0;
        if (length_bytes[tag - 0xc0] > input.size - *at)
            return false;
        for (int i = 0; i < length_bytes[tag - 0xc0]; i++)
            length = length << 8 | input.data[(*at)++];
        if (tag >= 0xdc)
            *contained = length * (tag >= 0xde ? 2 : 1);
        else
            body = length + fixed_bytes[tag - 0xc0];
    }
    if (body > input.size - *at)
        return false;
    *at += body;
    return true;
}

/* msgpack-c allocates what an array's header claims before it has seen the items, so five bytes
 * could ask for gigabytes. This proves that every claimed item is there, or gives 0. */
static size_t value_size(struct bytes input, size_t values_max)
{
    size_t at = 0;
    for (uint64_t seen = 0, claimed = 1, contained; seen < claimed; seen++) {
        if (at == input.size || !value_skip(input, &at, &contained))
            return 0;
        claimed += contained;
        if (claimed > values_max)
            return 0;
    }
    return at;
}

/* Whether the input begins with a short map whose first key is "type", as codec_encode writes it,
 * and that type is not wanted. */
static bool value_is_unwanted(struct bytes input, const struct schema *const *wanted)
{
    static const char key[] = "\xa4type";
    size_t head = 1 + strlen(key) + 1;
    if (input.size < head || input.data[0] <= 0x80 || input.data[0] > 0x8f ||
        memcmp(input.data + 1, key, strlen(key)) != 0 || (input.data[head - 1] & 0xe0) != 0xa0)
        return false;

    size_t length = MIN(input.data[head - 1] & 0x1fU, input.size - head);
    while (*wanted && !bytes_spell((const char *)input.data + head, length, (*wanted)->type))
        wanted++;
    return !*wanted;
}

void codec_skip_others(struct bytes *input, const struct schema *const *wanted)
{
    size_t size;
    while (value_is_unwanted(*input, wanted) && (size = value_size(*input, CODEC_VALUES_MAX))) {
        input->data += size;
        input->size -= size;
    }
}

int codec_parse(struct parsed *parsed, struct bytes *input)
{
    parsed->map = (msgpack_object){0};
    if (!value_size(*input, parsed->values_max ? parsed->values_max : CODEC_VALUES_MAX))
        return -EBADMSG;

    if (parsed->zone)
        msgpack_zone_clear(parsed->zone);
    else if (!(parsed->zone = msgpack_zone_new(ZONE_CHUNK)))
        return -ENOMEM;

    size_t used = 0;
    msgpack_object map;
    if (msgpack_unpack((const char *)input->data, input->size, &used, parsed->zone, &map) <= 0 ||
        map.type != MSGPACK_OBJECT_MAP)
        return -EBADMSG;
    parsed->map = map;
    input->data += used;
    input->size -= used;
    return 0;
}

void parsed_deinit(struct parsed *parsed)
{
    msgpack_zone_free(parsed->zone);
    *parsed = (struct parsed){.values_max = parsed->values_max};
}

/* What precedes a clone in its allocation. */
struct clone {
    struct buffer encoded;
    msgpack_zone *zone; /* of its texts and lists */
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
    CLEANUP(parsed_deinit) struct parsed parsed = {0};
    if (clone->encoded.failed || !(clone->zone = msgpack_zone_new(encoded.size)) ||
        codec_parse(&parsed, &encoded) < 0 ||
        struct_decode(clone->zone, schema, &parsed.map, (char *)clone->value) < 0) {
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
    msgpack_zone_free(whole->zone);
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

bool bytes_equal(struct bytes a, struct bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

bool codec_equal(const struct schema *schema, const void *a, const void *b)
{
    if (!a || !b)
        return false;

    CLEANUP(buffer_deinit) struct buffer first = {0};
    CLEANUP(buffer_deinit) struct buffer second = {0};
    codec_encode(&first, schema, a);
    codec_encode(&second, schema, b);
    return !first.failed && !second.failed &&
           bytes_equal(buffer_bytes(&first), buffer_bytes(&second));
}
