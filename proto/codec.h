/* The one msgpack codec: a schema maps a C structure to a msgpack map whose keys are the members'
 * names.
 *
 * A zero, false, NULL or empty member is left out, and a missing or nil key reads as one. Unknown
 * keys are skipped, which is how messages and records grow. Text is valid UTF-8 on both sides,
 * whatever was given (see text_append_valid). */
#pragma once

#include <msgpack.h>

#include "proto/base/array.h"
#include "proto/base/buffer.h"
#include "proto/base/cleanup.h"

/* The most values, counting those in arrays and maps, that one message or record may hold. */
#define CODEC_VALUES_MAX (1 << 21)

/* An integer for which zero and absent differ. */
struct maybe_int {
    bool set;
    int64_t value;
};

struct pair {
    const char *key, *value;
};

typedef LIST_OF(const char *) text_list;
typedef LIST_OF(double) double_list;
typedef LIST_OF(struct pair) pair_list; /* a msgpack map of text to text */

enum field_type {
    FIELD_INT,
    FIELD_MAYBE_INT,
    FIELD_DOUBLE,
    FIELD_BOOL,
    FIELD_TEXT,
    FIELD_BYTES,
    FIELD_TEXTS,
    FIELD_DOUBLES,
    FIELD_PAIRS,
    FIELD_STRUCT,
    FIELD_STRUCTS,
};

struct field {
    const char *key;
    enum field_type type;
    size_t offset;
    const struct schema *schema; /* of FIELD_STRUCT and FIELD_STRUCTS */
};

struct schema {
    const char *type; /* written first, under the key "type"; NULL for a part of something else */
    size_t size;
    const struct field *fields;
    size_t field_count;
};

/* clang-format off */
#define FIELD(structure, member)                                                                   \
    {#member,                                                                                      \
     _Generic(((struct structure *)0)->member,                                                     \
              int64_t: FIELD_INT,                                                                  \
              struct maybe_int: FIELD_MAYBE_INT,                                                   \
              double: FIELD_DOUBLE,                                                                \
              bool: FIELD_BOOL,                                                                    \
              const char *: FIELD_TEXT,                                                            \
              struct bytes: FIELD_BYTES,                                                           \
              text_list: FIELD_TEXTS,                                                              \
              double_list: FIELD_DOUBLES,                                                          \
              pair_list: FIELD_PAIRS),                                                             \
     offsetof(struct structure, member), NULL}
#define FIELD_NESTED(structure, member, schema)                                                    \
    {#member, FIELD_STRUCT, offsetof(struct structure, member), &(schema)}
#define FIELD_LIST(structure, member, schema)                                                      \
    {#member, FIELD_STRUCTS, offsetof(struct structure, member), &(schema)}
#define SCHEMA(type, structure, fields) {type, sizeof(struct structure), fields, COUNT_OF(fields)}
/* clang-format on */

/* A parsed message or record. It borrows the bytes that it was parsed from, and owns whatever
 * codec_decode made from it, until the next parse. A zeroed one is ready for use. */
struct parsed {
    msgpack_zone *zone;
    msgpack_object map;
    size_t values_max; /* a tighter limit than CODEC_VALUES_MAX, if not 0 */
};

void codec_encode(struct buffer *out, const struct schema *schema, const void *value);

/* Parses the map at the start of `input`, and steps past it. Gives -EBADMSG for anything that is
 * not one whole map within the limits, or -ENOMEM. */
int codec_parse(struct parsed *parsed, struct bytes *input);

/* Steps past maps whose type is plainly none of `wanted`, which ends with NULL. That is much
 * quicker than parsing them. */
void codec_skip_others(struct bytes *input, const struct schema *const *wanted);

/* Whether the "type" key of what was parsed is the schema's. */
bool codec_is(const struct parsed *parsed, const struct schema *schema);

/* Fills `value`. Gives -EBADMSG if a known key has the wrong type, or -ENOMEM. */
int codec_decode(struct parsed *parsed, const struct schema *schema, void *value);

void parsed_deinit(struct parsed *parsed);

/* A deep copy that owns all it points to, or NULL. Release it with codec_free. */
void *codec_clone(const struct schema *schema, const void *value);
void codec_free(void *clone);

/* For CLEANUP on a variable that holds a clone. */
static inline void codec_freep(void *clone_address)
{
    codec_free(*(void **)clone_address);
}

/* Whether two structures give the same message. NULL equals nothing. */
bool codec_equal(const struct schema *schema, const void *a, const void *b);
bool bytes_equal(struct bytes a, struct bytes b);

const char *pair_list_get(pair_list pairs, const char *key);
bool texts_have(text_list texts, const char *wanted);
