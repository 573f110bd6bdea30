#include "formats/zarr/metadata.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/base/list.h"
#include "formats/chunks/chunk_table.h"

enum { MOST_CHUNKS_IN_SHARD = 1 << 20 };

static struct short_text shown(const json_t *value)
{
    struct short_text text = {"absent"};
    char *dumped = value ? json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII) : NULL;
    if (dumped)
        snprintf(text.text, sizeof text.text, "%.120s%s", dumped, strlen(dumped) > 120 ? "..." : "");
    free(dumped);
    return text;
}

static struct status refuse(const char *field, const json_t *value, const char *advice)
{
    return status_error(STATUS_INVALID_ARGUMENT, "the Zarr array's %s is %s; %s", field, shown(value).text, advice);
}

static const char *text_of(const json_t *value, const char *fallback)
{
    return !value || json_is_null(value) ? fallback : json_is_string(value) ? json_string_value(value) : "?";
}

/* An extension is its name, or an object with its name and its configuration. */
static const char *name_of(const json_t *extension)
{
    return text_of(json_is_object(extension) ? json_object_get(extension, "name") : extension, "?");
}

static const json_t *setting(const json_t *extension, const char *name)
{
    return json_object_get(json_object_get(extension, "configuration"), name);
}

static bool read_extents(const json_t *list, int ndim, int64_t least, int64_t extents[MAX_AXES])
{
    bool good = json_is_array(list) && json_array_size(list) == (size_t)ndim;
    FOR_EACH_AXIS (axis) {
        const json_t *item = axis < MAX_AXES - ndim ? NULL : json_array_get(list, (size_t)(axis - (MAX_AXES - ndim)));
        extents[axis] = item ? json_integer_value(item) : 1;
        good &= (!item || json_is_integer(item)) && extents[axis] >= least && extents[axis] <= MAX_ARRAY_BYTES;
    }
    return good;
}

static struct status read_grid(const json_t *shape, const json_t *chunks, struct zarr_array *array)
{
    if (json_array_size(shape) > MAX_AXES)
        return refuse("shape", shape, "halod takes up to 5 axes");
    array->ndim = (int)json_array_size(shape);
    array->shape.ndim = max64(array->ndim, 1);
    if (!read_extents(shape, array->ndim, 0, array->shape.extent))
        return refuse("shape", shape, "it must be a list of extents");
    bool empty = false;
    FOR_EACH_AXIS (axis)
        empty |= array->shape.extent[axis] == 0;
    if (!read_extents(chunks, array->ndim, !empty, array->shard))
        return refuse("chunk shape", chunks, "it must have an extent of at least 1 for each axis");
    FOR_EACH_AXIS (axis) {
        array->chunk[axis] = array->shard[axis] = max64(array->shard[axis], 1);
        array->codecs.order[axis] = array->index_codecs.order[axis] = array->shard_order[axis] = axis;
    }
    return array_size_check(&array->shape, array->dtype);
}

/* Parses a number, or a string that spells one, as a cell. False if the type cannot hold it. */
static bool zarr_cell_parse(const json_t *value, enum dtype dtype, union cell *cell)
{
    struct short_text text = {""};
    if (json_is_integer(value) || json_is_boolean(value))
        snprintf(text.text, sizeof text.text, "%lld", json_is_true(value) ? 1 : json_integer_value(value));
    else if (json_is_real(value))
        text = format_number(json_real_value(value), false);
    else
        text_copy(text.text, sizeof text.text, text_of(value, ""));
    if (dtype_is_float(dtype) && strncmp(text.text, "0x", 2) == 0) {
        size_t digits = strspn(text.text + 2, "0123456789abcdefABCDEF");
        cell->u64 = strtoull(text.text, NULL, 16);
        return !text.text[2 + digits] && digits == 2 * (size_t)dtype_size(dtype);
    }
    double number;
    if (dtype_is_float(dtype) && parse_number(text.text, &number)) {
        cell->u64 = cell_bits(dtype, number);
        return true;
    }
    struct nodata parsed;
    bool good = !failed(nodata_parse(text.text, dtype == DTYPE_BOOL ? DTYPE_UINT8 : dtype, &parsed));
    *cell = parsed.marker.cell;
    return good && (dtype != DTYPE_BOOL || cell->u64 <= 1);
}

