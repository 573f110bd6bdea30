#include "formats/zarr/node.h"
#include "formats/cf/cf.h"

/* A group with more children than this is not inspected child by child, which would be slow in a bucket. */
enum { MOST_CHILDREN = 40, LONGEST_PATH = ZARR_KEY_SIZE - 128 };

void zarr_node_free(struct zarr_node *node)
{
    json_decref(node->document);
    json_decref(node->attrs);
    *node = (struct zarr_node){0};
}

static struct status read_node(const struct zarr_store *store, int version, struct zarr_node *node)
{
    struct status status = status_ok();
    if (version != 2)
        status = zarr_store_json(store, node->path, "zarr.json", &node->document);
    if (node->document) {
        const char *type = json_string_value(json_object_get(node->document, "node_type"));
        node->version = 3;
        node->is_array = !type || strcmp(type, "group") != 0;
        node->attrs = json_incref(json_object_get(node->document, "attributes"));
    } else if (!failed(status) && version != 3) {
        status = zarr_store_json(store, node->path, ".zarray", &node->document);
        node->is_array = node->document;
        if (!failed(status) && !node->document)
            status = zarr_store_json(store, node->path, ".zgroup", &node->document);
        node->version = node->document ? 2 : 0;
        if (node->document)
            status = zarr_store_json(store, node->path, ".zattrs", &node->attrs);
    }
    if (!json_is_object(node->attrs)) {
        json_decref(node->attrs);
        node->attrs = json_object();
    }
    return failed(status) || node->attrs ? status : status_no_memory();
}

struct status zarr_node_open(const char *root, bool follow_links, struct zarr_store *store, struct zarr_node *node)
{
    *node = (struct zarr_node){0};
    struct status status = zarr_store_open(root, follow_links, store);
    if (!failed(status))
        status = read_node(store, 0, node);
    /* Something that is not a store, or is a corrupt one, counts as absent. */
    if (status.code != STATUS_NOT_FOUND && status.code != STATUS_INVALID_ARGUMENT)
        return status;
    zarr_node_free(node);
    return status_ok();
}

struct status zarr_node_child(const struct zarr_store *store, const struct zarr_node *group, const char *name,
                              struct zarr_node *node)
{
    *node = (struct zarr_node){0};
    if (!name || strlen(group->path) + strlen(name) > LONGEST_PATH)
        return status_ok();
    text_copy(node->path, sizeof node->path, group->path);
    for (size_t length; (length = strcspn(name += strspn(name, "/"), "/")); name += length) {
        if (length <= 2 && strspn(name, ".") >= length)
            return status_ok();
        text_append(node->path, sizeof node->path, "%.*s/", (int)length, name);
    }
    return strcmp(node->path, group->path) == 0 ? status_ok() : read_node(store, group->version, node);
}

struct long_text zarr_node_name(const struct zarr_node *node)
{
    struct long_text name;
    size_t end = strlen(node->path), start = end -= end > 0;
    while (start > 0 && node->path[start - 1] != '/')
        start--;
    snprintf(name.text, sizeof name.text, "%.*s", (int)(end - start), node->path + start);
    text_make_utf8(name.text);
    return name;
}

json_t *zarr_node_dims(const struct zarr_node *array)
{
    json_t *names = json_object_get(array->document, "dimension_names");
    return json_is_array(names) ? names : json_object_get(array->attrs, "_ARRAY_DIMENSIONS");
}

/* Adds to `auxiliaries` the children that cannot be the data, such as coordinates and scalars. */
static struct status sort_children(const struct zarr_store *store, const struct zarr_node *group,
                                   const struct name_list *children, json_t *auxiliaries)
{
    struct status status = status_ok();
    for (size_t i = 0; i < children->names.count && !failed(status); i++) {
        const char *name = children->names.items[i];
        struct zarr_node child;
        status = zarr_node_child(store, group, name, &child);
        size_t ndim = json_array_size(json_object_get(child.document, "shape"));
        const char *first_dim = json_string_value(json_array_get(zarr_node_dims(&child), 0));
        if (!child.version || (child.is_array && ndim == 0) || (ndim == 1 && first_dim && strcmp(first_dim, name) == 0))
            json_object_set_new_nocheck(auxiliaries, name, json_true());
        cf_add_auxiliaries(child.attrs, auxiliaries);
        zarr_node_free(&child);
    }
    return status;
}

