/* Reads a variable's packing and coordinates by the CF conventions. */
#include <stdlib.h>

#include "core/base/json.h"
#include "core/meaning/place.h"
#include "formats/cf/cf.h"

enum { MOST_COORDINATES = 64, MOST_COORDINATE_BYTES = MAX_DESCRIPTION_BYTES / 5 * 2, MOST_TEXTS = 100000 };

/* With _Unsigned, a number of the declared type stands for its bits. */
static struct short_text stored_text(const json_t *number, enum dtype declared, enum dtype stored)
{
    struct short_text text = {""};
    if (json_is_integer(number) && declared != stored && dtype_holds(declared, json_number_value(number)))
        return cell_text(stored, json_to_cell(number, stored));
    if (json_is_integer(number))
        return cell_text(DTYPE_INT64, (uint64_t)json_integer_value(number));
    text_copy(text.text, sizeof text.text, JSON_TEXT(number, NULL));
    return json_is_real(number) ? format_number(json_real_value(number), false) : text;
}

static const json_t *single(const json_t *value)
{
    return json_array_size(value) == 1 ? json_array_get(value, 0) : value;
}

static struct status read_factor(const json_t *attrs, const char *name, double *factor)
{
    const json_t *value = single(json_object_get(attrs, name));
    if (value && !json_is_number(value))
        return status_error(STATUS_INVALID_ARGUMENT, "the variable's %s is not one finite number", name);
    *factor = value ? json_number_value(value) : *factor;
    return status_ok();
}

/* CF has the range in stored units. Files that give floats for packed integers mean physical ones. */
static void read_range(const json_t *attrs, enum dtype declared, struct packing *packing)
{
    const json_t *range = json_object_get(attrs, "valid_range");
    double ends[] = {-INFINITY, INFINITY};
    for (size_t i = 0; i < 2; i++) {
        const json_t *end = json_array_size(range) == 2 ? json_array_get(range, i)
                                                        : single(json_object_get(attrs, i ? "valid_max" : "valid_min"));
        bool physical = json_is_real(end) && !dtype_is_float(packing->stored) && packing_scales(packing);
        size_t at = physical && packing->scale < 0 ? !i : i;
        if (!json_is_number(end) || !parse_number(stored_text(end, declared, packing->stored).text, &ends[at]))
            continue;
        if (physical)
            ends[at] = (ends[at] - packing->offset) / packing->scale + (at ? 0.01 : -0.01);
        else if (dtype_is_float(packing->stored))
            ends[at] = cell_value(packing->stored, cell_bits(packing->stored, ends[at]));
    }
    if (!(ends[0] <= ends[1]))
        return;
    /* An end that the type cannot pass masks nothing. */
    if (ends[0] > cell_value(packing->stored, cell_bits(packing->stored, -INFINITY)))
        packing->least = ends[0];
    if (ends[1] < cell_value(packing->stored, cell_bits(packing->stored, INFINITY)))
        packing->most = ends[1];
    packing->nodata.set |= packing_has_range(packing);
}

struct status cf_take_packing(json_t *attrs, enum dtype stored, struct cf_types types, struct packing *packing)
{
    const json_t *flag = json_object_get(attrs, "_Unsigned");
    bool is_unsigned = json_is_true(flag);
    *packing = packing_none(stored);
    if ((json_is_boolean(flag) || parse_boolean(JSON_TEXT(flag, NULL), &is_unsigned)) &&
        dtype_kind(stored) == (is_unsigned ? 'i' : 'u'))
        *packing = packing_none(is_unsigned ? stored + 1 : stored - 1);
    struct status status = read_factor(attrs, "scale_factor", &packing->scale);
    if (!failed(status))
        status = read_factor(attrs, "add_offset", &packing->offset);
    for (const char *const *name = NAMES("_FillValue", "missing_value"); *name; name++) {
        const json_t *markers = json_object_get(attrs, *name);
        size_t count = json_is_array(markers) ? json_array_size(markers) : markers != NULL;
        if (count >= MAX_MARKERS)
            status = status_error(STATUS_INVALID_ARGUMENT, "the variable's %s has %zu values; the limit is %d", *name,
                                  count, MAX_MARKERS - 1);
        for (size_t i = 0; i < count; i++) {
            const json_t *marker = json_is_array(markers) ? json_array_get(markers, i) : markers;
            packing_add_marker(packing, stored_text(marker, stored, packing->stored).text);
        }
    }
    read_range(attrs, stored, packing);
    /* The values get the type that xarray would give them. */
    bool has_scale = json_object_get(attrs, "scale_factor"), has_offset = json_object_get(attrs, "add_offset");
    bool wide_integers = !dtype_is_float(stored) && dtype_size(stored) == 4;
    if (has_scale || has_offset)
        packing->dtype = has_scale && types.single_scale && (!has_offset || (types.single_offset && !wide_integers))
                             ? DTYPE_FLOAT32
                             : DTYPE_FLOAT64;
    else if (packing_changes_cells(packing))
        packing_widen(packing);
    json_remove(attrs, NAMES("_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned", "valid_min",
                             "valid_max", "valid_range"));
    return status;
}

void cf_add_auxiliaries(const json_t *attrs, json_t *names)
{
    for (const char *const *key = NAMES("coordinates", "grid_mapping", "bounds", "climatology"); *key; key++) {
        const char *text = JSON_TEXT(attrs, *key);
        for (size_t length; (length = strcspn(text += strspn(text, " :"), " :")); text += length)
            json_object_setn_new(names, text, length, json_true());
    }
}

