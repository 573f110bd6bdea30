#include "formats/zarr/writer.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "core/base/json.h"
#include "formats/cf/cf.h"
#include "formats/zarr/attributes.h"
#include "os/error.h"

/* The metadata of a store as it is written. */
struct store_writer {
    int version;
    const char *root;
    json_t *consolidated; /* By key in version 2, and by node in version 3. */
    json_t *taken;        /* The names of the arrays, as keys. */
    struct status status;
};

/* Takes over `document`. */
static void put_document(struct store_writer *writer, const char *node, const char *name, json_t *document)
{
    char key[ZARR_KEY_SIZE], *text = json_text_format(document);
    snprintf(key, sizeof key, "%s%s%s", node, *node ? "/" : "", name);
    if (!failed(writer->status))
        writer->status = text ? zarr_put_value(writer->root, key, text, strlen(text)) : status_no_memory();
    free(text);
    if (json_object_set_new(writer->consolidated, writer->version == 2 ? key : node, document) != 0)
        writer->status = status_no_memory();
}

static json_t *extents_of(const struct zarr_array *array, const int64_t extents[MAX_AXES])
{
    json_t *list = json_array();
    for (int axis = MAX_AXES - array->ndim; axis < MAX_AXES; axis++)
        json_array_append_new(list, json_integer(extents[axis]));
    return list;
}

static json_t *compressor_of(const struct zarr_array *array, int compression)
{
    json_t *settings = compression == COMPRESSION_BLOSC
                           ? json_pack("{ss si si si}", "cname", "lz4", "clevel", 5, "shuffle", 1, "blocksize", 0)
                       : compression == COMPRESSION_ZSTD && array->version == 3
                           ? json_pack("{si sb}", "level", 1, "checksum", false)
                           : json_pack("{si}", "level", 1);
    const char *name = compression == COMPRESSION_BLOSC ? "blosc" : compression == COMPRESSION_ZSTD ? "zstd" : "gzip";
    if (array->version == 2) {
        json_object_set_new(settings, "id", json_string(name));
        return settings;
    }
    if (compression == COMPRESSION_BLOSC) {
        json_object_set_new(settings, "shuffle", json_string("shuffle"));
        json_object_set_new(settings, "typesize", json_integer(dtype_size(array->dtype)));
    }
    return json_pack("{ss so}", "name", name, "configuration", settings);
}

/* One array's metadata. */
struct array_entry {
    const char *name;
    struct zarr_array array;
    bool is_text;
    int compression;
    json_t *dims, *attrs; /* The entry owns both. `dims` may be NULL. */
};

static json_t *fill_of(const struct array_entry *entry)
{
    const struct zarr_array *array = &entry->array;
    if (array->version == 2 && !array->has_fill)
        return json_null();
    if (entry->is_text || array->dtype == DTYPE_BOOL)
        return entry->is_text ? json_string("") : json_false();
    return json_from_cell(array->dtype, array->fill.u64);
}

static json_t *document_2(const struct array_entry *entry)
{
    const struct zarr_array *array = &entry->array;
    int64_t size = dtype_size(array->dtype);
    const char type[] = {size == 1 ? '|' : '<', dtype_kind(array->dtype), (char)('0' + size), '\0'};
    return json_pack("{si so so ss so ss so so ss}", "zarr_format", 2, "shape", extents_of(array, array->shape.extent),
                     "chunks", extents_of(array, array->chunk), "dtype", entry->is_text ? "|O" : type, "fill_value",
                     fill_of(entry), "order", "C", "compressor",
                     entry->compression == UNCOMPRESSED ? json_null() : compressor_of(array, entry->compression),
                     "filters", entry->is_text ? json_pack("[{ss}]", "id", "vlen-utf8") : json_null(),
                     "dimension_separator", array->separator == '/' ? "/" : ".");
}

