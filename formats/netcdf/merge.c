/* NetCDF cannot delete a variable, so the file is written anew, in its old format if that can hold the export. */
#include "formats/netcdf/merge.h"

#include "formats/netcdf/library.h"

#ifdef HALOD_READS_NETCDF
#include <errno.h>
#include <netcdf_filter.h>
#include <stdlib.h>

#include "core/base/list.h"
#include "formats/netcdf/attributes.h"
#include "formats/netcdf/classic.h"
#include "formats/netcdf/hdf5.h"
#include "formats/netcdf/variables.h"
#include "os/error.h"

/* CONFLICT is not one of netCDF-C's codes. Its message is in the merger's `conflict`. */
enum { BOX_BYTES = 16 << 20, MOST_FILTERS = 16, MOST_PARAMETERS = 64, CONFLICT = -1000 };

struct dimension {
    int old_id, id;
    size_t length;
};

struct pair {
    struct netcdf_variable from, to;
};

struct merger {
    struct netcdf_variable made, replaced; /* `replaced.id` is -1 if the old file has no such variable. */
    char name[NC_MAX_NAME + 1];
    const char *history;
    bool has_hdf5_storage; /* Whether the merged file is NetCDF-4. */
    LIST(struct dimension) dimensions;
    LIST(struct pair) pairs; /* The variables whose cells are still to be copied. */
    int64_t variables, others;
    struct status conflict;
};

static int conflict(struct merger *merger, struct status status)
{
    merger->conflict = status;
    return CONFLICT;
}

/* The caller frees `*ids`. */
static int list_ids(int (*inquire)(int, int *, int *), int group, int *count, int **ids)
{
    int code = inquire(group, count, NULL);
    if (code)
        return code;
    return (*ids = calloc((size_t)*count + 1, sizeof **ids)) ? inquire(group, count, *ids) : NC_ENOMEM;
}

static int own_dimensions(int group, int *count, int *ids)
{
    return nc_inq_dimids(group, count, ids, 0);
}

static bool is_replaced(const struct merger *merger, int group, int id)
{
    return group == merger->replaced.group && id == merger->replaced.id;
}

/* Where a variable of the old file is to be copied from. */
static struct netcdf_variable source_of(const struct merger *merger, struct netcdf_variable old)
{
    char name[NC_MAX_NAME + 1];
    struct netcdf_variable later = {merger->made.group, -1};
    if (is_replaced(merger, old.group, old.id))
        return merger->made;
    if (old.group == merger->replaced.group && nc_inq_varname(old.group, old.id, name) == NC_NOERR)
        nc_inq_varid(later.group, name, &later.id);
    return later.id > merger->made.id ? later : old;
}

/* Counts the old file's variables, and those that the export has nothing in place of. */
// NOLINTNEXTLINE(misc-no-recursion): hdf5_check has bounded the depth.
static int survey(struct merger *merger, int group, bool is_root)
{
    int count = 0, *groups = NULL, id, code = nc_inq_nvars(group, &count);
    merger->variables += count;
    for (int i = 0; i < count && !code; i++) {
        char name[NC_MAX_NAME + 1];
        if ((code = nc_inq_varname(group, i, name)) == NC_NOERR)
            merger->others += !is_root || nc_inq_varid(merger->made.group, name, &id) != NC_NOERR;
    }
    code = code ? code : list_ids(nc_inq_grps, group, &count, &groups);
    for (int i = 0; i < count && !code; i++)
        code = survey(merger, groups[i], false);
    merger->others += count;
    free(groups);
    return code;
}

static int copy_attributes(struct netcdf_variable from, struct netcdf_variable to)
{
    int count = 0, code = nc_inq_varnatts(from.group, from.id, &count);
    for (int i = 0; i < count && !code; i++) {
        char name[NC_MAX_NAME + 1];
        code = nc_inq_attname(from.group, from.id, i, name);
        code = code ? code : nc_copy_att(from.group, from.id, name, to.group, to.id);
    }
    return code;
}

