#include "core/base/label_set.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/json.h"

enum { MOST_LABELS = 32, LONGEST_KEY = 63, LONGEST_VALUE = 255 };

static struct status check_key(const char *key)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/";
    size_t length = strlen(key);
    if (length > 0 && length <= LONGEST_KEY && strspn(key, allowed) == length)
        return status_ok();
    return status_invalid(
        "labels",
        "the key \"%.80s\" is not allowed; use 1 to %d letters, digits, dots, dashes, underscores and "
        "slashes",
        key, LONGEST_KEY);
}

/* A comma could not be written in a query. */
static struct status check_value(const char *key, const json_t *value)
{
    const char *text = json_string_value(value);
    if (!text)
        return status_invalid("labels", "the value of \"%s\" is not a string; write it in quotes", key);
    size_t length = json_string_length(value);
    bool plain = length <= LONGEST_VALUE;
    for (size_t i = 0; plain && i < length; i++)
        plain = (unsigned char)text[i] >= ' ' && text[i] != ',' && text[i] != '\x7f';
    if (plain)
        return status_ok();
    return status_invalid("labels",
                          "the value of \"%s\" is \"%.80s\"; use up to %d bytes, with no comma or control character",
                          key, text, LONGEST_VALUE);
}

struct status label_set_check(json_t *labels)
{
    if (labels && !json_is_object(labels))
        return status_invalid("labels", "labels must be an object of strings, as in {\"team\": \"ocean\"}");
    if (json_object_size(labels) > MOST_LABELS)
        return status_invalid("labels", "there are %zu labels; give at most %d", json_object_size(labels), MOST_LABELS);
    const char *key;
    json_t *value;
    json_object_foreach (labels, key, value) {
        struct status status = check_key(key);
        if (failed(status) || failed(status = check_value(key, value)))
            return status;
    }
    return status_ok();
}

static struct status add_pair(json_t *labels, char *pair)
{
    char *value = strchr(pair, '=');
    if (!value)
        return status_invalid("labels", "\"%.80s\" has no value; write label=KEY=VALUE,KEY=VALUE", pair);
    *value++ = '\0';
    struct status status = check_key(pair);
    if (failed(status))
        return status;
    if (json_object_get(labels, pair))
        return status_invalid("labels", "the key \"%s\" is given twice; give it once", pair);
    json_t *string = json_from_text(value);
    if (string && strcmp(json_string_value(string), value) != 0) {
        json_decref(string);
        return status_invalid("labels", "the value of \"%s\" is not UTF-8; encode it so", pair);
    }
    return json_object_set_new(labels, pair, string) == 0 ? status : status_no_memory();
}

struct status label_set_parse(const char *text, json_t **labels)
{
    *labels = text ? json_object() : NULL;
    if (!text)
        return status_ok();
    char *copy = strdup(text);
    struct status status = copy && *labels ? status_ok() : status_no_memory();
    for (char *rest = copy, *pair; !failed(status) && (pair = strsep(&rest, ","));)
        status = add_pair(*labels, pair);
    free(copy);
    status = failed(status) ? status : label_set_check(*labels);
    return status.code == STATUS_INVALID_ARGUMENT ? status_at("label", status) : status;
}

bool label_set_has_all(const json_t *labels, json_t *wanted)
{
    const char *key;
    json_t *value;
    json_object_foreach (wanted, key, value)
        if (!json_equal(json_object_get(labels, key), value))
            return false;
    return true;
}

json_t *label_set_describe(const json_t *labels)
{
    return json_is_object(labels) ? json_duplicate(labels) : json_object();
}
