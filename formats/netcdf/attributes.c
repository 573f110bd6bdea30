#include "formats/netcdf/attributes.h"

#ifdef HALOD_READS_NETCDF
#include <stdlib.h>

#include "core/base/json.h"
#include "formats/read/in_helper.h"
#include "os/process/helper.h"

enum { LARGEST_ATTRIBUTE = MAX_ATTRIBUTE_BYTES / 32 };

/* Room for `count` values of any type, and a NUL. */
static void *room_for(size_t count)
{
    return calloc(count + 1, 8);
}

/* Converts values to a JSON list. If they are strings, it frees them. */
static json_t *list_of(nc_type type, void *values, size_t count)
{
    enum dtype dtype;
    bool numbers = netcdf_dtype(type, &dtype);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        const char *text = numbers ? NULL : ((char **)values)[i];
        json_array_append_new(list, numbers ? json_from_cell(dtype, cell_bits_at(values, dtype_size(dtype), (int64_t)i))
                                            : json_from_text(text ? text : ""));
    }
    if (!numbers)
        nc_free_string(count, values);
    return list;
}

/* NULL if the attribute is absent, very large, or of a user-defined type. */
static json_t *get_attribute(struct netcdf_variable owner, const char *name)
{
    nc_type type;
    size_t count;
    if (nc_inq_att(owner.group, owner.id, name, &type, &count) || type < NC_BYTE || type > NC_STRING ||
        count > LARGEST_ATTRIBUTE)
        return NULL;
    void *values = room_for(count);
    json_t *value = NULL;
    if (values && nc_get_att(owner.group, owner.id, name, values) == NC_NOERR)
        value = type == NC_CHAR ? json_from_text(values) : list_of(type, values, count);
    free(values);
    if (json_array_size(value) != 1)
        return value;
    json_t *only = json_incref(json_array_get(value, 0));
    json_decref(value);
    return only;
}

static int get_attributes(struct netcdf_variable owner, json_t **attrs)
{
    int count = 0, code = (*attrs = json_object()) ? nc_inq_varnatts(owner.group, owner.id, &count) : NC_ENOMEM;
    for (int i = 0; i < count && !code; i++) {
        isolated_progress(0);
        char name[NC_MAX_NAME + 1];
        if ((code = nc_inq_attname(owner.group, owner.id, i, name)) == NC_NOERR)
            json_object_set_new(*attrs, name, get_attribute(owner, name));
    }
    return code;
}

void netcdf_add_auxiliaries(struct netcdf_variable owner, json_t *names)
{
    json_t *attrs = json_object();
    for (const char *const *name = NAMES("coordinates", "bounds", "climatology", "grid_mapping"); *name; name++)
        json_object_set_new(attrs, *name, get_attribute(owner, *name));
    cf_add_auxiliaries(attrs, names);
    json_decref(attrs);
}

static bool is_single(struct netcdf_variable owner, const char *attribute)
{
    nc_type type;
    return nc_inq_atttype(owner.group, owner.id, attribute, &type) == NC_NOERR && type == NC_FLOAT;
}

struct status netcdf_read_packing(struct netcdf_variable variable, struct packing *packing, json_t **attrs)
{
    nc_type type = NC_NAT;
    enum dtype stored;
    int code = get_attributes(variable, attrs);
    code = code ? code : nc_inq_vartype(variable.group, variable.id, &type);
    if (code || !netcdf_dtype(type, &stored))
        return netcdf_read_status(code ? code : NC_EBADTYPE);
    struct cf_types types = {is_single(variable, "scale_factor"), is_single(variable, "add_offset")};
    return cf_take_packing(*attrs, stored, types, packing);
}

struct neighbours {
    struct cf_reader base;
    int group;
    struct netcdf_variable found;
    nc_type type;
    size_t count;
    char dims[MAX_AXES][NC_MAX_NAME + 1];
};