static struct status read_fill(const json_t *value, struct zarr_array *array)
{
    array->has_fill = value && !json_is_null(value);
    if (!array->has_fill || zarr_cell_parse(value, array->dtype, &array->fill))
        return status_ok();
    return refuse("fill_value", value, "its type cannot hold that");
}

static struct status read_separator(const json_t *value, const char *fallback, struct zarr_array *array)
{
    const char *separator = text_of(value, fallback);
    array->separator = separator[0];
    return find_name(NAMES(".", "/"), separator) >= 0 ? status_ok() : refuse("separator", value, "it must be . or /");
}

static struct status add_byte_codec(const char *name, const json_t *settings, const json_t *codec,
                                    struct zarr_codecs *codecs)
{
    static const char *const names[] = {[COMPRESSION_ZLIB] = "zlib",
                                        [COMPRESSION_GZIP] = "gzip",
                                        [COMPRESSION_ZSTD] = "zstd",
                                        [COMPRESSION_BLOSC] = "blosc",
                                        NULL};
    name += strncmp(name, "numcodecs.", 10) == 0 ? 10 : 0;
    int compression = find_name(names, name);
    const json_t *element_size = json_object_get(settings, "elementsize");
    struct byte_codec step = {CODEC_COMPRESSION, compression, element_size ? json_integer_value(element_size) : 4};
    if (strcmp(name, "shuffle") == 0 && step.element_size >= 0)
        step.kind = CODEC_SHUFFLE;
    else if (strcmp(name, "crc32c") == 0 && strcmp(text_of(json_object_get(settings, "location"), "end"), "end") == 0 &&
             !json_object_get(codec, "id"))
        step.kind = CODEC_CRC32C;
    else if (compression < 0)
        return refuse("codec", codec, "halod reads zstd, blosc, gzip, zlib, shuffle and crc32c, so save it with those");
    if (codecs->count == MAX_BYTE_CODECS)
        return refuse("codec", codec, "halod reads at most 4 in a row");
    codecs->steps[codecs->count++] = step;
    return step.kind == CODEC_COMPRESSION ? compression_check(step.compression) : status_ok();
}

static const char type_advice[] = "halod takes bool, integers and floats of up to 64 bits";

static struct status read_numpy_type(const json_t *value, struct zarr_array *array)
{
    const char *text = text_of(value, "?");
    for (array->dtype = 0; array->dtype < DTYPE_COUNT && text[0]; array->dtype++) {
        int64_t size = dtype_size(array->dtype);
        const char code[] = {dtype_kind(array->dtype), (char)('0' + size), '\0'};
        array->codecs.big_endian = text[0] == '>';
        if (strchr(size == 1 ? "<>|" : "<>", text[0]) && strcmp(text + 1, code) == 0)
            return status_ok();
    }
    return refuse("dtype", value, type_advice);
}

static struct status parse_version_2(const json_t *document, struct zarr_array *array)
{
    array->key_prefix = "";
    struct status status = read_numpy_type(json_object_get(document, "dtype"), array);
    if (!failed(status))
        status = read_grid(json_object_get(document, "shape"), json_object_get(document, "chunks"), array);
    if (!failed(status))
        status = read_separator(json_object_get(document, "dimension_separator"), ".", array);
    if (failed(status))
        return status;
    const json_t *order = json_object_get(document, "order"), *filters = json_object_get(document, "filters");
    int fortran = find_name(NAMES("C", "F"), text_of(order, "?"));
    if (fortran < 0)
        return refuse("order", order, "it must be C or F");
    for (int i = 0; fortran && i < array->ndim; i++)
        array->codecs.order[MAX_AXES - array->ndim + i] = LAST_AXIS - i;
    if (filters && !json_is_array(filters) && !json_is_null(filters))
        return refuse("filters", filters, "it must be a list");
    size_t count = json_array_size(filters);
    for (size_t i = 0; i <= count && !failed(status); i++) {
        const json_t *codec = i < count ? json_array_get(filters, i) : json_object_get(document, "compressor");
        if (!json_is_null(codec))
            status = add_byte_codec(text_of(json_object_get(codec, "id"), "?"), codec, codec, &array->codecs);
    }
    return status;
}