static json_t *document_3(const struct array_entry *entry)
{
    const struct zarr_array *array = &entry->array;
    json_t *codecs = entry->is_text ? json_pack("[{ss s{}}]", "name", "vlen-utf8", "configuration")
                                    : json_pack("[{ss s{ss}}]", "name", "bytes", "configuration", "endian", "little");
    if (entry->compression != UNCOMPRESSED && json_array_append_new(codecs, compressor_of(array, entry->compression))) {
        json_decref(codecs);
        return NULL;
    }
    if (array->sharded)
        codecs = json_pack("[{ss s{so so s[{ss s{ss}} {ss}] ss}}]", "name", "sharding_indexed", "configuration",
                           "chunk_shape", extents_of(array, array->chunk), "codecs", codecs, "index_codecs", "name",
                           "bytes", "configuration", "endian", "little", "name", "crc32c", "index_location", "end");
    return json_pack("{si ss so ss s{ss s{so}} s{ss s{ss}} so so sO sO*}", "zarr_format", 3, "node_type", "array",
                     "shape", extents_of(array, array->shape.extent), "data_type",
                     entry->is_text ? "string" : dtype_names[array->dtype], "chunk_grid", "name", "regular",
                     "configuration", "chunk_shape", extents_of(array, array->shard), "chunk_key_encoding", "name",
                     "default", "configuration", "separator", "/", "fill_value", fill_of(entry), "codecs", codecs,
                     "attributes", entry->attrs, "dimension_names", entry->dims);
}

static void put_array(struct store_writer *writer, struct array_entry *entry)
{
    if (writer->version == 3) {
        put_document(writer, entry->name, "zarr.json", document_3(entry));
    } else {
        if (entry->dims)
            json_object_set(entry->attrs, "_ARRAY_DIMENSIONS", entry->dims);
        put_document(writer, entry->name, ".zarray", document_2(entry));
        put_document(writer, entry->name, ".zattrs", json_incref(entry->attrs));
    }
    json_decref(entry->dims);
    json_decref(entry->attrs);
}

/* Text is stored as its count, and then the length and the bytes of each. */
static char *pack_texts(const json_t *values, size_t *size)
{
    char *bytes = NULL;
    FILE *out = open_memstream(&bytes, size);
    if (!out)
        return NULL;
    fwrite(&(uint32_t){(uint32_t)json_array_size(values)}, sizeof(uint32_t), 1, out);
    for (size_t i = 0; i < json_array_size(values); i++) {
        const char *text = JSON_TEXT(json_array_get(values, i), NULL);
        fwrite(&(uint32_t){(uint32_t)strlen(text)}, sizeof(uint32_t), 1, out);
        fputs(text, out);
    }
    return text_stream_finish(out, &bytes);
}

static void put_coordinate(struct store_writer *writer, const char *name, const json_t *json,
                           const struct coordinate *coordinate)
{
    struct file_plan plan = {
        .info = {.shape = shape_make(coordinate->ndim, coordinate->extent), .dtype = coordinate->dtype}};
    FOR_EACH_AXIS (axis)
        plan.chunk[axis] = max64(plan.info.shape.extent[axis], 1);
    struct array_entry entry = {name,
                                zarr_layout(writer->version, &plan),
                                coordinate->is_text,
                                UNCOMPRESSED,
                                json_deep_copy(json_object_get(json, "dims")),
                                coordinate->attrs ? json_deep_copy(coordinate->attrs) : json_object()};
    size_t size = (size_t)(coordinate->count * dtype_size(coordinate->dtype));
    char key[ZARR_KEY_SIZE],
        *bytes = coordinate->is_text ? pack_texts(coordinate->values, &size) : coordinate_cells(coordinate);
    snprintf(key, sizeof key, "%s/", name);
    zarr_append_key(&entry.array, (int64_t[MAX_AXES]){0}, key, sizeof key);
    put_array(writer, &entry);
    if (!failed(writer->status) && coordinate->count > 0)
        writer->status = bytes ? zarr_put_value(writer->root, key, bytes, size) : status_no_memory();
    free(bytes);
}

/* Takes over `attrs`. */
static void put_group(struct store_writer *writer, json_t *attrs)
{
    if (writer->version == 2) {
        put_document(writer, "", ".zgroup", json_pack("{si}", "zarr_format", 2));
        put_document(writer, "", ".zattrs", attrs);
    }
    json_t *all = json_copy(writer->consolidated);
    if (writer->version == 2)
        put_document(writer, "", ".zmetadata", json_pack("{si so}", "zarr_consolidated_format", 1, "metadata", all));
    else
        put_document(writer, "", "zarr.json",
                     json_pack("{si ss so s{ss sb so}}", "zarr_format", 3, "node_type", "group", "attributes", attrs,
                               "consolidated_metadata", "kind", "inline", "must_understand", false, "metadata", all));
}

