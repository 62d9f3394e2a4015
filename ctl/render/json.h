/* JSON output through jansson. json_pack gives NULL for a text that is not UTF-8. All that takes
 * a NULL value fails in turn, so only the outermost needs a check. */
#pragma once

#include <jansson.h>

#include "proto/codec.h"

/* A string, valid whatever the bytes were; null for NULL. */
json_t *json_text(const char *text);

/* A number; null for what is not finite. */
json_t *json_figure(double value);

/* Such as "2025-01-31T09:30:00.123Z"; null for 0. */
json_t *json_date(int64_t unix_ns);

json_t *json_texts(text_list texts);
json_t *json_pairs(pair_list pairs);

/* NULL unless the object has a string under that key. */
static inline const char *json_get_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* These take over `item` and `value`. On failure they release the container, and set it to NULL. */
void json_push(json_t **array, json_t *item);
void json_put(json_t **object, const char *key, json_t *value);

/* A JSON array of `value` for each `item` of an array or a list. */
#define JSON_LIST(item, array, value)                                                              \
    __extension__({                                                                                \
        json_t *list_##item = json_array();                                                        \
        ARRAY_FOREACH(item, array)                                                                 \
            json_push(&list_##item, value);                                                        \
        list_##item;                                                                               \
    })

/* These take over `value`, print it and a newline, and fail if it is NULL. A failed write shows in
 * ferror(out). */
int json_print(FILE *out, json_t *value);
int json_print_line(FILE *out, json_t *value);

/* The same with jansson's flags and no newline, for a document that is written in parts. */
int json_print_part(FILE *out, json_t *value, size_t flags);