static struct status add_transpose(const json_t *codec, int ndim, int order[MAX_AXES])
{
    int64_t given[MAX_AXES];
    int before[MAX_AXES], first = MAX_AXES - ndim;
    unsigned seen = 0;
    memcpy(before, order, sizeof before);
    bool good = read_extents(setting(codec, "order"), ndim, 0, given);
    for (int axis = first; axis < MAX_AXES && good && given[axis] < ndim; axis++) {
        seen |= 1U << given[axis];
        order[axis] = before[first + given[axis]];
    }
    return __builtin_popcount(seen) == ndim ? status_ok() : refuse("codec", codec, "it must list each axis once");
}

/* Reads the transpositions that start a list, and returns in `*next` the position after them. */
static struct status read_transposes(const json_t *list, int ndim, int order[MAX_AXES], size_t *next)
{
    struct status status = status_ok();
    for (*next = 0; !failed(status) && strcmp(name_of(json_array_get(list, *next)), "transpose") == 0; ++*next)
        status = add_transpose(json_array_get(list, *next), ndim, order);
    return status;
}

static struct status read_byte_codecs(const json_t *list, size_t start, int64_t cell_size, struct zarr_codecs *codecs)
{
    const json_t *bytes = json_array_get(list, start);
    if (strcmp(name_of(bytes), "bytes") != 0)
        return refuse("codec", bytes, "halod reads transpose, one level of sharding, and bytes, so save it with those");
    int endian = find_name(NAMES("little", "big"), text_of(setting(bytes, "endian"), cell_size == 1 ? "little" : "?"));
    if (endian < 0)
        return refuse("codec", bytes, "its endian must be little or big");
    codecs->big_endian = endian;
    struct status status = status_ok();
    for (size_t i = start + 1; i < json_array_size(list) && !failed(status); i++) {
        const json_t *codec = json_array_get(list, i);
        status = add_byte_codec(name_of(codec), json_object_get(codec, "configuration"), codec, codecs);
    }
    return status;
}

static struct status read_shard_index(const json_t *codec, struct zarr_array *array)
{
    const json_t *location = setting(codec, "index_location"), *list = setting(codec, "index_codecs");
    int first = find_name(NAMES("end", "start"), text_of(location, "end"));
    array->index_first = first > 0;
    if (first < 0)
        return refuse("index_location", location, "it must be start or end");
    struct status status = read_byte_codecs(list, 0, sizeof(uint64_t), &array->index_codecs);
    for (int i = 0; i < array->index_codecs.count && !failed(status); i++)
        if (array->index_codecs.steps[i].kind != CODEC_CRC32C)
            status = refuse("index_codecs", list, "halod reads bytes and crc32c there");
    return status;
}

/* The chunks in a shard are given in the shard's own order of axes. */
static struct status read_sharding(const json_t *codec, struct zarr_array *array)
{
    const json_t *shape = setting(codec, "chunk_shape"), *list = setting(codec, "codecs");
    int64_t extents[MAX_AXES];
    double chunks = 1;
    bool good = read_extents(shape, array->ndim, 1, extents);
    array->sharded = true;
    for (int i = 0; i < MAX_AXES && good; i++) {
        int axis = array->shard_order[i] = array->codecs.order[i];
        array->chunk[axis] = extents[i];
        good = array->shard[axis] % extents[i] == 0;
        chunks *= (double)array->shard[axis] / (double)extents[i];
    }
    if (!good || chunks > MOST_CHUNKS_IN_SHARD)
        return refuse("chunk shape in a shard", shape, "it must divide the shard's into at most 2^20 chunks");
    size_t next;
    struct status status = read_transposes(list, array->ndim, array->codecs.order, &next);
    if (!failed(status))
        status = read_byte_codecs(list, next, dtype_size(array->dtype), &array->codecs);
    return failed(status) ? status : read_shard_index(codec, array);
}

static struct status read_codecs(const json_t *list, struct zarr_array *array)
{
    size_t next;
    struct status status = read_transposes(list, array->ndim, array->codecs.order, &next);
    if (failed(status))
        return status;
    if (strcmp(name_of(json_array_get(list, next)), "sharding_indexed") != 0)
        return read_byte_codecs(list, next, dtype_size(array->dtype), &array->codecs);
    if (next + 1 < json_array_size(list))
        return refuse("codec", json_array_get(list, next + 1), "halod reads that only inside the shards");
    return read_sharding(json_array_get(list, next), array);
}

