#include "formats/zarr/groups.h"

#include <stdlib.h>

#include "core/meaning/attributes.h"
#include "formats/publish/moves.h"
#include "formats/read/reader.h"
#include "formats/zarr/consolidated.h"
#include "formats/zarr/node.h"

enum { MOST_CHILDREN = 100000 };

/* The store that is at the target already, if any. */
struct old_store {
    struct zarr_store store;
    struct zarr_node root;
    struct name_list others, levels; /* Children to keep; and OME-Zarr's other levels, which the export outdates. */
    json_t *child_names;             /* The names of all children, as keys. */
};

static void old_store_close(struct old_store *old)
{
    zarr_node_free(&old->root);
    zarr_store_close(&old->store);
    name_list_free(&old->others);
    name_list_free(&old->levels);
    json_decref(old->child_names);
}

static bool lists_level(const json_t *image, const char *name)
{
    const json_t *levels = json_object_get(image, "datasets");
    for (size_t i = 0; i < json_array_size(levels); i++) {
        const char *path = json_string_value(json_object_get(json_array_get(levels, i), "path"));
        if (path && strcmp(path, name) == 0)
            return true;
    }
    return false;
}

static bool is_level(const struct zarr_node *group, const char *name)
{
    return lists_level(zarr_multiscale(group->attrs), name);
}

static bool is_made_from_place(const struct file_ref *target, const char *name)
{
    return find_name(NAMES("spatial_ref", target->dims[ROW_AXIS - 1], target->dims[ROW_AXIS], target->dims[LAST_AXIS]),
                     name) >= 0;
}

static bool is_variable(const struct export_request *request, const char *name)
{
    while (request && strcmp(name, request->target->variable) != 0)
        request = request->next;
    return request;
}

static bool is_coordinate(const struct export_request *request, const char *name)
{
    while (request && !JSON_AT(request->attributes, "coordinates", name) &&
           !(json_object_get(request->attributes, "geotiff") && is_made_from_place(request->target, name)))
        request = request->next;
    return request;
}

static struct status old_store_open(const struct export_request *request, struct old_store *old)
{
    const struct file_ref *target = request->target;
    *old = (struct old_store){.store.directory = -1, .child_names = json_object()};
    if (!target->overwrite || !target->keeps_others || !target->variable[0])
        return status_ok();
    struct status status = zarr_node_open(target->path, target->follow_links, &old->store, &old->root);
    /* S3 reports a new store as forbidden if the bucket may not be listed. No old store could be replaced then
     * anyway. */
    if (status.code == STATUS_PERMISSION_DENIED && is_bucket_uri(target->path))
        return status_ok();
    if (failed(status) || !old->root.version || old->root.is_array)
        return status;
    struct name_list children = {0};
    status = zarr_store_children(&old->store, "", MOST_CHILDREN, &children);
    for (size_t i = 0; i < children.names.count && !failed(status); i++) {
        const char *name = children.names.items[i];
        bool replaced = is_variable(request, name) || is_coordinate(request, name);
        bool outdated = is_level(&old->root, name) && is_level(&old->root, target->variable);
        if (json_object_set_new_nocheck(old->child_names, name, json_true()) != 0 ||
            (!replaced && !name_list_add(outdated ? &old->levels : &old->others, name)))
            status = status_no_memory();
    }
    name_list_free(&children);
    return status;
}

static struct status version_needed(const struct file_ref *target, const struct old_store *old, int *version)
{
    char above[PATH_MAX];
    *version = old->root.version;
    text_copy(above, sizeof above, target->path);
    return old->others.names.count > 0 ? status_ok() : zarr_group_above(target, above, version);
}

struct status zarr_fit_target(struct file_ref *target, const json_t *attributes)
{
    struct old_store old;
    int version = 0;
    struct status status = old_store_open(&(struct export_request){.target = target, .attributes = attributes}, &old);
    /* A group that stays, and is no image, has nowhere to list the levels. */
    if (old.others.names.count > 0 && !is_level(&old.root, target->variable))
        target->pyramid.levels = 1;
    if (!failed(status) && !failed(status = version_needed(target, &old, &version)) && version)
        text_copy(target->format, sizeof target->format, version == 2 ? "zarr2" : "zarr");
    old_store_close(&old);
    return status;
}