static int copy_filter(struct netcdf_variable from, struct netcdf_variable to, unsigned filter)
{
    unsigned parameters[MOST_PARAMETERS];
    size_t size = 0;
    int code = nc_inq_var_filter_info(from.group, from.id, filter, &size, NULL);
    if (code || size > MOST_PARAMETERS)
        return code ? code : NC_EFILTER;
    if ((code = nc_inq_var_filter_info(from.group, from.id, filter, &size, parameters)))
        return code;
    if (filter == H5Z_FILTER_SHUFFLE)
        return nc_def_var_deflate(to.group, to.id, 1, 0, 0);
    if (filter == H5Z_FILTER_FLETCHER32)
        return nc_def_var_fletcher32(to.group, to.id, 1);
    return nc_def_var_filter(to.group, to.id, filter, size, parameters);
}

static int copy_storage(struct netcdf_variable from, struct netcdf_variable to)
{
    int format, storage, no_fill, code = nc_inq_format(from.group, &format);
    size_t chunk[NC_MAX_VAR_DIMS], count = 0;
    unsigned filters[MOST_FILTERS];
    if (code || (format != NC_FORMAT_NETCDF4 && format != NC_FORMAT_NETCDF4_CLASSIC))
        return code;
    /* Readers take a variable that is never filled to have no default marker. */
    if (nc_inq_var_fill(from.group, from.id, &no_fill, NULL) == NC_NOERR && no_fill)
        nc_def_var_fill(to.group, to.id, NC_NOFILL, NULL);
    code = nc_inq_var_chunking(from.group, from.id, &storage, chunk);
    if (code || storage != NC_CHUNKED)
        return code;
    code = nc_def_var_chunking(to.group, to.id, storage, chunk);
    code = code ? code : nc_inq_var_filter_ids(from.group, from.id, &count, NULL);
    if (code || count > MOST_FILTERS)
        return code ? code : NC_EFILTER;
    code = nc_inq_var_filter_ids(from.group, from.id, &count, filters);
    for (size_t i = 0; i < count && !code; i++)
        code = copy_filter(from, to, filters[i]);
    return code;
}

/* Finds or defines the merged file's dimension for one of the export's. One with the same name must have the same
 * length. */
static int match_dimension(struct merger *merger, int group, int made_id, int *id)
{
    char name[NC_MAX_NAME + 1];
    size_t length;
    int code = nc_inq_dim(merger->made.group, made_id, name, &length);
    if (code)
        return code;
    if (nc_inq_dimid(group, name, id) != NC_NOERR)
        return nc_def_dim(group, name, length, id);
    for (size_t i = 0; i < merger->dimensions.count; i++)
        if (merger->dimensions.items[i].id == *id && merger->dimensions.items[i].length != length)
            return conflict(merger, status_error(STATUS_FAILED_PRECONDITION,
                                                 "its dimension \"%.60s\" has %zu cells, and the export's has %zu",
                                                 name, merger->dimensions.items[i].length, length));
    return NC_NOERR;
}

static int new_dimension(const struct merger *merger, int old_id, int *id)
{
    for (size_t i = 0; i < merger->dimensions.count; i++) {
        *id = merger->dimensions.items[i].id;
        if (merger->dimensions.items[i].old_id == old_id)
            return NC_NOERR;
    }
    return NC_EBADDIM;
}

static int define_variable(struct merger *merger, struct netcdf_variable from, int group)
{
    char name[NC_MAX_NAME + 1];
    nc_type type;
    int ndim, ids[NC_MAX_VAR_DIMS];
    struct netcdf_variable to = {group, -1};
    merge_progress(0);
    int code = nc_inq_var(from.group, from.id, name, &type, &ndim, ids, NULL);
    if (code)
        return code;
    if (type > NC_MAX_ATOMIC_TYPE)
        return conflict(merger,
                        status_error(STATUS_FAILED_PRECONDITION, "\"%.60s\" has a type of the file's own", name));
    for (int i = 0; i < ndim && !code; i++)
        code = from.group == merger->made.group ? match_dimension(merger, group, ids[i], &ids[i])
                                                : new_dimension(merger, ids[i], &ids[i]);
    code = code ? code : nc_def_var(group, name, type, ndim, ids, &to.id);
    if (!code && merger->has_hdf5_storage)
        code = copy_storage(from, to);
    code = code ? code : copy_attributes(from, to);
    return code || LIST_APPEND(merger->pairs, ((struct pair){from, to})) ? code : NC_ENOMEM;
}

