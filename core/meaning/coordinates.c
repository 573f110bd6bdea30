#include "core/meaning/coordinates.h"

#include <stdlib.h>

enum { MOST_LISTED_VALUES = 200000 };

json_t *hex_of_bytes(const void *bytes, size_t size)
{
    char *text = malloc(2 * size + 1);
    for (size_t i = 0; text && i < 2 * size; i++)
        text[i] = "0123456789abcdef"[((const uint8_t *)bytes)[i / 2] >> (i % 2 ? 0 : 4) & 15];
    json_t *hex = text ? json_stringn_nocheck(text, 2 * size) : NULL;
    free(text);
    return hex;
}

void hex_to_bytes(const char *hex, void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++, hex += 2)
        ((uint8_t *)bytes)[i] =
            (uint8_t)(((hex[0] & 15) + 9 * (hex[0] > '9')) << 4 | ((hex[1] & 15) + 9 * (hex[1] > '9')));
}

bool coordinate_parse(const json_t *json, const struct array_info *info, struct coordinate *coordinate)
{
    const json_t *dims = json_object_get(json, "dims"), *hex = json_object_get(json, "hex");
    int dtype = find_name(dtype_names, JSON_TEXT(json, "dtype"));
    *coordinate = (struct coordinate){.count = 1,
                                      .is_text = dtype < 0,
                                      .dtype = dtype < 0 ? DTYPE_UINT8 : dtype,
                                      .values = json_object_get(json, "values"),
                                      .attrs = json_object_get(json, "attrs"),
                                      .hex = json_string_value(hex)};
    if (!json_is_array(dims) || json_array_size(dims) > (hex ? MAX_AXES : 1))
        return false;
    for (; coordinate->ndim < (int)json_array_size(dims); coordinate->ndim++) {
        size_t i = (size_t)coordinate->ndim;
        int64_t extent = coordinate->extent[i] =
            hex ? json_integer_value(json_array_get(json_object_get(json, "shape"), i))
                : (int64_t)json_array_size(coordinate->values);
        int axis = axis_named(info, coordinate->dims[i] = json_string_value(json_array_get(dims, i)));
        if (!coordinate->dims[i] || extent < 0 || (axis >= 0 && extent != info->shape.extent[axis]) ||
            __builtin_mul_overflow(coordinate->count, extent, &coordinate->count))
            return false;
    }
    return hex ? coordinate->hex && dtype >= 0 &&
                     (int64_t)json_string_length(hex) / 2 / dtype_size(dtype) == coordinate->count
               : (int64_t)json_array_size(coordinate->values) == coordinate->count;
}

static json_t *form_of(const struct coordinate *form, bool with_shape)
{
    json_t *dims = json_array(), *shape = with_shape ? json_array() : NULL;
    for (int i = 0; i < form->ndim; i++) {
        json_array_append_new(dims, json_from_text(form->dims[i]));
        json_array_append_new(shape, json_integer(form->extent[i]));
    }
    return json_pack("{so ss so*}", "dims", dims, "dtype", form->is_text ? "str" : dtype_names[form->dtype], "shape",
                     shape);
}

json_t *coordinate_of_cells(const struct coordinate *form, const void *cells)
{
    int64_t count = 1, size = dtype_size(form->dtype);
    for (int i = 0; i < form->ndim; i++)
        count *= form->extent[i];
    bool listed = form->ndim <= 1 && count <= MOST_LISTED_VALUES;
    json_t *json = form_of(form, !listed),
           *values = listed ? json_array() : hex_of_bytes(cells, (size_t)(count * size));
    for (int64_t i = 0; listed && i < count; i++)
        json_array_append_new(values, json_from_cell(form->dtype, cell_bits_at(cells, size, i)));
    json_object_set_new(json, listed ? "values" : "hex", values);
    return json;
}