/* Applies a coordinate's packing. Unscaled integers stay as they are, so times keep all their digits, and remain
 * numbers with units. */
static json_t *unpack_coordinate(struct coordinate *form, char *cells, json_t *attrs)
{
    struct packing packing;
    json_remove(attrs, NAMES("valid_min", "valid_max", "valid_range"));
    if (failed(cf_take_packing(attrs, form->dtype, (struct cf_types){0}, &packing)))
        return NULL;
    form->dtype = packing.stored;
    if (!packing_scales(&packing) && (!dtype_is_float(form->dtype) || !packing.marker_count))
        return coordinate_of_cells(form, cells);
    char *values = malloc((size_t)(form->count * dtype_size(form->dtype = packing.dtype)) + 1);
    if (values)
        packing_unpack(&packing, (struct line){values, dtype_size(packing.dtype)},
                       (struct line){cells, dtype_size(packing.stored)}, form->count);
    json_t *json = values ? coordinate_of_cells(form, values) : NULL;
    free(values);
    return json;
}

/* Whether a coordinate lies along the array's axes, and fits in `room` bytes. Bounds have one more axis. It also sets
 * `form->count`. */
static bool belongs(struct coordinate *form, const struct array_info *info, int64_t room)
{
    double count = 1;
    for (int i = 0; i < form->ndim; i++) {
        int axis = axis_named(info, form->dims[i]);
        if (axis < 0 ? !form->dims[i] || i < form->ndim - 1 || form->extent[i] > 64
                     : info->shape.extent[axis] != form->extent[i])
            return false;
        count *= (double)form->extent[i];
    }
    form->count = (int64_t)fmin(count, (double)room + 1);
    return form->is_text ? form->ndim <= 1 && count <= MOST_TEXTS : form->count * dtype_size(form->dtype) <= room;
}

static struct status add_coordinate(struct cf_reader *reader, const struct array_info *info, const char *name,
                                    int64_t *room, json_t *attributes, json_t *names)
{
    struct coordinate form = {0};
    json_t *attrs = NULL;
    struct status status = reader->find(reader, name, &form, &attrs);
    if (attrs && !failed(status) && belongs(&form, info, *room)) {
        size_t size = form.is_text ? 0 : (size_t)(form.count * dtype_size(form.dtype));
        char *cells = calloc(1, size + 1);
        json_t *texts = json_array();
        *room -= (int64_t)size;
        status = cells && texts ? reader->read(reader, cells, texts) : status_no_memory();
        if (!failed(status) && !form.is_text)
            json_object_set_new(json_ensure_object(attributes, "coordinates"), name,
                                unpack_coordinate(&form, cells, attrs));
        else if (!failed(status) && (int64_t)json_array_size(texts) == form.count)
            coordinate_add(attributes, name, form.ndim ? form.dims[0] : NULL, "str", json_incref(texts));
        json_remove(attrs, NAMES("coordinates", "_FillValue"));
        json_object_set(JSON_AT(attributes, "coordinates", name), "attrs", attrs);
        cf_add_auxiliaries(attrs, names);
        json_decref(texts);
        free(cells);
    }
    json_decref(attrs);
    return status;
}

static void take_own_attribute(json_t *attributes)
{
    json_t *attrs = json_object_get(attributes, "attrs"), *text = json_object_get(attrs, CF_OWN_ATTRIBUTE);
    json_t *own = json_is_string(text) ? json_loads(json_string_value(text), 0, NULL) : json_incref(text);
    for (const char *const *key = CF_OWN_KEYS; *key; key++)
        if (!json_object_get(attributes, *key))
            json_object_set(attributes, *key, json_object_get(own, *key));
    json_decref(own);
    json_remove(attrs, NAMES(CF_OWN_ATTRIBUTE, "coordinates"));
}

struct status cf_describe(struct cf_reader *reader, const struct array_info *info, json_t *attributes)
{
    json_t *names = json_object(), *unused;
    for (int axis = shape_first_axis(&info->shape); array_has_dims(info) && axis < MAX_AXES; axis++)
        json_object_set_new(names, info->dims[axis], json_true());
    cf_add_auxiliaries(json_object_get(attributes, "attrs"), names);
    struct status status = names && attributes ? status_ok() : status_no_memory();
    int64_t room = MOST_COORDINATE_BYTES, tried = 0;
    const char *name;
    /* `names` grows during this loop, as coordinates name their bounds. */
    json_object_foreach (names, name, unused)
        if (reader && !failed(status) && tried++ < MOST_COORDINATES &&
            strcmp(name, JSON_TEXT(attributes, "variable")) != 0)
            status = add_coordinate(reader, info, name, &room, attributes, names);
    json_decref(names);
    take_own_attribute(attributes);
    json_object_del(json_object_get(attributes, "global_attrs"), "coordinates");
    /* Without coordinates, as on a rotated grid, only the transform can follow a slice. */
    double transform[6];
    if (info->shape.ndim >= 2 && !JSON_AT(attributes, "coordinates", info->dims[LAST_AXIS]) &&
        !JSON_AT(attributes, "coordinates", info->dims[ROW_AXIS]) && !JSON_AT(attributes, "geotiff", "transform") &&
        cf_mapping_transform(attributes, transform)) {
        json_t *place = json_ensure_object(attributes, "geotiff");
        json_object_set_new(place, "dims", json_pack("[ss]", info->dims[ROW_AXIS], info->dims[LAST_AXIS]));
        place_set_transform(place, transform);
    }
    return status;
}