/* The length of a numeric variable of one axis, or 0. */
static size_t line_length(struct netcdf_variable variable)
{
    nc_type type;
    enum dtype dtype;
    int ndim, id;
    size_t length;
    return nc_inq_var(variable.group, variable.id, NULL, &type, &ndim, NULL, NULL) || ndim != 1 ||
                   !netcdf_dtype(type, &dtype) || nc_inq_vardimid(variable.group, variable.id, &id) ||
                   nc_inq_dimlen(variable.group, id, &length) ||
                   nc_inq_attid(variable.group, variable.id, "scale_factor", &id) == NC_NOERR
               ? 0
               : length;
}

static int compare_coordinates(struct merger *merger, const char *name, struct netcdf_variable made,
                               struct netcdf_variable old)
{
    size_t length = line_length(made);
    if (length == 0 || line_length(old) != length)
        return NC_NOERR;
    double *values = calloc(2 * length, sizeof *values);
    int code = values ? nc_get_var_double(made.group, made.id, values) : NC_ENOMEM;
    code = code ? code : nc_get_var_double(old.group, old.id, values + length);
    for (size_t i = 0; i < length && !code; i++)
        if (islessgreater(values[i], values[length + i]))
            code = conflict(
                merger, status_error(STATUS_FAILED_PRECONDITION, "its coordinate \"%.60s\" is not the export's", name));
    free(values);
    return code;
}

/* Defines the export's coordinates that the group and those above it lack, and its later variables that the group
 * lacks. */
static int define_coordinates(struct merger *merger, int group)
{
    int count = 0, code = nc_inq_nvars(merger->made.group, &count);
    for (struct netcdf_variable made = {merger->made.group, 0}; made.id < count && !code; made.id++) {
        char name[NC_MAX_NAME + 1];
        struct netcdf_variable old = {merger->replaced.group, -1};
        if ((code = nc_inq_varname(made.group, made.id, name)))
            break;
        while (nc_inq_varid(old.group, name, &old.id) != NC_NOERR && made.id < merger->made.id &&
               nc_inq_grp_parent(old.group, &old.group) == NC_NOERR)
            continue;
        if (made.id != merger->made.id && old.id < 0)
            code = define_variable(merger, made, group);
        else if (made.id < merger->made.id)
            code = compare_coordinates(merger, name, made, old);
    }
    return code;
}

static int define_dimensions(struct merger *merger, int from, int to)
{
    int count = 0, unlimited_count = 0, *ids = NULL, *unlimited = NULL;
    int code = list_ids(own_dimensions, from, &count, &ids);
    code = code ? code : list_ids(nc_inq_unlimdims, from, &unlimited_count, &unlimited);
    for (int i = 0; i < count && !code; i++) {
        char name[NC_MAX_NAME + 1];
        struct dimension dimension = {.old_id = ids[i]};
        bool grows = false;
        for (int u = 0; u < unlimited_count; u++)
            grows |= unlimited[u] == ids[i];
        code = nc_inq_dim(from, ids[i], name, &dimension.length);
        code = code ? code : nc_def_dim(to, name, grows ? NC_UNLIMITED : dimension.length, &dimension.id);
        code = code || LIST_APPEND(merger->dimensions, dimension) ? code : NC_ENOMEM;
    }
    free(ids);
    free(unlimited);
    return code;
}

// NOLINTNEXTLINE(misc-no-recursion): hdf5_check has bounded the depth.
static int define_group(struct merger *merger, int from, int to)
{
    int count = 0, *groups = NULL, code = define_dimensions(merger, from, to);
    if (!code)
        code = copy_attributes((struct netcdf_variable){from, NC_GLOBAL}, (struct netcdf_variable){to, NC_GLOBAL});
    code = code ? code : nc_inq_nvars(from, &count);
    for (int id = 0; id < count && !code; id++)
        code = define_variable(merger, source_of(merger, (struct netcdf_variable){from, id}), to);
    if (!code && is_replaced(merger, from, -1))
        code = define_variable(merger, merger->made, to);
    if (!code && from == merger->replaced.group)
        code = define_coordinates(merger, to);
    code = code ? code : list_ids(nc_inq_grps, from, &count, &groups);
    for (int i = 0, inner; i < count && !code; i++) {
        char name[NC_MAX_NAME + 1];
        code = nc_inq_grpname(groups[i], name);
        code = code ? code : nc_def_grp(to, name, &inner);
        code = code ? code : define_group(merger, groups[i], inner);
    }
    free(groups);
    return code;
}

