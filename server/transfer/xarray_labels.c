#include "server/transfer/xarray_labels.h"

#include <stdlib.h>

#include "core/base/fields.h"
#include "core/base/json.h"
#include "formats/cf/cf.h"
#include "server/state.h"

/* A parsed value takes far more memory than its text, so long coordinates come in hexadecimal. */
enum { MOST_VALUES = 250000, MOST_COORDINATES = 64 };

/* Estimates the number of values and their depth from the commas and brackets outside strings. */
static bool is_cheap_to_parse(const char *text, size_t size)
{
    int values = 0, depth = 0;
    bool quoted = false;
    for (size_t i = 0; i < size && values <= MOST_VALUES && depth <= MAX_JSON_DEPTH; i++) {
        quoted ^= text[i] == '"';
        if (quoted) {
            i += text[i] == '\\';
            continue;
        }
        bool opens = text[i] == '[' || text[i] == '{';
        values += opens || text[i] == ',';
        depth += opens - (text[i] == ']' || text[i] == '}');
    }
    return values <= MOST_VALUES && depth <= MAX_JSON_DEPTH;
}

static bool is_valid_coordinate(const json_t *json, const struct array_info *info, struct coordinate *form)
{
    bool valid = coordinate_parse(json, info, form) && (!form->attrs || json_is_object(form->attrs)) &&
                 (!form->is_text || strcmp(JSON_TEXT(json, "dtype"), "str") == 0) &&
                 (!form->hex || !form->hex[strspn(form->hex, "0123456789abcdef")]);
    for (int i = 0; valid && i < form->ndim; i++)
        valid = axis_named(info, form->dims[i]) >= 0;
    for (int64_t i = 0; valid && form->is_text && i < form->count; i++)
        valid = json_is_string(json_array_get(form->values, (size_t)i));
    return valid;
}

/* Stores a numeric coordinate in the form that a file's reader gives, however the client wrote it. */
static struct status take_coordinate(json_t *coordinates, const char *name, const struct array_info *info)
{
    struct coordinate form;
    if (!is_valid_coordinate(json_object_get(coordinates, name), info, &form))
        return status_invalid(
            "labels",
            "the coordinate \"%.60s\" does not fit the array; give it dims among the array's, a dtype, "
            "and a value for each cell of those",
            name);
    if (form.is_text)
        return status_ok();
    void *cells = coordinate_cells(&form);
    json_t *kept = cells ? coordinate_of_cells(&form, cells) : NULL;
    json_object_set_new(kept, "attrs", form.attrs ? json_incref((json_t *)form.attrs) : json_object());
    free(cells);
    return json_object_set_new(coordinates, name, kept) == 0 ? status_ok() : status_no_memory();
}

static struct status take_labels(json_t *labels, const struct array_info *info)
{
    struct fields fields = {.object = labels, .path = "labels."};
    const char *const *objects = NAMES("attrs", "global_attrs", "coordinates", "xarray"), *name;
    fields_allow(&fields, NAMES("variable"), objects);
    field_string(field_get(&fields, "variable"), NULL);
    for (; *objects; objects++)
        if (json_object_get(labels, *objects) && !json_is_object(json_object_get(labels, *objects)))
            field_fail(field_get(&fields, *objects), "%s must be an object", *objects);
    json_t *coordinates = json_object_get(labels, "coordinates"), *json;
    if (json_object_size(coordinates) > MOST_COORDINATES)
        field_fail(field_get(&fields, "coordinates"), "there are %zu coordinates, and the limit is %d; drop some",
                   json_object_size(coordinates), MOST_COORDINATES);
    struct status status = fields.status;
    json_object_foreach (coordinates, name, json)
        status = failed(status) ? status : take_coordinate(coordinates, name, info);
    return failed(status) ? status : cf_describe(NULL, info, labels);
}

struct status xarray_labels_parse(const char *text, size_t size, const struct array_info *info, json_t **attributes)
{
    if (!is_cheap_to_parse(text, size))
        return status_invalid("labels", "the labels have more than %d values, or %d levels; send numbers as hex",
                              MOST_VALUES, MAX_JSON_DEPTH);
    json_error_t error;
    json_t *labels = json_loadb(text, size, JSON_REJECT_DUPLICATES, &error);
    struct status status =
        json_is_object(labels)
            ? take_labels(labels, info)
            : status_invalid("labels",
                             "the body's first %zu bytes are no JSON object (%s); give their length as labels", size,
                             labels ? "it is a list" : error.text);
    if (failed(status))
        json_decref(labels);
    else
        *attributes = labels;
    return status;
}

struct status server_get_labels(struct server *server, const char *id, const char *if_match, json_t **labels)
{
    struct array *array = NULL;
    struct array_info info;
    json_t *shared = NULL;
    pthread_mutex_lock(&server->mutex);
    struct status status = array_find(&server->arrays, id, if_match, &array);
    if (!failed(status)) {
        info = array->info;
        shared = json_incref(array->attributes);
    }
    pthread_mutex_unlock(&server->mutex);
    if (failed(status))
        return status;
    json_t *attributes = json_duplicate(shared);
    *labels = attributes || !shared ? cf_labels(&info, attributes) : NULL;
    for (const char *const *key = NAMES("variable", "xarray"); *key; key++)
        json_object_set(*labels, *key, json_object_get(attributes, *key));
    json_decref(attributes);
    json_decref(shared);
    return *labels ? status : status_no_memory();
}
