#include "formats/zarr/attributes.h"

#include <iconv.h>
#include <stdlib.h>

#include "core/grid.h"
#include "core/json_text.h"
#include "formats/zarr/chunks.h"

enum {
    BASE64_DIGITS = 11,
    MOST_COORDINATES = 64,
    MOST_COORDINATE_CHUNKS = 10000,
    MOST_COORDINATE_VALUES = 500000,
    MOST_TEXT_BYTES = 1 << 20
};

const char zarr_foreign_attribute[] = "halod";
const char *const zarr_foreign_keys[] = {"geotiff", "tiff", "fits", "png", NULL};

static const char base64_alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

json_t *zarr_marker_attribute(enum dtype dtype, uint64_t bits)
{
    if (!dtype_is_float(dtype))
        return json_from_cell(dtype, bits);
    uint64_t stream = __builtin_bswap64(double_bits(cell_value(dtype, bits)));
    char text[BASE64_DIGITS + 2] = {[BASE64_DIGITS] = '='};
    for (int i = 0; i < BASE64_DIGITS; i++, stream <<= 6)
        text[i] = base64_alphabet[stream >> 58];
    return json_string(text);
}

static bool parse_marker(const json_t *value, enum dtype dtype, union cell *cell)
{
    const char *text = json_string_value(value);
    if (!text || strspn(text, base64_alphabet) != BASE64_DIGITS || strcmp(text + BASE64_DIGITS, "=") != 0)
        return zarr_cell_parse(json_array_size(value) == 1 ? json_array_get(value, 0) : value, dtype, cell);
    uint64_t stream = 0;
    for (int i = 0; i < BASE64_DIGITS; i++) {
        uint64_t digit = (uint64_t)(strchr(base64_alphabet, text[i]) - base64_alphabet);
        stream = i + 1 < BASE64_DIGITS ? stream << 6 | digit : stream << 4 | digit >> 2;
    }
    double number = double_from_bits(__builtin_bswap64(stream));
    if (!dtype_holds(dtype, number))
        return false;
    cell->u64 = cell_bits(dtype, number);
    return true;
}

static struct nodata find_nodata(const struct zarr_node *node, const struct zarr_array *array, bool is_ome)
{
    /* OME-Zarr may name its axes as xarray does, but its zeros are black, and no holes. */
    bool fill_marks =
        array->version == 2 && array->has_fill && zarr_node_dims(node) && !(is_ome && array->fill.u64 == 0);
    struct nodata nodata = {.origin_dtype = array->dtype};
    for (int source = 0; source < 3 && !nodata.marker.set && array->dtype != DTYPE_BOOL; source++) {
        union cell cell = array->fill;
        bool found = source == 0
                         ? fill_marks
                         : parse_marker(json_object_get(node->attrs, source == 1 ? "_FillValue" : "missing_value"),
                                        array->dtype, &cell);
        nodata.set |= found;
        if (found && !isnan(cell_value(array->dtype, cell.u64)))
            nodata.origin = nodata.marker = (struct marker){true, cell};
    }
    return nodata.set ? nodata : (struct nodata){0};
}

void zarr_describe_cells(const struct zarr_node *group, const struct zarr_node *node, const struct zarr_array *array,
                         struct array_info *info)
{
    const json_t *image = zarr_multiscale(group->attrs), *names = zarr_node_dims(node);
    names = names ? names : json_object_get(image, "axes");
    char joined[MAX_AXES * (DIM_NAME_SIZE + 8)] = "";
    for (size_t i = 0; i < json_array_size(names); i++) {
        const json_t *name = json_array_get(names, i);
        const char *text = json_string_value(json_is_object(name) ? json_object_get(name, "name") : name);
        text_append(joined, sizeof joined, "%s", i ? "," : "");
        if (text && *text)
            text_append(joined, sizeof joined, "%.*s", DIM_NAME_SIZE - 1, text);
        else
            text_append(joined, sizeof joined, "dim_%zu", i);
    }
    /* Names that halod cannot take are left out. The first versions of OME-Zarr always had these five. */
    array_set_dims(info, image && !names ? "t,c,z,y,x" : joined);
    info->nodata = find_nodata(node, array, image);
}