/* A variable cut into boxes of whole chunks. It may have more axes than an array of halod's. */
struct boxes {
    nc_type type;
    int ndim;
    size_t length[NC_MAX_VAR_DIMS], step[NC_MAX_VAR_DIMS], start[NC_MAX_VAR_DIMS], count[NC_MAX_VAR_DIMS];
    size_t bytes;
};

static int plan_boxes(struct netcdf_variable variable, struct boxes *boxes)
{
    int ids[NC_MAX_VAR_DIMS], storage = NC_CONTIGUOUS;
    int code = nc_inq_var(variable.group, variable.id, NULL, &boxes->type, &boxes->ndim, ids, NULL);
    code = code ? code : nc_inq_type(variable.group, boxes->type, NULL, &boxes->bytes);
    code = code ? code : nc_inq_var_chunking(variable.group, variable.id, &storage, boxes->step);
    for (int i = 0; i < boxes->ndim && !code; i++) {
        code = nc_inq_dimlen(variable.group, ids[i], &boxes->length[i]);
        boxes->step[i] = storage == NC_CHUNKED ? boxes->step[i] : 1;
        boxes->bytes *= boxes->length[i] ? boxes->step[i] : 0;
    }
    if (code)
        return code;
    for (int i = boxes->ndim - 1; i >= 0 && boxes->bytes > 0; i--) {
        int64_t times = min64(ceil_div((int64_t)boxes->length[i], (int64_t)boxes->step[i]),
                              max64(BOX_BYTES / (int64_t)boxes->bytes, 1));
        boxes->step[i] *= (size_t)times;
        boxes->bytes *= (size_t)times;
    }
    return NC_NOERR;
}

static bool next_box(struct boxes *boxes)
{
    for (int i = boxes->ndim - 1; i >= 0; i--) {
        if ((boxes->start[i] += boxes->step[i]) < boxes->length[i])
            return true;
        boxes->start[i] = 0;
    }
    return false;
}

static int copy_cells(struct pair pair)
{
    struct boxes boxes = {0};
    int code = plan_boxes(pair.from, &boxes);
    if (code)
        return code;
    merge_progress((int64_t)boxes.bytes);
    void *cells = malloc(boxes.bytes + 1);
    code = cells ? NC_NOERR : NC_ENOMEM;
    for (bool more = boxes.bytes > 0; more && !code; more = next_box(&boxes)) {
        size_t total = 1;
        for (int i = 0; i < boxes.ndim; i++)
            total *= boxes.count[i] =
                (size_t)min64((int64_t)boxes.step[i], (int64_t)(boxes.length[i] - boxes.start[i]));
        merge_progress((int64_t)boxes.bytes);
        code = nc_get_vara(pair.from.group, pair.from.id, boxes.start, boxes.count, cells);
        code = code ? code : nc_put_vara(pair.to.group, pair.to.id, boxes.start, boxes.count, cells);
        if (!code && boxes.type == NC_STRING)
            nc_free_string(total, cells);
    }
    free(cells);
    return code;
}

static int write_merged(struct merger *merger, int root, const char *path, int mode)
{
    int file;
    merger->dimensions.count = merger->pairs.count = 0;
    merger->has_hdf5_storage = mode & NC_NETCDF4;
    int code = nc_create(path, NC_CLOBBER | mode, &file);
    if (code)
        return code;
    code = merger->has_hdf5_storage ? NC_NOERR : nc_set_fill(file, NC_NOFILL, &(int){0});
    code = code ? code : define_group(merger, root, file);
    code = code || !*merger->history ? code : netcdf_add_history(file, merger->history);
    code = code ? code : nc_enddef(file);
    for (size_t i = 0; i < merger->pairs.count && !code; i++)
        code = copy_cells(merger->pairs.items[i]);
    if (!code)
        return nc_close(file);
    nc_abort(file);
    return code;
}