static struct status check_extensions(const json_t *document)
{
    static const char *const known[] = {"zarr_format", "node_type",          "shape",      "data_type",
                                        "chunk_grid",  "chunk_key_encoding", "fill_value", "codecs",
                                        "attributes",  "dimension_names",    NULL};
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)document, name, value) {
        bool unused = strcmp(name, "storage_transformers") == 0 && json_array_size(value) == 0;
        if (find_name(known, name) < 0 && !unused && !json_is_false(json_object_get(value, "must_understand")))
            return status_error(STATUS_INVALID_ARGUMENT,
                                "the Zarr array needs the extension \"%.60s\", which halod lacks", name);
    }
    return status_ok();
}

static struct status parse_version_3(const json_t *document, struct zarr_array *array)
{
    const json_t *type = json_object_get(document, "data_type"), *grid = json_object_get(document, "chunk_grid");
    const json_t *keys = json_object_get(document, "chunk_key_encoding");
    int dtype = find_name(dtype_names, name_of(type)), prefixed = find_name(NAMES("v2", "default"), name_of(keys));
    if (dtype < 0)
        return refuse("data_type", type, type_advice);
    if (strcmp(name_of(grid), "regular") != 0)
        return refuse("chunk_grid", grid, "halod reads only the regular one");
    if (prefixed < 0)
        return refuse("chunk_key_encoding", keys, "halod reads default and v2");
    array->dtype = dtype;
    array->key_prefix = prefixed ? "c" : "";
    struct status status = check_extensions(document);
    if (!failed(status))
        status = read_grid(json_object_get(document, "shape"), setting(grid, "chunk_shape"), array);
    if (!failed(status))
        status = read_separator(setting(keys, "separator"), prefixed ? "/" : ".", array);
    return failed(status) ? status : read_codecs(json_object_get(document, "codecs"), array);
}

struct status zarr_array_parse(const json_t *document, int version, struct zarr_array *array)
{
    *array = (struct zarr_array){.version = version};
    const json_t *format = json_object_get(document, "zarr_format");
    if (json_integer_value(format) != version)
        return refuse("zarr_format", format, "halod reads 2 in .zarray and 3 in zarr.json");
    struct status status = version == 2 ? parse_version_2(document, array) : parse_version_3(document, array);
    if (!failed(status))
        status = chunk_size_check(array->chunk, array->dtype);
    return failed(status) ? status : read_fill(json_object_get(document, "fill_value"), array);
}

struct status zarr_text_parse(const json_t *document, int version, struct zarr_array *array, int64_t *width)
{
    const char *type_key = version == 2 ? "dtype" : "data_type";
    json_t *as_bytes = json_deep_copy(document),
           *codecs = json_object_get(as_bytes, version == 2 ? "filters" : "codecs");
    const json_t *type = json_object_get(document, type_key), *first = json_array_get(codecs, 0);
    const char *first_name = version == 2 ? text_of(json_object_get(first, "id"), "?") : name_of(first);
    bool varies = strcmp(first_name, "vlen-utf8") == 0;
    *width =
        strcmp(name_of(type), "fixed_length_utf32") == 0 ? json_integer_value(setting(type, "length_bytes")) / 4 : 0;
    if (strncmp(name_of(type), "<U", 2) == 0)
        parse_integer(name_of(type) + 2, width);
    if (varies && version == 2)
        json_array_remove(codecs, 0);
    else if (varies)
        json_array_set_new(codecs, 0, json_string("bytes"));
    json_object_set_new(as_bytes, type_key, json_string(version == 2 ? "|u1" : "uint8"));
    json_object_del(as_bytes, "fill_value");
    struct status status = zarr_array_parse(as_bytes, version, array);
    json_decref(as_bytes);
    if (!failed(status) && (varies == (*width != 0) || *width < 0 || array->sharded || array->codecs.big_endian))
        return refuse(type_key, type, type_advice);
    return status;
}

void zarr_append_key(const struct zarr_array *array, const int64_t index[MAX_AXES], char *key, size_t size)
{
    const char separator[] = {array->separator, '\0'};
    bool follows = array->key_prefix[0];
    text_append(key, size, "%s", array->ndim == 0 && !follows ? "0" : array->key_prefix);
    for (int axis = MAX_AXES - array->ndim; axis < MAX_AXES; axis++, follows = true)
        text_append(key, size, "%s%" PRId64, follows ? separator : "", index[axis] / array->shard[axis]);
}
