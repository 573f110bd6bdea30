/* The arrays and groups of a Zarr store, and the choice of one array among them. */
#ifndef HALOD_FORMATS_ZARR_NODE_H
#define HALOD_FORMATS_ZARR_NODE_H

#include "formats/zarr/metadata.h"
#include "formats/zarr/ome.h"
#include "formats/zarr/store.h"

/* An array or a group. All zero is a node that does not exist. */
struct zarr_node {
    char path[ZARR_KEY_SIZE]; /* Empty, or ended by a slash. */
    int version;
    bool is_array;
    json_t *document, *attrs; /* `attrs` is an object. */
};

void zarr_node_free(struct zarr_node *node);

/* Opens a store, and reads its root, which need not exist. Close and free both even after an error. */
struct status zarr_node_open(const char *root, bool follow_links, struct zarr_store *store, struct zarr_node *node);

/* Reads a group's child. `name` may have several parts; if it would leave the group, the node does not exist. Free the
 * node even after an error. */
struct status zarr_node_child(const struct zarr_store *store, const struct zarr_node *group, const char *name,
                              struct zarr_node *node);

/* Finds the array that `variable` names, and its group, if any. If `variable` is NULL or names a group, the array is
 * that group's only variable, or the finest level of OME-Zarr. Free both nodes even after an error. */
struct status zarr_node_choose(const struct zarr_store *store, const char *variable, struct zarr_node *group,
                               struct zarr_node *array);

/* The last part of the node's path. */
struct long_text zarr_node_name(const struct zarr_node *node);

/* The list of the names of an array's axes, or NULL. */
json_t *zarr_node_dims(const struct zarr_node *array);

#endif
