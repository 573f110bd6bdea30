#include "formats/zarr/consolidated.h"

#include <fcntl.h>
#include <stdlib.h>

#include "core/base/json.h"
#include "formats/cf/cf.h"
#include "formats/zarr/node.h"

struct status zarr_group_above(const struct file_ref *target, char path[PATH_MAX], int *version)
{
    *version = 0;
    size_t length = (size_t)(strrchr(path, '/') - path);
    if (length == 0 || length < target->reach)
        return status_ok();
    path[length] = '\0';
    struct zarr_store store;
    struct zarr_node node;
    struct status status = zarr_node_open(path, target->follow_links, &store, &node);
    *version = failed(status) || node.is_array ? 0 : node.version;
    zarr_node_free(&node);
    zarr_store_close(&store);
    return status.code == STATUS_PERMISSION_DENIED ? status_ok() : status;
}

struct update {
    struct publication *publication;
    const struct file_ref *target;
    const struct metadata_change *change;
    json_t *documents; /* The new documents, by their keys from the target: a node's path, or in version 2 a file's. */
    size_t early_moves;
};

static struct status read_document(const char *root, bool follow_links, const char *name, json_t **document)
{
    struct zarr_store store;
    *document = NULL;
    struct status status = zarr_store_open(root, follow_links, &store);
    if (!failed(status))
        status = zarr_store_json_verbatim(&store, name, document);
    zarr_store_close(&store);
    return status;
}

static json_t *copies_in(int version, const json_t *document)
{
    return json_object_get(version == 2 ? document : json_object_get(document, "consolidated_metadata"), "metadata");
}

static bool lies_in(const char *key, const char *node)
{
    return !*node || path_is_within(key, node);
}

/* Consolidated metadata is flat, so the copy of a group lists no children. */
static json_t *as_copy(const json_t *document)
{
    json_t *copy = json_duplicate(document);
    if (json_object_get(copy, "consolidated_metadata"))
        json_object_set_new(copy, "consolidated_metadata",
                            json_pack("{ss sb s{}}", "kind", "inline", "must_understand", false, "metadata"));
    return copy;
}

static struct status gather_documents(struct update *update)
{
    const struct metadata_change *change = update->change;
    const char *const *names = change->version == 2 ? NAMES(".zarray", ".zattrs", ".zmetadata") : NAMES("zarr.json");
    struct status status = status_ok();
    bool whole = true;
    for (; *names && !failed(status); names++) {
        json_t *document, *copy;
        const char *key;
        status = read_document(change->made, false, *names, &document);
        if (document && !change->in_group && strcmp(*names, ".zmetadata") != 0)
            whole &= json_object_set_new(update->documents, change->version == 2 ? *names : "", as_copy(document)) == 0;
        json_t *copies =
            change->version == 3 || strcmp(*names, ".zmetadata") == 0 ? copies_in(change->version, document) : NULL;
        json_object_foreach (copies, key, copy)
            for (size_t i = 0; i < change->replaced.names.count; i++)
                if (lies_in(key, change->replaced.names.items[i]))
                    whole &= json_object_set(update->documents, key, copy) == 0;
        json_decref(document);
    }
    return whole ? status : status_no_memory();
}

/* Writes a document into the draft, and adds its move. An `early` move comes before those of the children. */
static struct status add_document(struct update *update, const char *uri, const json_t *document, bool early)
{
    struct publication *publication = update->publication;
    char path[PATH_MAX] = "", *text = zarr_json_format_verbatim(document);
    if (!text)
        return status_no_memory();
    struct file file;
    text_append(path, sizeof path, "%s/metadata-%zu", publication->draft, publication->moves.count);
    struct status status = file_open_exact(path, O_WRONLY | O_CREAT | O_EXCL, &file);
    if (!failed(status))
        status = file_write_at(&file, text, strlen(text), 0);
    file_close(&file);
    free(text);
    if (failed(status) || failed(status = publication_add(publication, MOVE_FILE, path, uri, "", true)) || !early)
        return status;
    struct move move = publication->moves.items[--publication->moves.count];
    LIST_INSERT(publication->moves, update->early_moves, move);
    update->early_moves++;
    return status;
}

static struct status read_to_change(struct update *update, const char *group, const char *name, char uri[PATH_MAX],
                                    json_t **document)
{
    *document = NULL;
    struct status status = path_join(group, name, uri);
    if (!failed(status))
        status = publication_add_precondition(update->publication, uri);
    return failed(status) ? status : read_document(group, update->target->follow_links, name, document);
}

