#include "server/arrays/record.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/base/text.h"
#include "core/meaning/attributes.h"
#include "formats/zarr/upgrade.h"
#include "server/arrays/recipe.h"

static json_t *marker_to_json(struct marker marker)
{
    return marker.set ? json_sprintf("%" PRIx64, marker.cell.u64) : json_null();
}

static struct marker marker_from_json(const json_t *record)
{
    const char *bits = json_string_value(record);
    return (struct marker){bits != NULL, {.u64 = bits ? strtoull(bits, NULL, 16) : 0}};
}

static json_t *copy_to_json(const struct copy_record *copy)
{
    if (!copy)
        return json_null();
    const int64_t *block = copy->files.block;
    return json_pack("{ss sI s[IIIII]}", "name", copy->files.name, "slabs", (json_int_t)copy->files.layout.ranks,
                     "block", (json_int_t)block[0], (json_int_t)block[1], (json_int_t)block[2], (json_int_t)block[3],
                     (json_int_t)block[4]);
}

struct status array_record_write(struct array_table *table, struct array *array)
{
    const struct nodata *nodata = &array->info.nodata;
    json_t *record =
        json_pack("{ss ss so s{sb so so ss} sO? si sI sI sI so sO? sO* sf}", "id", array->id, "etag", array->etag,
                  "cells", array_info_describe(&array->info), "nodata", "set", nodata->set, "marker",
                  marker_to_json(nodata->marker), "origin", marker_to_json(nodata->origin), "origin_dtype",
                  dtype_names[nodata->origin_dtype], "attributes", array->attributes, "split_axis",
                  array->split_axis - shape_first_axis(&array->info.shape), "order", (json_int_t)array->order,
                  "producer", (json_int_t)array->producer, "create_time", (json_int_t)array->create_time, "copy",
                  copy_to_json(array->copy), "recipe", array->recipe.text, "labels", array->labels, "ttl", array->ttl);
    struct status status = record ? catalog_put_array(table->catalog, array->etag, record) : status_no_memory();
    json_decref(record);
    array->recorded |= !failed(status);
    table->unsynced = true;
    return status;
}

struct status array_record_publication(struct array_table *table, struct array *array)
{
    const struct array *current = array_named(table, array->id);
    struct status status = array->durable ? array_record_write(table, array) : status_ok();
    if (!failed(status) && array_supersedes(array, current) && (array->durable || (current && current->durable)))
        status = catalog_move_name(table->catalog, array->id, array->durable ? array->etag : NULL);
    return status;
}

static int64_t integer_in(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static bool read_info(const json_t *cells, const json_t *nodata, struct array_info *info)
{
    const json_t *shape = json_object_get(cells, "shape"), *dims = json_object_get(cells, "dims");
    int ndim = (int)json_array_size(shape), dtype = find_name(dtype_names, JSON_TEXT(cells, "dtype"));
    int origin_dtype = find_name(dtype_names, JSON_TEXT(nodata, "origin_dtype"));
    if (ndim < 1 || ndim > MAX_AXES || dtype < 0 || origin_dtype < 0)
        return false;
    int64_t extents[MAX_AXES];
    for (int i = 0; i < ndim; i++) {
        const char *name = json_string_value(json_array_get(dims, (size_t)i));
        extents[i] = json_integer_value(json_array_get(shape, (size_t)i));
        text_copy(info->dims[MAX_AXES - ndim + i], DIM_NAME_SIZE, name ? name : "");
    }
    info->shape = shape_make(ndim, extents);
    info->dtype = dtype;
    info->nodata = (struct nodata){json_is_true(json_object_get(nodata, "set")),
                                   marker_from_json(json_object_get(nodata, "marker")),
                                   marker_from_json(json_object_get(nodata, "origin")), origin_dtype};
    return !failed(array_size_check(&info->shape, info->dtype));
}

static bool read_copy(const json_t *record, const struct array *array, struct copy_record *copy)
{
    struct stored_copy *files = &copy->files;
    *copy = (struct copy_record){.references = 1, .stored = true};
    text_copy(files->name, sizeof files->name, JSON_TEXT(record, "name"));
    files->layout =
        (struct layout){array->info.shape, array->info.dtype, array->split_axis, integer_in(record, "slabs")};
    bool valid = files->layout.ranks > 0;
    FOR_EACH_AXIS (axis)
        valid &= (files->block[axis] = json_integer_value(json_array_get(json_object_get(record, "block"), axis))) > 0;
    return valid;
}

static json_t *object_in(json_t *record, const char *key)
{
    json_t *value = json_object_get(record, key);
    return json_is_object(value) ? json_incref(value) : NULL;
}

static struct status load(struct array_table *table, const struct array_row *row)
{
    json_t *record = row->record;
    const json_t *copy = json_object_get(record, "copy");
    struct array *array = LIST_RESERVE(table->named, 1) ? array_new(table) : NULL;
    if (!array || (json_is_object(copy) && !(array->copy = calloc(1, sizeof *array->copy))))
        return status_no_memory();
    text_copy(array->id, sizeof array->id, JSON_TEXT(record, "id"));
    text_copy(array->etag, sizeof array->etag, JSON_TEXT(record, "etag"));
    bool valid = read_info(json_object_get(record, "cells"), json_object_get(record, "nodata"), &array->info);
    array->split_axis = shape_first_axis(&array->info.shape) + (int)integer_in(record, "split_axis");
    valid &= !array->copy || read_copy(copy, array, array->copy);
    if (!valid || array->split_axis < 0 || array->split_axis > LAST_AXIS)
        return status_error(STATUS_DATA_LOSS,
                            "the catalog's record of array \"%s\" is damaged; restore it from a backup", array->id);
    array->state = ARRAY_WHOLE;
    array->durable = array->recorded = true;
    array->attributes = object_in(record, "attributes");
    array->recipe.text = object_in(record, "recipe");
    array->labels = object_in(record, "labels");
    array->ttl = json_number_value(json_object_get(record, "ttl"));
    array->order = integer_in(record, "order");
    array->producer = integer_in(record, "producer");
    array->create_time = integer_in(record, "create_time");
    table->last_order = max64(table->last_order, array->order);
    bool upgraded;
    struct status status = attributes_upgrade(array->attributes, &array->info, &upgraded);
    if (failed(status))
        return status_error(status.code, "cannot upgrade the record of array \"%.60s\": %.280s", array->id,
                            status.message);
    /* If the record cannot be written, the next start upgrades it again. */
    if (upgraded)
        array_record_write(table, array);
    status = array->copy ? status_ok() : recipe_pin(table, array);
    if (status.code == STATUS_DATA_LOSS)
        array->failure = status;
    else if (failed(status))
        return status;
    if (row->named)
        array_name(table, array);
    return status_ok();
}

struct status array_records_load(struct array_table *table)
{
    /* A recipe's inputs were recorded before it. */
    struct status status;
    for (struct array_row row = {0}; !failed(status = catalog_next_array(table->catalog, &row)) && row.record;) {
        status = load(table, &row);
        json_decref(row.record);
        if (failed(status))
            break;
    }
    return status;
}