static json_t *plain_attrs(const struct zarr_node *node)
{
    for (const char *const *name =
             NAMES("_ARRAY_DIMENSIONS", "_FillValue", "missing_value", "coordinates", "bounds", zarr_foreign_attribute);
         *name; name++)
        json_object_del(node->attrs, *name);
    return node->attrs;
}

static struct status read_values(struct zarr_chunks *chunks, json_t *values)
{
    const struct zarr_array *array = &chunks->array;
    struct coder coder = {0};
    struct region region = shape_region(&array->shape);
    int64_t extent = array->shape.extent[LAST_AXIS], step = array->chunk[LAST_AXIS], size = dtype_size(array->dtype);
    struct status status = status_ok();
    for (int64_t start = 0; start < extent && !failed(status); start += step) {
        region = region_with(&region, LAST_AXIS, start, start + step);
        struct view chunk = view_dense(coder_buffer(&coder, 2, (size_t)(step * size)), &region, size);
        status = chunk.data ? zarr_chunks_read(chunks, &coder, &chunk) : status_no_memory();
        for (int64_t i = 0; chunk.data && i < min64(step, extent - start) && !failed(status); i++) {
            uint64_t bits = cell_bits_at(chunk.data + i * chunk.stride[LAST_AXIS], size, 0);
            if (json_array_append_new(values, json_from_cell(array->dtype, bits)) != 0)
                status = status_no_memory();
        }
    }
    coder_free(&coder);
    return status;
}

/* UTF-32, with zeros after it. NULL if it is not valid. */
static json_t *from_code_points(const char *bytes, size_t size)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-32LE");
    if ((intptr_t)converter == -1)
        return NULL;
    char *text = calloc(1, size + 1), *in = (char *)bytes, *out = text;
    size_t room = size;
    json_t *string = text && iconv(converter, &in, &size, &out, &room) != (size_t)-1 ? json_string(text) : NULL;
    iconv_close(converter);
    free(text);
    return string;
}

/* Items of their own length follow a count, and each follows its length. */
static void take_texts(const char *bytes, size_t size, int64_t width, int64_t count, json_t *values)
{
    uint32_t length = (uint32_t)min64(width, MOST_TEXT_BYTES) * 4;
    size_t prefix = width ? 0 : sizeof length;
    for (size_t at = prefix; at + prefix <= size && count-- > 0; at += length) {
        memcpy(&length, bytes + at, prefix);
        at += prefix;
        if (length > size - at || (!width && memchr(bytes + at, 0, length)))
            return;
        json_array_append_new(values, width ? from_code_points(bytes + at, length) : json_stringn(bytes + at, length));
    }
}

/* Gives too few values if the text is not all in one sound chunk. */
static struct status read_texts(struct zarr_chunks *chunks, int64_t width, json_t *values)
{
    struct coder coder = {0};
    size_t size = MOST_TEXT_BYTES;
    char *bytes = coder_buffer(&coder, 2, size);
    struct status status = bytes ? zarr_chunks_read_bytes(chunks, &coder, bytes, &size) : status_no_memory();
    if (bytes && !failed(status))
        take_texts(bytes, size, width, chunks->array.shape.extent[LAST_AXIS], values);
    coder_free(&coder);
    return status.code == STATUS_NOT_FOUND || status.code == STATUS_INVALID_ARGUMENT ? status_ok() : status;
}

/* Whether it is one value, or one for each index along an axis of the array. */
static bool is_coordinate_of(const struct array_info *info, const struct zarr_array *array, const char *dim)
{
    for (int axis = shape_first_axis(&info->shape); dim && array->ndim == 1 && axis < MAX_AXES; axis++)
        if (strcmp(info->dims[axis], dim) == 0)
            return info->shape.extent[axis] == array->shape.extent[LAST_AXIS];
    return array->ndim == 0;
}