static struct status rewrite(struct merger *merger, int root, const char *path)
{
    static const int modes[] = {[NC_FORMAT_64BIT_OFFSET] = NC_64BIT_OFFSET,
                                [NC_FORMAT_NETCDF4] = NC_NETCDF4,
                                [NC_FORMAT_NETCDF4_CLASSIC] = NC_NETCDF4 | NC_CLASSIC_MODEL,
                                [NC_FORMAT_64BIT_DATA] = NC_64BIT_DATA};
    int format = NC_FORMAT_NETCDF4, storage = NC_CONTIGUOUS;
    nc_inq_format(root, &format);
    nc_inq_var_chunking(merger->made.group, merger->made.id, &storage, NULL);
    int mode = modes[format] | (storage == NC_CHUNKED && !(modes[format] & NC_NETCDF4) ? NC_NETCDF4 : 0);
    mode = mode & NC_NETCDF4 ? mode & (NC_NETCDF4 | NC_CLASSIC_MODEL) : mode;
    errno = 0;
    int code = write_merged(merger, root, path, mode);
    if (code < 0 && code != CONFLICT && mode != NC_NETCDF4)
        code = write_merged(merger, root, path, NC_NETCDF4);
    if (code && code != CONFLICT && (errno == ENOSPC || errno == EDQUOT))
        return status_from_errno(errno, "cannot write the NetCDF file");
    return code == CONFLICT ? merger->conflict : netcdf_read_status(code);
}

static struct status find_variables(struct merger *merger, int root, const struct merge *merge,
                                    char path[VARIABLE_SIZE])
{
    int made;
    struct status status = netcdf_read_status(nc_open(merge->made, NC_NOWRITE, &made));
    if (failed(status))
        return status;
    /* The writer defines its coordinates first. */
    merger->made.group = made;
    nc_inq_nvars(made, &merger->made.id);
    merger->made.id -= 1 + merge->later_variables;
    nc_inq_varname(made, merger->made.id, merger->name);
    merger->history = merge->history;
    if (!failed(netcdf_choose_variable(root, merge->replaced[0] ? merge->replaced : NULL, &merger->replaced, path)))
        return status;
    merger->replaced = (struct netcdf_variable){root, -1};
    nc_inq_varid(root, merger->name, &merger->replaced.id);
    text_copy(path, VARIABLE_SIZE, merger->name);
    return status;
}

static struct status merge_plain(const struct merger *merger, const struct byte_source *source,
                                 const struct merge *merge, const char *path)
{
    static char names[MOST_VARIABLES][NC_MAX_NAME + 1];
    for (int i = 0; i <= merge->later_variables; i++)
        nc_inq_varname(merger->made.group, merger->made.id + i, names[i]);
    nc_close(merger->made.group);
    struct status status = hdf5_copy_target(source, merge->merged);
    int group_length = strrchr(path, '/') ? (int)(strrchr(path, '/') + 1 - path) : 0;
    for (int i = 0; i <= merge->later_variables && !failed(status); i++) {
        char beside[2 * VARIABLE_SIZE] = "";
        text_append(beside, sizeof beside, "%.*s%s", group_length, path, names[i]);
        status = hdf5_replace(merge, i == 0 ? path : beside, names[i]);
    }
    return status;
}

struct status netcdf_merge(struct byte_source *source, const struct merge *merge)
{
    static struct merger merger;
    struct hdf5_census census = {0};
    char head[4], path[VARIABLE_SIZE];
    int64_t objects = 0;
    int root = 0;
    netcdf_prepare();
    struct status status = byte_source_read(source, head, sizeof head, 0);
    bool classic = !failed(status) && netcdf_is_classic(head);
    if (!failed(status))
        status = classic ? netcdf_classic_check(source) : hdf5_check(merge->old, &objects);
    if (!failed(status) && !classic)
        status = hdf5_take_census(merge->old, &census);
    merge_progress(objects << 16);
    if (failed(status) || failed(status = netcdf_read_status(nc_open(merge->old, NC_NOWRITE, &root))) ||
        failed(status = find_variables(&merger, root, merge, path)) ||
        failed(status = netcdf_read_status(survey(&merger, root, true))))
        return status;
    bool hides_some = census.datasets > merger.variables;
    if (merger.others == 0 && !hides_some)
        return status;
    if (!classic && !census.has_dimension_scales)
        return merge_plain(&merger, source, merge, path);
    return hides_some ? status_error(STATUS_FAILED_PRECONDITION, "netCDF-C cannot read all of them")
                      : rewrite(&merger, root, merge->merged);
}
#endif
