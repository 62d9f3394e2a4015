#include "ctl/reel/names/name_folding.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/text.h"

#define FIRST_WORDS_MAX 256
#define ID_LENGTH_MIN 8
#define UUID_FORM "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"

static bool is_letter(char c)
{
    return isalpha((unsigned char)c) || (unsigned char)c >= 0x80;
}

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (is_letter(text[length]) || isdigit((unsigned char)text[length]))
        length++;
    return length;
}

static bool uuid_is_at(const char *text)
{
    for (const char *form = UUID_FORM; *form; form++, text++)
        if (*form == '-' ? *text != '-' : !isxdigit((unsigned char)*text))
            return false;
    return word_length(text) == 0;
}

/* The length of the id that starts a word, or 0. Now and then, part of an id has no digit. */
static size_t id_length(const char *word)
{
    size_t length = 0;
    while (isxdigit((unsigned char)word[length]))
        length++;
    if (length < ID_LENGTH_MIN || word_length(word + length) > 0)
        return 0;
    return uuid_is_at(word) ? strlen(UUID_FORM) : length;
}

/* A word with a digit keeps the letters before that digit, unless it is all hexadecimal. */
void name_pattern(struct buffer *pattern, const char *name)
{
    buffer_clear(pattern);
    char *start = (char *)buffer_reserve(pattern, strlen(name) + 1), *out = start;
    for (const char *word = name; *name;) {
        size_t id = name == word ? id_length(word) : 0;
        if (id > 0) {
            name += id;
            *out++ = '*';
            continue;
        }
        if (!isdigit((unsigned char)*name)) {
            word = is_letter(*name) ? word : name + 1;
            *out++ = *name++;
            continue;
        }
        size_t stem = (size_t)(name - word);
        name += word_length(name);
        while (word < name && isxdigit((unsigned char)*word))
            word++;
        out -= word == name ? stem : 0;
        *out++ = '*';
    }
    *out = '\0';
    pattern->size = (size_t)(out - start);
}

uint32_t pattern_shape(const char *pattern, size_t length)
{
    uint32_t sorts = 0;
    for (const char *at = pattern; *at; at++)
        if (*at < 'a' || *at > 'z')
            sorts |= *at >= 'A' && *at <= 'Z' ? 1 : *at == '*' ? 2 : *at == ' ' ? 4 : 8;
    uint32_t first = (uint8_t)pattern[0] % 128;
    return (first * SHAPE_LENGTHS + MIN(length, SHAPE_LENGTHS - 1)) * SHAPE_SORTS + sorts;
}

bool name_folding_is_sample(struct name_folding *folding, const char *name)
{
    if (!folding || !map_get(&folding->kept, text_hash(name, strlen(name))))
        return false;
    struct buffer *pattern = &folding->text;
    name_pattern(pattern, name);
    return folding->passed_over[pattern_shape(buffer_text(pattern), pattern->size)] == UINT8_MAX;
}

const char *name_folding_apply(struct name_folding *folding, const char *name)
{
    struct buffer *text = &folding->text;
    if (map_get(&folding->kept, text_hash(name, strlen(name))))
        return name;
    name_pattern(text, name);
    if (map_get(&folding->patterns, text_hash(buffer_text(text), text->size)))
        return buffer_text(text);

    size_t length = word_length(name);
    if (name[length++] == '\0')
        return NAME_OF_THE_REST;
    uint64_t hash = text_hash(name, length);
    if (!map_get(&folding->first_words, hash) && folding->first_words.count == FIRST_WORDS_MAX)
        return NAME_OF_THE_REST;
    buffer_clear(text);
    buffer_printf(text, "%.*s*", (int)length, name);
    map_put(&folding->first_words, hash, folding);
    return buffer_text(text);
}

void name_folding_free(struct name_folding *folding)
{
    if (!folding)
        return;
    map_deinit(&folding->kept);
    map_deinit(&folding->patterns);
    map_deinit(&folding->numbers_names);
    map_deinit(&folding->first_words);
    buffer_deinit(&folding->text);
    free(folding);
}
