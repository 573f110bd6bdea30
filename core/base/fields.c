#include "core/base/fields.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/json.h"

struct field field_get(struct fields *fields, const char *name)
{
    json_t *value = json_object_get(fields->object, name);
    struct field field = {fields, json_is_null(value) ? NULL : value, ""};
    text_append(field.path, sizeof field.path, "%s%s", fields->path, name);
    return field;
}

struct field field_require(struct fields *fields, const char *name, const char *example)
{
    struct field field = field_get(fields, name);
    if (!field.value)
        field_fail(field, "\"%s\" is missing; add it, as in \"%s\": %s", name, name, example);
    return field;
}

struct field field_item(struct field field, size_t index)
{
    if (json_is_array(field.value)) {
        field.value = json_array_get(field.value, index);
        text_append(field.path, sizeof field.path, "[%zu]", index);
    }
    return field;
}

void fields_allow(struct fields *fields, const char *const *names, const char *const *more)
{
    enum { MOST_NAMES = 24 };
    const char *known[MOST_NAMES + 1] = {NULL}, *key;
    int count = 0;
    for (; *names && count < MOST_NAMES; names++)
        known[count++] = *names;
    for (; more && *more && count < MOST_NAMES; more++)
        known[count++] = *more;
    json_t *value;
    json_object_foreach (fields->object, key, value)
        if (find_name(known, key) < 0)
            field_fail(field_get(fields, key), "unknown field \"%.60s\"; use %s", key, format_choices(known).text);
}

void field_fail(struct field field, const char *format, ...)
{
    struct status status = {.code = STATUS_INVALID_ARGUMENT};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(status.message, sizeof status.message, format, arguments);
    va_end(arguments);
    field_check(field, status);
}

void field_check(struct field field, struct status status)
{
    if (!failed(field.owner->status))
        field.owner->status = status_at(field.path, status);
}

struct short_text field_shown(struct field field)
{
    enum { LONGEST = 60 };
    struct short_text shown = {""};
    char *text = json_text_format(field.value);
    int length = text ? (int)strlen(text) - 1 : 0;
    text_append(shown.text, sizeof shown.text, "%.*s%s", length > LONGEST ? LONGEST : length, text ? text : "",
                length > LONGEST ? "..." : "");
    free(text);
    return shown;
}

bool field_readable(struct field field)
{
    return field.value && !failed(field.owner->status);
}

/* The last part of the path: "size" or "size[1]". */
static const char *name_of(const struct field *field)
{
    return field->path + strlen(field->owner->path);
}

void field_expected(struct field field, const char *what)
{
    field_fail(field, "%s is %s; it must be %s", name_of(&field), field_shown(field).text, what);
}

int64_t field_integer(struct field field, int64_t fallback, int64_t least, int64_t most)
{
    if (!field_readable(field))
        return fallback;
    double real = json_real_value(field.value);
    bool whole_real = json_is_real(field.value) && fabs(real) <= 0x1p53 && real == floor(real);
    int64_t value = whole_real ? (int64_t)real : json_integer_value(field.value);
    if ((whole_real || json_is_integer(field.value)) && value >= least && value <= most)
        return value;
    char what[96];
    snprintf(what, sizeof what, "a whole number from %" PRId64 " to %" PRId64, least, most);
    field_expected(field, what);
    return fallback;
}

double field_number(struct field field, double fallback)
{
    if (!field_readable(field))
        return fallback;
    double value = json_number_value(field.value);
    if (json_is_number(field.value) ||
        (json_is_string(field.value) && parse_number(json_string_value(field.value), &value) && !isfinite(value)))
        return value;
    field_expected(field, "a number, \"NaN\", \"Infinity\" or \"-Infinity\"");
    return fallback;
}

double field_finite(struct field field, double fallback)
{
    if (field_readable(field) && !json_is_number(field.value))
        field_expected(field, "a finite number");
    return field_readable(field) ? json_number_value(field.value) : fallback;
}

bool field_boolean(struct field field, bool fallback)
{
    if (field_readable(field) && !json_is_boolean(field.value))
        field_expected(field, "true or false");
    return field_readable(field) ? json_is_true(field.value) : fallback;
}

const char *field_string(struct field field, const char *fallback)
{
    if (field_readable(field) && !json_is_string(field.value))
        field_expected(field, "a string");
    return field_readable(field) ? json_string_value(field.value) : fallback;
}

double field_duration(struct field field, double fallback)
{
    if (!field_readable(field))
        return fallback;
    double seconds = json_number_value(field.value);
    if (json_is_string(field.value))
        parse_duration(json_string_value(field.value), &seconds);
    if (seconds > 0)
        return seconds;
    field_expected(field, "a time above zero, such as \"500ms\", \"30s\", \"5m\" or a number of seconds");
    return fallback;
}

int field_choice(struct field field, int fallback, const char *const *names)
{
    if (!field_readable(field))
        return fallback;
    int found = json_is_string(field.value) ? find_name(names, json_string_value(field.value)) : -1;
    if (found >= 0)
        return found;
    const char *name = name_of(&field);
    field_fail(field, "unknown %.*s %s; use %s", (int)strcspn(name, "["), name, field_shown(field).text,
               format_choices(names).text);
    return fallback;
}