/* xarray opens no array without names for its axes, so in a group they are made up if need be. */
static json_t *dims_of(const struct file_plan *plan)
{
    const struct array_info *info = &plan->info;
    json_t *dims = array_has_dims(info) || plan->variable ? json_array() : NULL;
    /* OME-Zarr's viewers expect lower-case names. */
    bool lowers =
        plan->as_ome && !json_object_get(plan->attributes, "ome") && !json_object_get(plan->attributes, "geotiff");
    for (int first = shape_first_axis(&info->shape), axis = first; dims && axis < MAX_AXES; axis++) {
        const char *name = info->dims[axis];
        json_array_append_new(dims, !*name               ? json_sprintf("dim_%d", axis - first)
                                    : lowers && !name[1] ? json_sprintf("%c", tolower(*name))
                                                         : json_string(name));
    }
    return dims;
}

static void add_marker(const struct nodata *nodata, bool is_ome, struct array_entry *entry)
{
    struct zarr_array *array = &entry->array;
    if (!nodata->marker.set && !(nodata->set && dtype_is_float(array->dtype)))
        return;
    uint64_t bits = nodata->marker.set ? nodata->marker.cell.u64 : cell_bits(array->dtype, NAN);
    /* JSON as jansson writes it has no integer above 2^63 - 1, and only the attribute may be a string. */
    array->has_fill = array->dtype != DTYPE_UINT64 || bits <= INT64_MAX;
    array->fill.u64 = array->has_fill ? bits : 0;
    if (array->version == 3)
        json_object_set_new(entry->attrs, "_FillValue", zarr_marker_attribute(array->dtype, bits));
    else if (!entry->dims || !array->has_fill || is_ome)
        json_object_set_new(entry->attrs, "_FillValue", json_from_cell(array->dtype, bits));
}

static void put_levels(struct store_writer *writer, const struct file_plan *plan, json_t *attrs)
{
    for (struct file_plan own = *plan; own.level < max64(plan->pyramid.levels, 1); own.level++) {
        struct long_text name = zarr_level_name(&own);
        struct array_entry entry = {.name = name.text,
                                    .array = zarr_layout(writer->version, &own),
                                    .compression = zarr_compression(plan),
                                    .dims = dims_of(plan),
                                    .attrs = json_copy(attrs)};
        /* These attributes apply only to the first level's cells. */
        if (own.level > 0)
            json_remove(entry.attrs, NAMES("coordinates", "grid_mapping", CF_OWN_ATTRIBUTE));
        add_marker(&plan->info.nodata, plan->as_ome, &entry);
        put_array(writer, &entry);
    }
}

/* Writes a variable's metadata and coordinates. Returns the group's attributes, which the caller releases. */
static json_t *put_variable(struct store_writer *writer, const struct file_plan *plan)
{
    /* OME's own metadata describes channels and the size of cells, so the CF attributes leave those out. */
    struct file_plan rest = *plan;
    json_t *attributes = plan->as_ome ? json_deep_copy(plan->attributes) : NULL, *json;
    json_object_del(attributes, "tiff");
    json_remove(json_object_get(attributes, "coordinates"), NAMES("band_name", "band_display"));
    rest.attributes = attributes ? attributes : plan->attributes;
    json_t *dataset = cf_dataset(&rest, plan->variable, true), *global = json_object_get(dataset, "global_attrs");
    const char *name;
    json_object_foreach (json_object_get(dataset, "coordinates"), name, json) {
        struct coordinate coordinate;
        if (!zarr_is_node_name(name) || json_object_get(writer->taken, name) ||
            !coordinate_parse(json, &plan->info, &coordinate))
            continue;
        json_object_set_new(writer->taken, name, json_true());
        put_coordinate(writer, name, json, &coordinate);
    }
    if (plan->as_ome) {
        json_t *dims = dims_of(plan);
        zarr_ome_put(global, writer->version, plan, dims);
        json_decref(dims);
    }
    put_levels(writer, plan, json_object_get(dataset, "attrs"));
    json_incref(global);
    json_decref(dataset);
    json_decref(attributes);
    return global;
}

struct status zarr_create(int version, const char *path, const struct file_plan *plan)
{
    if (mkdir(path, 0777) != 0)
        return status_from_errno(errno, "cannot create \"%s\"", path);
    struct store_writer writer = {version, path, json_object(), json_object(), status_ok()};
    json_object_set_new(writer.taken, zarr_level_name(plan).text, json_true());
    for (const struct file_plan *variable = plan->next; variable; variable = variable->next)
        json_object_set_new(writer.taken, zarr_level_name(variable).text, json_true());
    json_t *global = put_variable(&writer, plan);
    for (const struct file_plan *variable = plan->next; variable; variable = variable->next)
        json_decref(put_variable(&writer, variable));
    if (plan->variable)
        put_group(&writer, json_incref(global));
    json_decref(global);
    json_decref(writer.consolidated);
    json_decref(writer.taken);
    return writer.status;
}