static struct status does_not_fit(const struct file_ref *target, const char *what, const char *name)
{
    return status_error(STATUS_FAILED_PRECONDITION,
                        "cannot keep the other variables of \"%.150s\": its %s \"%.60s\" is not the export's; export "
                        "under another name, or delete the store first",
                        target->path, what, name);
}

static struct status check_dimensions(const struct old_store *old, const struct export_request *request)
{
    const struct array_info *info = request->info;
    struct status status = status_ok();
    for (size_t i = 0; i < old->others.names.count && !failed(status); i++) {
        struct zarr_node other;
        status = zarr_node_child(&old->store, &old->root, old->others.names.items[i], &other);
        const json_t *dims = zarr_node_dims(&other), *shape = json_object_get(other.document, "shape");
        for (size_t d = 0; d < json_array_size(dims) && !failed(status); d++) {
            const char *name = json_string_value(json_array_get(dims, d));
            FOR_EACH_AXIS (axis)
                if (name && *name && strcmp(name, info->dims[axis]) == 0 &&
                    json_integer_value(json_array_get(shape, d)) != info->shape.extent[axis])
                    status = does_not_fit(request->target, "dimension", name);
        }
        zarr_node_free(&other);
    }
    return status;
}

/* Leaves `*values` NULL unless the coordinate is numbers along one axis. */
static struct status read_line(const char *store, const char *name, bool follow_links, double **values, int64_t *count)
{
    struct file_ref ref = {.format = "zarr", .follow_links = follow_links};
    struct reader *reader = NULL;
    text_copy(ref.path, sizeof ref.path, store);
    text_copy(ref.variable, sizeof ref.variable, name);
    struct status status = reader_open(&ref, false, FILE_BUDGET_BYTES, &reader);
    if (!reader)
        return status.code == STATUS_INVALID_ARGUMENT ? status_ok() : status;
    const struct array_info *info = &reader->file->info;
    struct region all = shape_region(&info->shape);
    *count = region_cells(&all);
    if (info->shape.ndim == 1 && *count > 0 && *count <= MAX_ATTRIBUTE_BYTES) {
        struct view cells =
            view_dense(*values = calloc((size_t)*count, sizeof **values), &all, dtype_size(info->dtype));
        status = *values ? reader_read(reader, &cells) : status_no_memory();
        for (int64_t i = *count - 1; *values && i >= 0; i--)
            (*values)[i] = cell_load(info->dtype, cells.data, i);
    }
    reader_close(reader);
    return status;
}

static struct status check_coordinate(const char *path, const struct file_ref *target, const char *name)
{
    double *made = NULL, *old = NULL;
    int64_t count = 0, old_count = 0;
    struct status status = read_line(path, name, false, &made, &count);
    if (!failed(status) && made)
        status = read_line(target->path, name, target->follow_links, &old, &old_count);
    for (int64_t i = 0; old && i < count && !failed(status); i++)
        if (count != old_count || islessgreater(made[i], old[i]))
            status = does_not_fit(target, "coordinate", name);
    free(made);
    free(old);
    return status;
}

static struct status add_child(struct publication *publication, const char *path, const char *name, bool removes,
                               struct metadata_change *change)
{
    struct status status = publication_add(publication, removes ? MOVE_REMOVE_STORE : MOVE_STORE, removes ? NULL : path,
                                           publication->target, name, true);
    return failed(status) || name_list_add(removes ? &change->removed : &change->replaced, name) ? status
                                                                                                 : status_no_memory();
}

static struct status plan_child(struct publication *publication, const char *path, const struct export_request *request,
                                const struct old_store *old, const char *name, struct metadata_change *change)
{
    bool is_new_level = change->image && lists_level(change->image, name);
    if (is_new_level && name_list_has(&old->others, name))
        return does_not_fit(request->target, "member", name);
    if (is_variable(request, name))
        return status_ok();
    return json_object_get(old->child_names, name) && !is_new_level ? check_coordinate(path, request->target, name)
                                                                    : add_child(publication, path, name, false, change);
}

