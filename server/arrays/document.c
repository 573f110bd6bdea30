/* Describes an array as the API shows it. */
#include "core/base/json.h"
#include "core/base/label_set.h"
#include "core/meaning/axes.h"
#include "os/clock.h"
#include "server/arrays/arrays.h"

static const char *residence_of(const struct array *array, int rank)
{
    const char *residence = array->placement ? placement_residence(array->placement, rank)
                            : array->copy    ? "disk"
                                             : "lost";
    bool recomputable = array->recipe.pinned && array->failure.code != STATUS_DATA_LOSS;
    return recomputable && strcmp(residence, "lost") == 0 ? "recipe" : residence;
}

/* An array without a placement is shown with the shards that the present membership would give it. */
static json_t *describe_shards(const struct array_table *table, const struct array *array)
{
    const struct membership *membership =
        array->placement ? array->placement->membership : table->placements.cluster->membership;
    struct layout layout = {array->info.shape, array->info.dtype, array->split_axis, membership->size};
    json_t *shards = json_array();
    for (int rank = 0; rank < membership->size; rank++) {
        struct region slab = layout_slab(&layout, rank);
        if (!region_empty(&slab))
            json_array_append_new(shards, json_pack("{ss sI sI ss}", "worker", membership->members[rank]->id, "start",
                                                    (json_int_t)slab.start[layout.split_axis], "stop",
                                                    (json_int_t)slab.stop[layout.split_axis], "residence",
                                                    residence_of(array, rank)));
    }
    return shards;
}

static json_t *describe_default_axes(const struct array *array)
{
    json_t *numbers = json_array();
    unsigned axes = axes_to_filter(array->attributes, &array->info);
    for (int first = shape_first_axis(&array->info.shape), axis = first; axis < MAX_AXES; axis++) {
        if (axes >> axis & 1 && json_array_append_new(numbers, json_integer(axis - first)) != 0) {
            json_decref(numbers);
            return NULL;
        }
    }
    return numbers;
}

json_t *array_describe(const struct array_table *table, const struct array *array)
{
    const struct array_info *info = &array->info;
    json_t *document = array_info_describe(info);
    json_t *rest =
        json_pack("{so sI si sb ss so so so so so ss so}", "default_axes", describe_default_axes(array), "bytes",
                  (json_int_t)array_bytes(array), "split_axis", array->split_axis - shape_first_axis(&info->shape),
                  "durable", array->durable, "etag", array->etag, "nodata", nodata_describe(&info->nodata, info->dtype),
                  "attributes", attributes_shown(array->attributes), "labels", label_set_describe(array->labels), "ttl",
                  array->ttl > 0 ? json_real(array->ttl) : json_null(), "expire_time",
                  array->ttl > 0 ? json_string(format_timestamp(array->expire_time).text) : json_null(), "create_time",
                  format_timestamp(array->create_time).text, "shards", describe_shards(table, array));
    json_t *whole = json_pack("{ss}", "id", array->id);
    bool merged = json_object_update_new(whole, document) == 0;
    if (json_object_update_new(whole, rest) == 0 && merged)
        return whole;
    json_decref(whole);
    return NULL;
}

json_t *array_info_describe(const struct array_info *info)
{
    json_t *shape = json_array(), *dims = array_has_dims(info) ? json_array() : json_null();
    bool whole = true;
    for (int axis = shape_first_axis(&info->shape); axis < MAX_AXES; axis++) {
        whole &= json_array_append_new(shape, json_integer(info->shape.extent[axis])) == 0;
        whole &= !array_has_dims(info) || json_array_append_new(dims, json_from_text(info->dims[axis])) == 0;
    }
    return json_pack("{so ss so}", "shape", shape, "dtype", whole ? dtype_names[info->dtype] : NULL, "dims", dims);
}