static struct status list_variables(const struct zarr_store *store, const struct zarr_node *group,
                                    struct name_list *variables)
{
    struct name_list children = {0};
    json_t *auxiliaries = json_object();
    struct status status =
        auxiliaries ? zarr_store_children(store, group->path, MOST_CHILDREN, &children) : status_no_memory();
    if (!failed(status) && children.names.count < MOST_CHILDREN)
        status = sort_children(store, group, &children, auxiliaries);
    for (size_t i = 0; i < children.names.count && !failed(status); i++)
        if (!json_object_get(auxiliaries, children.names.items[i]) &&
            !name_list_add(variables, children.names.items[i]))
            status = status_no_memory();
    json_decref(auxiliaries);
    name_list_free(&children);
    return status;
}

static struct status offer(const char *problem, const struct zarr_node *group, const struct name_list *variables)
{
    char choices[280] = "";
    size_t shown = 0, count = variables->names.count;
    for (; shown < count && strlen(choices) < sizeof choices / 4 * 3; shown++)
        text_append(choices, sizeof choices, "%s%s%s", shown ? (shown + 1 < count ? ", " : " or ") : "", group->path,
                    variables->names.items[shown]);
    if (count == 0)
        return status_invalid("variable", "%s, and it has no variable to choose", problem);
    return status_invalid("variable", "%s; set variable to %s%s", problem, choices, shown < count ? " or another" : "");
}

/* Reads the child `name`. If that is NULL, it takes OME-Zarr's finest level, or the group's only variable. */
static struct status enter(const struct zarr_store *store, const struct zarr_node *group, const char *name,
                           struct zarr_node *child)
{
    const json_t *finest = json_array_get(json_object_get(zarr_multiscale(group->attrs), "datasets"), 0);
    name = name ? name : json_string_value(json_object_get(finest, "path"));
    struct status status = zarr_node_child(store, group, name, child);
    if (failed(status) || child->version)
        return status;
    struct name_list variables = {0};
    status = list_variables(store, group, &variables);
    zarr_node_free(child);
    if (!failed(status) && !name && variables.names.count == 1)
        status = zarr_node_child(store, group, variables.names.items[0], child);
    char problem[140] = "the Zarr store is a group";
    if (name)
        snprintf(problem, sizeof problem, "the Zarr group has no \"%.100s\"", name);
    if (!failed(status) && !child->version)
        status = offer(problem, group, &variables);
    name_list_free(&variables);
    return status;
}

/* The group just above an array has its coordinates. */
static struct status find_parent(const struct zarr_store *store, const struct zarr_node *array, struct zarr_node *group)
{
    struct zarr_node parent = {0};
    text_copy(parent.path, strlen(array->path), array->path);
    char *slash = strrchr(parent.path, '/');
    *(slash ? slash + 1 : parent.path) = '\0';
    if (strcmp(parent.path, group->path) == 0 || zarr_multiscale(group->attrs))
        return status_ok();
    zarr_node_free(group);
    *group = parent;
    return read_node(store, array->version, group);
}

struct status zarr_node_choose(const struct zarr_store *store, const char *variable, struct zarr_node *group,
                               struct zarr_node *array)
{
    *group = *array = (struct zarr_node){0};
    struct status status = read_node(store, 0, array);
    if (!failed(status) && !array->version && store->directory < 0)
        return status_error(STATUS_NOT_FOUND, "there is no object, and no Zarr store, at \"%.300s\"", store->root);
    if (!failed(status) && !array->version)
        return status_error(STATUS_INVALID_ARGUMENT,
                            "\"%.280s\" is a directory without a zarr.json, .zarray or .zgroup; name a file or a Zarr "
                            "store",
                            store->root);
    if (!failed(status) && array->is_array && variable)
        return status_invalid("variable", "the Zarr store is one array, so it has no \"%.100s\"; leave out variable",
                              variable);
    for (; !failed(status) && !array->is_array; variable = NULL) {
        zarr_node_free(group);
        *group = *array;
        status = enter(store, group, variable, array);
    }
    return failed(status) || !group->version ? status : find_parent(store, array, group);
}