static struct status plan_children(struct publication *publication, const char *path,
                                   const struct export_request *request, const struct old_store *old,
                                   struct metadata_change *change)
{
    struct zarr_store draft;
    struct zarr_node root;
    struct name_list made = {0};
    struct status status = zarr_node_open(path, false, &draft, &root);
    if (!failed(status))
        status = zarr_store_children(&draft, "", MOST_CHILDREN, &made);
    change->image = request->target->pyramid.levels > 1 ? json_incref(zarr_multiscale(root.attrs)) : NULL;
    zarr_node_free(&root);
    zarr_store_close(&draft);
    for (const struct export_request *own = request; own && !failed(status); own = own->next)
        if (!failed(status = check_dimensions(old, own)))
            status = add_child(publication, path, own->target->variable, false, change);
    for (size_t i = 0; i < made.names.count && !failed(status); i++)
        status = plan_child(publication, path, request, old, made.names.items[i], change);
    for (size_t i = 0; i < old->levels.names.count && !failed(status); i++)
        if (!name_list_has(&made, old->levels.names.items[i]))
            status = add_child(publication, path, old->levels.names.items[i], true, change);
    name_list_free(&made);
    return status;
}

/* In a bucket, an array may lie under a prefix that is not a group. The export then replaces only its own children, and
 * leaves the rest of the prefix alone. */
static struct status plan_loose_children(struct publication *publication, const char *path,
                                         const struct file_ref *target, bool *planned)
{
    char child[PATH_MAX];
    bool is_group = false;
    struct name_list entries = {0};
    if (!is_bucket_uri(target->path) || !target->variable[0] || !target->overwrite ||
        failed(bucket_find_store(target->path, &is_group)) || is_group ||
        failed(path_join(target->path, target->variable, child)) || failed(bucket_find_store(child, planned)) ||
        !*planned)
        return status_ok();
    struct status status = tree_list(path, true, &entries);
    for (int files = 0; files < 2; files++) {
        for (size_t i = 0; i < entries.names.count && !failed(status); i++) {
            const char *name = entries.names.items[i];
            bool is_file = *name == '.' || strcmp(name, "zarr.json") == 0;
            if (*name && !strchr(name, '/') && is_file == files)
                status = publication_add(publication, is_file ? MOVE_FILE : MOVE_STORE, path, target->path, name, true);
        }
    }
    name_list_free(&entries);
    return status;
}

struct status zarr_plan_moves(struct publication *publication, const char *path, const struct export_request *request)
{
    const struct file_ref *target = request->target;
    struct metadata_change change = {
        .version = strcmp(target->format, "zarr2") == 0 ? 2 : 3, .made = path, .history = request->history};
    struct old_store old;
    int version = 0;
    bool planned = false;
    struct status status = old_store_open(request, &old);
    if (!failed(status) && !failed(status = version_needed(target, &old, &version)) && version &&
        version != change.version)
        status =
            status_error(STATUS_FAILED_PRECONDITION,
                         "the group of \"%.280s\" has changed its version of Zarr; run the job again", target->path);
    change.in_group = old.others.names.count > 0;
    if (!failed(status))
        status = change.in_group ? plan_children(publication, path, request, &old, &change)
                                 : plan_loose_children(publication, path, target, &planned);
    if (!failed(status) && !change.in_group && !planned)
        status = publication_add(publication, MOVE_STORE, path, target->path, "", target->overwrite);
    if (!failed(status) && !change.in_group && !name_list_add(&change.replaced, ""))
        status = status_no_memory();
    if (!failed(status) && version)
        status = zarr_plan_consolidated(publication, target, &change);
    name_list_free(&change.replaced);
    name_list_free(&change.removed);
    json_decref(change.image);
    old_store_close(&old);
    return status;
}