/* A variable may have its coordinates in a group above it. */
static struct status find_neighbour(struct cf_reader *reader, const char *name, struct coordinate *form, json_t **attrs)
{
    struct neighbours *own = (struct neighbours *)reader;
    struct netcdf_variable *found = &own->found;
    int ids[NC_MAX_VAR_DIMS];
    for (found->group = own->group; nc_inq_varid(found->group, name, &found->id) != NC_NOERR;)
        if (nc_inq_grp_parent(found->group, &found->group) != NC_NOERR)
            return status_ok();
    int code = nc_inq_var(found->group, found->id, NULL, &own->type, &form->ndim, ids, NULL);
    /* A grid mapping may be a character, whose value means nothing. */
    form->is_text = own->type == NC_STRING;
    if (code || form->ndim > MAX_AXES ||
        (!netcdf_dtype(own->type == NC_CHAR && !form->ndim ? NC_BYTE : own->type, &form->dtype) && !form->is_text))
        return netcdf_read_status(code);
    own->count = 1;
    for (int i = 0; i < form->ndim && !code; i++) {
        size_t length = 0;
        code = nc_inq_dim(found->group, ids[i], own->dims[i], &length);
        form->dims[i] = own->dims[i];
        own->count *= (size_t)(form->extent[i] = (int64_t)(length > MAX_ARRAY_BYTES ? MAX_ARRAY_BYTES : length));
    }
    return netcdf_read_status(code ? code : get_attributes(*found, attrs));
}

static struct status read_neighbour(struct cf_reader *reader, void *cells, json_t *texts)
{
    const struct neighbours *own = (struct neighbours *)reader;
    /* Along an unlimited dimension, each value may be a chunk. */
    helper_limit_self(2 + fmin((double)own->count * 50e-6, 60), INT64_C(4) << 30);
    void *strings = own->type == NC_STRING ? room_for(own->count) : NULL;
    int code = own->type == NC_CHAR ? NC_NOERR
               : own->type == NC_STRING && !strings
                   ? NC_ENOMEM
                   : nc_get_var(own->found.group, own->found.id, strings ? strings : cells);
    json_t *list = strings && !code ? list_of(NC_STRING, strings, own->count) : NULL;
    json_array_extend(texts, list);
    json_decref(list);
    free(strings);
    return netcdf_read_status(code);
}

struct status netcdf_describe(int root, struct netcdf_variable variable, const struct array_info *info, json_t *attrs,
                              json_t **attributes)
{
    json_t *global;
    char name[NC_MAX_NAME + 1] = "";
    get_attributes((struct netcdf_variable){root, NC_GLOBAL}, &global);
    nc_inq_varname(variable.group, variable.id, name);
    *attributes = json_pack("{so sO so s{}}", "variable", json_from_text(name), "attrs", attrs, "global_attrs", global,
                            "coordinates");
    struct neighbours neighbours = {{find_neighbour, read_neighbour}, .group = variable.group};
    return cf_describe(&neighbours.base, info, *attributes);
}

static size_t count_of(const json_t *value)
{
    return json_is_array(value) ? json_array_size(value) : 1;
}

static const json_t *item_of(const json_t *value, size_t at)
{
    return json_is_array(value) ? json_array_get(value, at) : value;
}

/* The narrowest type that holds every item, or NC_NAT if none does. */
static nc_type type_for(const json_t *value)
{
    size_t count = count_of(value), narrow = 0, integers = 0, numbers = 0, strings = 0;
    for (size_t i = 0; i < count; i++) {
        const json_t *item = item_of(value, i);
        bool integer = json_is_integer(item) || json_is_boolean(item);
        integers += integer;
        narrow += integer && json_integer_value(item) >= INT32_MIN && json_integer_value(item) <= INT32_MAX;
        strings += json_is_string(item);
        numbers +=
            integer || json_is_real(item) ||
            (json_is_string(item) && find_name(NAMES("NaN", "Infinity", "-Infinity"), json_string_value(item)) >= 0);
    }
    return narrow == count     ? NC_INT
           : integers == count ? NC_INT64
           : numbers == count  ? NC_DOUBLE
           : strings == count  ? NC_STRING
                               : NC_NAT;
}

