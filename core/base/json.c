#include "core/base/json.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/text.h"

/* A call of jansson's writer costs more than most of a small job's other work, and few strings need it. */
static bool write_plain_string(FILE *out, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)text[i] < ' ' || text[i] == '"' || text[i] == '\\')
            return false;
    fprintf(out, "\"%s\"", text);
    return true;
}

static void write_key(FILE *out, const char *key)
{
    if (write_plain_string(out, key, strlen(key)))
        return;
    json_t *name = json_string(key);
    json_dumpf(name, out, JSON_ENCODE_ANY);
    json_decref(name);
}

/* jansson would write 0.1 as 0.10000000000000001, so it writes only strings, integers and literals. */
static void write_value(FILE *out, json_t *value) // NOLINT(misc-no-recursion): as deep as MAX_JSON_DEPTH.
{
    const char *separator = "", *key;
    size_t index;
    json_t *item;
    if (json_is_object(value)) {
        fputc('{', out);
        json_object_foreach (value, key, item) {
            fputs(separator, out);
            write_key(out, key);
            fputs(": ", out);
            write_value(out, item);
            separator = ", ";
        }
        fputc('}', out);
    } else if (json_is_array(value)) {
        fputc('[', out);
        json_array_foreach (value, index, item) {
            fputs(index ? ", " : "", out);
            write_value(out, item);
        }
        fputc(']', out);
    } else if (json_is_real(value)) {
        struct short_text number = format_number(json_real_value(value), false);
        fprintf(out, "%s%s", number.text, strpbrk(number.text, ".e") ? "" : ".0");
    } else if (!json_is_string(value) ||
               !write_plain_string(out, json_string_value(value), json_string_length(value))) {
        json_dumpf(value, out, JSON_ENCODE_ANY);
    }
}

char *json_text_format(const json_t *value)
{
    char *text = NULL;
    size_t size;
    FILE *out = value ? open_memstream(&text, &size) : NULL;
    if (!out)
        return NULL;
    errno = 0;
    write_value(out, (json_t *)value);
    fputc('\n', out);
    bool ok = errno != ENOMEM;
    char *finished = text_stream_finish(out, &text);
    if (ok)
        return finished;
    free(finished);
    return NULL;
}

json_t *json_duplicate(const json_t *value)
{
    json_t *copy = json_deep_copy(value);
    if (json_equal(copy, value))
        return copy;
    json_decref(copy);
    return NULL;
}

int64_t json_held_bytes(json_t *value) // NOLINT(misc-no-recursion): as deep as the parser allows.
{
    enum { VALUE_BYTES = 48, CONTAINER_BYTES = 192 };
    int64_t bytes = json_is_array(value) || json_is_object(value) ? CONTAINER_BYTES : VALUE_BYTES;
    for (size_t i = 0; i < json_array_size(value); i++)
        bytes += json_held_bytes(json_array_get(value, i));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        bytes += json_held_bytes(json_object_iter_value(at));
    return bytes + (int64_t)json_string_length(value);
}

json_t *json_from_double(double value)
{
    if (isfinite(value))
        return json_real(value);
    return json_string(isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
}

json_t *json_from_text(const char *text)
{
    char *copy = strdup(text);
    if (!copy)
        return NULL;
    text_make_utf8(copy);
    json_t *string = json_string(copy);
    free(copy);
    return string;
}

json_t *json_from_names(const char *names)
{
    json_t *list = json_array();
    for (size_t length; (length = strcspn(names, ",")); names += length + (names[length] == ','))
        json_array_append_new(list, json_stringn(names, length));
    return list;
}

json_t *json_from_status(struct status status)
{
    return json_pack("{si ss so so}", "code", status_http_code(status.code), "status", status_name(status.code),
                     "field", json_from_text(status.field), "message", json_from_text(status.message));
}

json_t *json_from_path(const char *path)
{
    char *text = malloc(3 * strlen(path) + 1), *end = text;
    for (const unsigned char *at = (const unsigned char *)path; text && *at; at++)
        end += *at == '%' || *at > '~' ? sprintf(end, "%%%02X", *at) : sprintf(end, "%c", *at);
    json_t *string = text ? json_stringn(text, (size_t)(end - text)) : NULL;
    free(text);
    return string;
}

char *json_to_path(const json_t *string)
{
    char *path = json_is_string(string) ? strdup(json_string_value(string)) : NULL, *end = path;
    for (const char *at = path; at && *at; end++) {
        bool escaped = at[0] == '%' && at[1] && at[2];
        *end = (char)(escaped ? strtol((char[]){at[1], at[2], '\0'}, NULL, 16) : *at);
        at += escaped ? 3 : 1;
    }
    if (end)
        *end = '\0';
    return path;
}

json_t *json_at(const json_t *object, const char *const *keys)
{
    for (; *keys; keys++)
        object = json_object_get(object, *keys);
    return (json_t *)object;
}

const char *json_text_at(const json_t *object, const char *const *keys)
{
    const char *text = json_string_value(json_at(object, keys));
    return text ? text : "";
}

json_t *json_ensure_object(json_t *object, const char *key)
{
    if (!json_is_object(json_object_get(object, key)))
        json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

void json_remove(json_t *object, const char *const *keys)
{
    for (; *keys; keys++)
        json_object_del(object, *keys);
}