void coordinate_add(json_t *attributes, const char *name, const char *dim, const char *dtype, json_t *values)
{
    json_object_set_new(json_ensure_object(attributes, "coordinates"), name,
                        json_pack("{s[s*] ss so s{}}", "dims", dim, "dtype", dtype, "values", values, "attrs"));
}

static uint64_t bits_at(const struct coordinate *coordinate, int64_t at)
{
    uint64_t bits = 0;
    int64_t size = dtype_size(coordinate->dtype);
    if (!coordinate->hex)
        return json_to_cell(json_array_get(coordinate->values, (size_t)at), coordinate->dtype);
    hex_to_bytes(coordinate->hex + 2 * size * at, &bits, (size_t)size);
    return bits;
}

double coordinate_number(const struct coordinate *coordinate, int64_t at)
{
    return cell_value(coordinate->dtype, bits_at(coordinate, at));
}

void *coordinate_cells(const struct coordinate *coordinate)
{
    void *cells = malloc((size_t)(coordinate->count * dtype_size(coordinate->dtype)) + 1);
    for (int64_t i = 0; cells && i < coordinate->count; i++)
        cell_bits_put(cells, dtype_size(coordinate->dtype), i, bits_at(coordinate, i));
    return cells;
}

const json_t *coordinate_item(const json_t *attributes, const char *name, const char *dim, int64_t index)
{
    const json_t *coordinate = JSON_AT(attributes, "coordinates", name);
    const char *own = json_string_value(json_array_get(json_object_get(coordinate, "dims"), 0));
    return own && (!dim || strcmp(own, dim) != 0)
               ? NULL
               : json_array_get(json_object_get(coordinate, "values"), own ? (size_t)index : 0);
}

static json_t *cut(const struct coordinate *old, const struct array_info *before,
                   const struct axis_change *axis_changes)
{
    struct coordinate form = {.count = 1, .is_text = old->is_text, .dtype = old->dtype};
    struct axis_change own[MAX_AXES];
    for (int i = 0; i < old->ndim; i++) {
        int axis = axis_named(before, old->dims[i]);
        own[i] = axis < 0 ? (struct axis_change){0, 1, old->extent[i], true, 0} : axis_changes[axis];
        form.dims[form.ndim] = old->dims[i];
        form.count *= form.extent[form.ndim] = own[i].extent;
        form.ndim += own[i].kept;
    }
    int64_t size = dtype_size(form.dtype);
    json_t *texts = form.is_text ? json_array() : NULL;
    void *cells = calloc((size_t)form.count + 1, (size_t)size);
    for (int64_t to = 0; cells && to < form.count; to++) {
        int64_t from = 0, rest = to, stride = 1;
        for (int i = old->ndim - 1; i >= 0; rest /= own[i].extent, stride *= old->extent[i--])
            from += (own[i].start + rest % own[i].extent * own[i].step) * stride;
        if (form.is_text)
            json_array_append(texts, json_array_get(old->values, (size_t)from));
        else
            cell_bits_put(cells, size, to, bits_at(old, from));
    }
    json_t *json = !cells ? NULL : form.is_text ? form_of(&form, false) : coordinate_of_cells(&form, cells);
    json_object_set_new(json, "values", texts);
    json_object_set(json, "attrs", (json_t *)old->attrs);
    free(cells);
    return json;
}

bool coordinates_cut(json_t *coordinates, const struct array_info *before, const struct axis_change *axis_changes)
{
    const char *name;
    json_t *json;
    void *next;
    json_object_foreach_safe(coordinates, next, name, json)
    {
        struct coordinate coordinate;
        /* GeoTransform is GDAL's copy of the transform, which a writer makes anew. */
        json_object_del(json_object_get(json, "attrs"), "GeoTransform");
        if (!coordinate_parse(json, before, &coordinate))
            json_object_del(coordinates, name);
        else if (coordinate.ndim > 0 &&
                 json_object_set_new(coordinates, name, cut(&coordinate, before, axis_changes)) != 0)
            return false;
    }
    return true;
}