/* Converts JSON to the array that netCDF-C takes, which the caller frees. Its strings still belong to the JSON. */
static void *values_of(const json_t *value, nc_type type)
{
    void *values = room_for(count_of(value));
    enum dtype dtype;
    bool numbers = netcdf_dtype(type, &dtype);
    for (size_t i = 0; values && i < count_of(value); i++) {
        if (numbers)
            cell_bits_put(values, dtype_size(dtype), (int64_t)i, json_to_cell(item_of(value, i), dtype));
        else
            ((const char **)values)[i] = JSON_TEXT(item_of(value, i), NULL);
    }
    return values;
}

static int put_attribute(struct netcdf_variable owner, const char *name, const json_t *value)
{
    nc_type type = type_for(value);
    if (type == NC_STRING && json_is_string(value))
        return nc_put_att_text(owner.group, owner.id, name, json_string_length(value), json_string_value(value));
    /* Zarr's attributes may be any JSON. */
    void *values = type == NC_NAT ? json_dumps(value, JSON_ENCODE_ANY) : values_of(value, type);
    int code = !values          ? NC_ENOMEM
               : type == NC_NAT ? nc_put_att_text(owner.group, owner.id, name, strlen(values), values)
                                : nc_put_att(owner.group, owner.id, name, type, count_of(value), values);
    free(values);
    return code;
}

int netcdf_put_attributes(struct netcdf_variable owner, const json_t *attrs)
{
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)attrs, name, value) {
        int code = strcmp(name, "_FillValue") == 0 ? NC_NOERR : put_attribute(owner, name, value);
        if (code && code != NC_EBADNAME && code != NC_ENAMEINUSE && code != NC_EMAXNAME)
            return code;
    }
    return NC_NOERR;
}

int netcdf_add_history(int root, const char *line)
{
    struct netcdf_variable file = {root, NC_GLOBAL};
    json_t *old = get_attribute(file, "history"), *attrs = json_pack("{so*}", "history", old);
    /* A history that is too long to read stays as it is. */
    if (old || nc_inq_attid(root, NC_GLOBAL, "history", &(int){0}) != NC_NOERR)
        cf_add_history(attrs, line);
    int code = netcdf_put_attributes(file, attrs);
    json_decref(attrs);
    return code;
}

int netcdf_put_coordinate(int group, const char *name, const struct coordinate *coordinate)
{
    struct netcdf_variable variable = {.group = group};
    int ids[MAX_AXES], code = NC_NOERR;
    for (int i = 0; i < coordinate->ndim && !code; i++)
        if (nc_inq_dimid(group, coordinate->dims[i], &ids[i]) != NC_NOERR)
            code = nc_def_dim(group, coordinate->dims[i], (size_t)coordinate->extent[i], &ids[i]);
    nc_type type = coordinate->is_text ? NC_STRING : netcdf_type(coordinate->dtype);
    code = code ? code : nc_def_var(group, name, type, coordinate->ndim, ids, &variable.id);
    code = code ? code : netcdf_put_attributes(variable, coordinate->attrs);
    char *values = code                  ? NULL
                   : coordinate->is_text ? values_of(coordinate->values, type)
                                         : room_for((size_t)coordinate->count);
    void *cells = values && !coordinate->is_text ? coordinate_cells(coordinate) : NULL;
    for (int64_t i = 0; cells && coordinate->dtype == DTYPE_FLOAT16 && i < coordinate->count; i++)
        cell_store(DTYPE_FLOAT32, values, i, cell_load(DTYPE_FLOAT16, cells, i));
    void *written = coordinate->is_text || coordinate->dtype == DTYPE_FLOAT16 ? values : cells;
    code = code ? code : written ? nc_put_var(group, variable.id, written) : NC_ENOMEM;
    free(values);
    free(cells);
    return code;
}

#endif
