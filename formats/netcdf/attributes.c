#include "formats/netcdf/attributes.h"

#ifdef HALOD_READS_NETCDF
#include <stdlib.h>

#include "core/json_text.h"
#include "formats/isolation.h"

/* A number takes up to 26 bytes of JSON, and the coordinates may have three quarters of the attributes. */
enum { MOST_COORDINATE_VALUES = MAX_ATTRIBUTE_BYTES / 4 * 3 / 26, LARGEST_ATTRIBUTE = MAX_ATTRIBUTE_BYTES / 32 };

/* Room for `count` values of any type, and a NUL. */
static void *room_for(size_t count)
{
    return calloc(count + 1, 8);
}

/* Frees the strings, if that is what the values are. */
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

/* NULL if it is absent, very large, or of a type of the file's own. */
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

json_t *netcdf_names_in(struct netcdf_variable owner, const char *attribute)
{
    json_t *text = get_attribute(owner, attribute), *names = json_object();
    for (const char *at = json_string_value(text); at && *(at += strspn(at, " :"));) {
        size_t length = strcspn(at, " :");
        json_object_setn_new(names, at, length, json_true());
        at += length;
    }
    json_decref(text);
    return names;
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
    return packing_from_attrs(*attrs, stored, is_single(variable, "scale_factor"), is_single(variable, "add_offset"),
                              packing);
}

/* Times stay the numbers that the file has, beside their units. */
static json_t *read_coordinate(struct netcdf_variable variable, const char *dim, size_t count)
{
    struct packing packing = packing_none(DTYPE_FLOAT64);
    nc_type type = NC_NAT;
    json_t *attrs = NULL, *list = NULL;
    isolated_progress((double)count * 50e-6); /* Along an unlimited dimension, each value may be a chunk. */
    nc_inq_vartype(variable.group, variable.id, &type);
    bool textual = type == NC_STRING || (type == NC_CHAR && !dim);
    bool readable =
        textual ? !get_attributes(variable, &attrs) : !failed(netcdf_read_packing(variable, &packing, &attrs));
    void *stored = room_for(count), *values = room_for(count);
    if (readable && stored && values &&
        (type == NC_CHAR || nc_get_var(variable.group, variable.id, stored) == NC_NOERR)) {
        /* A grid mapping may be a character, whose value means nothing. Integer times must keep all their digits. */
        if (type == NC_CHAR || (packing.scale == 1 && packing.offset == 0))
            packing = packing_none(type == NC_CHAR ? DTYPE_INT8 : packing.stored);
        struct shape line = shape_make(1, (int64_t[]){(int64_t)count});
        struct region all = shape_region(&line);
        struct view from = view_dense(stored, &all, dtype_size(packing.stored)),
                    to = view_dense(values, &all, dtype_size(packing.dtype));
        if (count > 0)
            packing_unpack(&packing, &to, &from);
        list = list_of(type == NC_STRING ? type : netcdf_type(packing.dtype), values, count);
    }
    free(stored);
    free(values);
    /* They would name variables that are left behind. */
    for (const char *const *name = NAMES("bounds", "climatology", "coordinates"); *name; name++)
        json_object_del(attrs, *name);
    return json_pack("{s[s*] ss so so}", "dims", dim, "dtype", type == NC_STRING ? "str" : dtype_names[packing.dtype],
                     "values", list, "attrs", attrs);
}

/* A variable may have its coordinates in a group above it. */
static bool find_upward(int group, const char *name, struct netcdf_variable *found)
{
    for (found->group = group; nc_inq_varid(found->group, name, &found->id) != NC_NOERR;)
        if (nc_inq_grp_parent(found->group, &found->group) != NC_NOERR)
            return false;
    return true;
}