static void drop_levels(json_t *attrs, const struct name_list *removed)
{
    json_t *levels = json_object_get(zarr_multiscale(attrs), "datasets");
    for (size_t i = json_array_size(levels); i-- > 0;) {
        const char *path = json_string_value(json_object_get(json_array_get(levels, i), "path"));
        bool gone = false;
        for (size_t r = 0; path && r < removed->names.count; r++)
            gone |= strcmp(path, removed->names.items[r]) == 0;
        if (gone)
            json_array_remove(levels, i);
    }
}

static bool changes_attributes(const struct metadata_change *change)
{
    return change->in_group && (change->removed.names.count > 0 || change->image || change->history);
}

static void change_attributes(json_t *attrs, const struct metadata_change *change)
{
    json_t *image = zarr_multiscale(attrs);
    cf_add_history(attrs, change->history);
    drop_levels(attrs, &change->removed);
    if (!change->image)
        return;
    /* The new levels' transformations already include those of the whole image. */
    json_remove(image, NAMES("coordinateTransformations", "metadata"));
    for (const char *const *key = NAMES("axes", "datasets", "type"); *key; key++)
        json_object_set(image, *key, json_object_get(change->image, *key));
}

static struct status update_attributes_2(struct update *update)
{
    char uri[PATH_MAX];
    json_t *attrs;
    struct status status = read_to_change(update, update->target->path, ".zattrs", uri, &attrs);
    if (failed(status))
        return status;
    change_attributes(attrs = attrs ? attrs : json_object(), update->change);
    status = add_document(update, uri, attrs, false);
    return json_object_set_new(update->documents, ".zattrs", attrs) == 0 ? status : status_no_memory();
}

static const char *joined(char key[PATH_MAX], const char *first, const char *second)
{
    snprintf(key, PATH_MAX, "%s%s%s", first, *first && *second ? "/" : "", second);
    return key;
}

static void drop_copies(json_t *copies, const char *below, const struct name_list *nodes)
{
    char node[PATH_MAX];
    const char *key;
    json_t *copy;
    void *next;
    for (size_t i = 0; i < nodes->names.count; i++)
        json_object_foreach_safe(copies, next, key, copy) if (lies_in(key, joined(node, below, nodes->names.items[i])))
            json_object_del(copies, key);
}

static struct status update_group(struct update *update, const char *group)
{
    const struct metadata_change *change = update->change;
    const char *below = update->target->path + strlen(group), *key;
    char uri[PATH_MAX], whole_key[PATH_MAX];
    json_t *document, *copy;
    below += *below == '/';
    struct status status =
        read_to_change(update, group, change->version == 2 ? ".zmetadata" : "zarr.json", uri, &document);
    json_t *copies = copies_in(change->version, document);
    bool changes_own = document && !*below && change->version == 3 && changes_attributes(change), whole = true;
    if (changes_own) {
        change_attributes(json_ensure_object(document, "attributes"), change);
        whole = json_object_set_new(update->documents, "", as_copy(document)) == 0;
    }
    drop_copies(copies, below, &change->replaced);
    drop_copies(copies, below, &change->removed);
    /* In a bucket the children take long to swap. They are unlisted first, so that no reader takes them for whole
     * meanwhile. */
    if (copies && is_bucket_uri(group) && update->target->overwrite)
        status = add_document(update, uri, document, true);
    json_object_foreach (update->documents, key, copy)
        if (copies && *joined(whole_key, below, key))
            whole &= json_object_set(copies, whole_key, copy) == 0;
    if (!failed(status) && (copies || changes_own))
        status = whole ? add_document(update, uri, document, false) : status_no_memory();
    json_decref(document);
    return status;
}

struct status zarr_plan_consolidated(struct publication *publication, const struct file_ref *target,
                                     const struct metadata_change *change)
{
    struct update update = {publication, target, change, json_object(), 0};
    char group[PATH_MAX];
    int version = change->version;
    text_copy(group, sizeof group, target->path);
    struct status status = gather_documents(&update);
    if (!failed(status) && version == 2 && changes_attributes(change))
        status = update_attributes_2(&update);
    if (!failed(status) && change->in_group)
        status = update_group(&update, group);
    while (!failed(status) && !failed(status = zarr_group_above(target, group, &version)) && version == change->version)
        status = update_group(&update, group);
    json_decref(update.documents);
    return status;
}
