#include "formats/zarr/attributes.h"

#include <gnutls/gnutls.h>
#include <iconv.h>
#include <stdlib.h>

#include "core/array/grid.h"
#include "core/base/json.h"
#include "formats/cf/cf.h"
#include "formats/chunks/chunk_table.h"
#include "formats/zarr/chunks.h"
#include "formats/zarr/upgrade.h"

enum { BASE64_LETTERS = 12, MOST_COORDINATE_CHUNKS = 10000, MOST_TEXT_BYTES = 1 << 20 };

json_t *zarr_marker_attribute(enum dtype dtype, uint64_t bits)
{
    double value = cell_value(dtype, bits);
    gnutls_datum_t text = {0};
    if (!dtype_is_float(dtype))
        return json_from_cell(dtype, bits);
    gnutls_base64_encode2(&(gnutls_datum_t){(unsigned char *)&value, sizeof value}, &text);
    json_t *string = json_stringn((char *)text.data, text.size);
    gnutls_free(text.data);
    return string;
}

/* Rewrites the markers in the attributes as plain numbers. In version 2, xarray takes the fill value for a marker.
 * OME-Zarr may name its axes as xarray does, but its fill value of 0 is black, not missing. */
static void spell_markers(const struct zarr_node *node, const struct zarr_array *array, bool is_ome)
{
    const char *text = JSON_TEXT(node->attrs, "_FillValue");
    gnutls_datum_t bytes = {0};
    if (strlen(text) == BASE64_LETTERS && text[BASE64_LETTERS - 1] == '=' &&
        gnutls_base64_decode2(&(gnutls_datum_t){(unsigned char *)text, BASE64_LETTERS}, &bytes) == 0 &&
        bytes.size == sizeof(double))
        json_object_set_new(node->attrs, "_FillValue", json_from_double(*(double *)bytes.data));
    gnutls_free(bytes.data);
    if (array->version == 2 && array->has_fill && zarr_node_dims(node) && !(is_ome && array->fill.u64 == 0)) {
        json_t *given = json_object_get(node->attrs, "_FillValue");
        json_object_set_new(node->attrs, "_FillValue",
                            json_pack("[o O*]", json_from_cell(array->dtype, array->fill.u64), given));
    }
    json_object_del(node->attrs, "_ARRAY_DIMENSIONS");
}

static void name_axes(const struct zarr_node *group, const struct zarr_node *node, struct array_info *info)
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
    /* Names that halod cannot take are left out. The first versions of OME-Zarr always had the axes t, c, z, y and
     * x. */
    array_set_dims(info, image && !names ? "t,c,z,y,x" : joined);
}

/* Decodes UTF-32 that is padded with zeros. NULL if it is not valid. */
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

/* Decodes texts of `width` characters. If `width` is 0, a count comes first, and each text follows its own length. */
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

/* Adds too few values if the texts are not all in one valid chunk. */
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

struct neighbours {
    struct cf_reader base;
    const struct zarr_store *store;
    const struct zarr_node *group;
    struct zarr_node node;
    json_t *dims;
    struct zarr_array array;
    int64_t width; /* The width of its texts, or -1 for numbers. */
};

static struct status find_neighbour(struct cf_reader *reader, const char *name, struct coordinate *form, json_t **attrs)
{
    struct neighbours *own = (struct neighbours *)reader;
    const struct zarr_node *node = &own->node;
    struct zarr_array *array = &own->array;
    zarr_node_free(&own->node);
    json_decref(own->dims);
    struct status status = zarr_node_child(own->store, own->group, name, &own->node);
    own->dims = json_incref(zarr_node_dims(node));
    own->width = -1;
    form->is_text = !failed(status) && node->is_array && failed(zarr_array_parse(node->document, node->version, array));
    if (failed(status) || !node->is_array ||
        (form->is_text && failed(zarr_text_parse(node->document, node->version, array, &own->width))))
        return status;
    double chunks = 1;
    form->dtype = array->dtype;
    for (int axis = MAX_AXES - array->ndim; axis < MAX_AXES; axis++, form->ndim++) {
        form->dims[form->ndim] = json_string_value(json_array_get(own->dims, (size_t)form->ndim));
        chunks *= (double)ceil_div(form->extent[form->ndim] = array->shape.extent[axis], array->chunk[axis]);
    }
    spell_markers(node, array, false);
    *attrs = chunks <= MOST_COORDINATE_CHUNKS && !failed(chunk_size_check(array->chunk, array->dtype))
                 ? json_incref(node->attrs)
                 : NULL;
    return status;
}

static struct status read_cells(struct zarr_chunks *chunks, void *cells)
{
    const struct zarr_array *array = &chunks->array;
    struct coder coder = {0};
    struct grid grid = {.whole = shape_region(&array->shape)};
    memcpy(grid.step, array->chunk, sizeof grid.step);
    struct view all = view_dense(cells, &grid.whole, dtype_size(array->dtype));
    struct status status = status_ok();
    for (struct grid_walk walk = grid_walk_over(&grid, &grid.whole); !failed(status) && grid_walk_next(&walk);) {
        struct region region = walk.part;
        FOR_EACH_AXIS (axis)
            region.stop[axis] = region.start[axis] + grid.step[axis];
        struct view chunk = view_dense(coder_buffer(&coder, 2, (size_t)(region_cells(&region) * all.cell_size)),
                                       &region, all.cell_size);
        if (!failed(status = chunk.data ? zarr_chunks_read(chunks, &coder, &chunk) : status_no_memory()))
            view_copy(&all, &chunk, &walk.part);
    }
    coder_free(&coder);
    return status;
}

static struct status read_neighbour(struct cf_reader *reader, void *cells, json_t *texts)
{
    const struct neighbours *own = (struct neighbours *)reader;
    struct zarr_chunks *chunks = calloc(1, sizeof *chunks);
    if (!chunks)
        return status_no_memory();
    zarr_chunks_init(chunks, own->store, own->node.path, &own->array);
    struct status status = own->width < 0 ? read_cells(chunks, cells) : read_texts(chunks, own->width, texts);
    zarr_chunks_destroy(chunks);
    free(chunks);
    return status;
}

struct status zarr_describe(const struct zarr_store *store, const struct zarr_node *group, const struct zarr_node *node,
                            const struct zarr_array *array, bool describe, struct array_file *file)
{
    file->info = (struct array_info){.shape = array->shape};
    name_axes(group, node, &file->info);
    spell_markers(node, array, zarr_multiscale(group->attrs));
    struct status status = cf_take_packing(node->attrs, array->dtype, (struct cf_types){0}, &file->packing);
    packing_settle(&file->packing);
    file->info.dtype = file->packing.stored;
    file->is_packed = true;
    if (failed(status) || !describe)
        return status;
    json_t *all = file->attributes =
        json_pack("{ss* sO sO*}", "variable", group->version ? zarr_node_name(node).text : NULL, "attrs", node->attrs,
                  "global_attrs", group->attrs);
    struct neighbours neighbours = {{find_neighbour, read_neighbour}, .store = store, .group = group};
    if (!failed(status = cf_describe(group->version ? &neighbours.base : NULL, &file->info, all)))
        status = attributes_upgrade(all, &file->info, &(bool){false});
    zarr_node_free(&neighbours.node);
    json_decref(neighbours.dims);
    for (const char *const *key = NAMES("attrs", "global_attrs"); *key; key++)
        if (json_object_size(json_object_get(all, *key)) == 0)
            json_object_del(all, *key);
    return status;
}