/* Leaves out one that halod cannot hold: of another type, of two axes, or very long. */
static struct status add_coordinate(const struct zarr_store *store, const struct zarr_node *node,
                                    const struct array_info *info, int64_t *room, json_t *coordinates)
{
    struct zarr_array array;
    int64_t width = 0;
    const char *dim = json_string_value(json_array_get(zarr_node_dims(node), 0));
    if (!node->is_array)
        return status_ok();
    bool is_text = failed(zarr_array_parse(node->document, node->version, &array));
    if ((is_text && failed(zarr_text_parse(node->document, node->version, &array, &width))) ||
        !is_coordinate_of(info, &array, dim))
        return status_ok();
    int64_t count = array.shape.extent[LAST_AXIS];
    if (count > *room || count / array.chunk[LAST_AXIS] > MOST_COORDINATE_CHUNKS)
        return status_ok();
    *room -= count;
    struct zarr_chunks *chunks = calloc(1, sizeof *chunks);
    if (!chunks)
        return status_no_memory();
    zarr_chunks_init(chunks, store, node->path, &array);
    json_t *values = json_array(), *dims = array.ndim ? json_pack("[s]", dim) : json_array();
    struct status status = is_text ? read_texts(chunks, width, values) : read_values(chunks, values);
    zarr_chunks_destroy(chunks);
    free(chunks);
    if (!failed(status) && (int64_t)json_array_size(values) == count &&
        json_object_set_new(coordinates, zarr_node_name(node).text,
                            json_pack("{sO ss sO sO}", "dims", dims, "dtype",
                                      is_text ? "str" : dtype_names[array.dtype], "values", values, "attrs",
                                      plain_attrs(node))) != 0)
        status = status_no_memory();
    json_decref(values);
    json_decref(dims);
    return status;
}

static struct status read_coordinates(const struct zarr_store *store, const struct zarr_node *group,
                                      const struct zarr_node *node, const struct array_info *info, json_t *coordinates)
{
    json_t *names = json_object(), *unused;
    for (int axis = shape_first_axis(&info->shape); array_has_dims(info) && axis < MAX_AXES; axis++)
        json_object_set_new(names, info->dims[axis], json_true());
    zarr_add_helpers(node->attrs, names);
    json_object_del(names, zarr_node_name(node).text);
    struct status status = names && coordinates ? status_ok() : status_no_memory();
    int64_t room = MOST_COORDINATE_VALUES, tried = 0;
    const char *name;
    json_object_foreach (names, name, unused) {
        if (failed(status) || tried++ == MOST_COORDINATES)
            break;
        struct zarr_node sibling;
        status = zarr_node_child(store, group, name, &sibling);
        if (!failed(status))
            status = add_coordinate(store, &sibling, info, &room, coordinates);
        zarr_node_free(&sibling);
    }
    json_decref(names);
    return status;
}

/* An export has one level, so the others leave the description. */
static void keep_one_level(json_t *image, const char *name)
{
    json_t *levels = json_object_get(image, "datasets");
    for (size_t i = json_array_size(levels); i-- > 0;) {
        const char *path = json_string_value(json_object_get(json_array_get(levels, i), "path"));
        if (!path || strcmp(path, name) != 0)
            json_array_remove(levels, i);
    }
}

static bool keep_unless_empty(json_t *attributes, const char *key, json_t *object)
{
    return json_object_size(object) == 0 || json_object_set(attributes, key, object) == 0;
}

struct status zarr_attributes(const struct zarr_store *store, const struct zarr_node *group,
                              const struct zarr_node *node, const struct array_info *info, json_t **attributes)
{
    json_t *all = *attributes = json_object(), *coordinates = json_object();
    struct status status = group->version ? read_coordinates(store, group, node, info, coordinates) : status_ok();
    bool kept = all && keep_unless_empty(all, "coordinates", coordinates);
    json_decref(coordinates);
    for (const char *const *key = zarr_foreign_keys; *key; key++)
        kept &=
            keep_unless_empty(all, *key, json_object_get(json_object_get(node->attrs, zarr_foreign_attribute), *key));
    if (group->version) {
        kept &= json_object_set_new(all, "variable", json_string(zarr_node_name(node).text)) == 0;
        keep_one_level(zarr_multiscale(group->attrs), zarr_node_name(node).text);
        json_object_del(group->attrs, "coordinates");
        kept &= keep_unless_empty(all, "global_attrs", group->attrs);
    }
    kept &= keep_unless_empty(all, "attrs", plain_attrs(node));
    return failed(status) || kept ? status : status_no_memory();
}