static void add_coordinate(json_t *coordinates, struct netcdf_variable owner, const char *name,
                           const struct array_info *info, int64_t *room)
{
    struct netcdf_variable found;
    int ndim, dimension = -1, dimensions[MAX_AXES];
    if (json_object_get(coordinates, name) || !find_upward(owner.group, name, &found) ||
        (found.group == owner.group && found.id == owner.id) || nc_inq_varndims(found.group, found.id, &ndim) ||
        ndim > 1 || nc_inq_vardimid(found.group, found.id, &dimension) ||
        nc_inq_vardimid(owner.group, owner.id, dimensions))
        return;
    if (ndim == 0)
        json_object_set_new(coordinates, name, read_coordinate(found, NULL, 1));
    for (int i = 0, axis = shape_first_axis(&info->shape); ndim == 1 && axis < MAX_AXES; i++, axis++) {
        if (dimensions[i] == dimension && info->shape.extent[axis] <= *room) {
            *room -= info->shape.extent[axis];
            json_object_set_new(coordinates, name,
                                read_coordinate(found, info->dims[axis], (size_t)info->shape.extent[axis]));
            return;
        }
    }
}

json_t *netcdf_describe(int root, struct netcdf_variable variable, const struct array_info *info, json_t *attrs)
{
    json_t *coordinates = json_object(), *global, *ignored;
    int64_t room = MOST_COORDINATE_VALUES;
    for (int axis = shape_first_axis(&info->shape); array_has_dims(info) && axis < MAX_AXES; axis++)
        add_coordinate(coordinates, variable, info->dims[axis], info, &room);
    for (const char *const *attribute = NAMES("coordinates", "grid_mapping"); *attribute; attribute++) {
        json_t *names = netcdf_names_in(variable, *attribute);
        const char *name;
        json_object_foreach (names, name, ignored)
            add_coordinate(coordinates, variable, name, info, &room);
        json_decref(names);
    }
    json_object_del(attrs, "coordinates");
    get_attributes((struct netcdf_variable){root, NC_GLOBAL}, &global);
    json_object_del(global, "coordinates");
    char name[NC_MAX_NAME + 1] = "";
    nc_inq_varname(variable.group, variable.id, name);
    return json_pack("{so sO so so}", "variable", json_from_text(name), "attrs", attrs, "global_attrs", global,
                     "coordinates", coordinates);
}

static size_t count_of(const json_t *value)
{
    return json_is_array(value) ? json_array_size(value) : 1;
}

static const json_t *item_of(const json_t *value, size_t at)
{
    return json_is_array(value) ? json_array_get(value, at) : value;
}

/* The narrowest that holds every item, or NC_NAT if none does. */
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

/* As netCDF-C takes them. The caller frees them, and strings stay the JSON's. */
static void *values_of(const json_t *value, nc_type type)
{
    void *values = room_for(count_of(value));
    enum dtype dtype;
    bool numbers = netcdf_dtype(type, &dtype);
    for (size_t i = 0; values && i < count_of(value); i++) {
        const json_t *item = item_of(value, i);
        const char *text = json_string_value(item);
        if (!numbers)
            ((const char **)values)[i] = text ? text : "";
        else if (dtype_is_float(dtype) || json_is_real(item))
            cell_store(dtype, values, (int64_t)i,
                       text ? strtod(text, NULL) : json_number_value(item) + json_is_true(item));
        else
            cell_bits_put(values, dtype_size(dtype), (int64_t)i,
                          text ? strtoull(text, NULL, 10) : (uint64_t)json_integer_value(item) + json_is_true(item));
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

int netcdf_put_coordinate(int group, const char *name, const json_t *coordinate, int dimension)
{
    const json_t *list = json_object_get(coordinate, "values");
    const char *type_name = json_string_value(json_object_get(coordinate, "dtype"));
    int dtype = type_name ? find_name(dtype_names, type_name) : -1;
    nc_type type = dtype < 0 ? NC_STRING : netcdf_type((enum dtype)dtype);
    struct netcdf_variable variable = {.group = group};
    size_t count = 1;
    int code = dimension < 0 ? NC_NOERR : nc_inq_dimlen(group, dimension, &count);
    if (code || !list || count_of(list) != count)
        return code;
    code = nc_def_var(group, name, type, dimension >= 0, &dimension, &variable.id);
    code = code ? code : netcdf_put_attributes(variable, json_object_get(coordinate, "attrs"));
    void *values = code ? NULL : values_of(list, type);
    code = code ? code : values ? nc_put_var(group, variable.id, values) : NC_ENOMEM;
    free(values);
    return code;
}
#endif
