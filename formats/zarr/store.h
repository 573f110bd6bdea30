/* The values of a Zarr store, by key: files under a directory, or objects under a prefix. Any thread may call these. */
#ifndef HALOD_FORMATS_ZARR_STORE_H
#define HALOD_FORMATS_ZARR_STORE_H

#include <jansson.h>

#include "formats/objectstore/bucket.h"

enum { ZARR_KEY_SIZE = 1024 };

struct zarr_store {
    const char *root; /* The caller's. */
    int directory;    /* -1 in a bucket. */
    bool follow_links;
};

/* Close it even after an error. */
struct status zarr_store_open(const char *root, bool follow_links, struct zarr_store *store);
void zarr_store_close(struct zarr_store *store);

/* NOT_FOUND if there is no such value. The key has no part that is "." or "..". */
struct status zarr_store_read(const struct zarr_store *store, const char *key, struct object_range *range);

/* The object in the file `name` of a node, whose path is empty or ends with a slash. NULL if there is no such file. */
struct status zarr_store_json(const struct zarr_store *store, const char *node, const char *name, json_t **object);

/* For a document that is written back: zarr_json_format_verbatim restores the numbers that are not JSON's. The caller
 * frees the text. */
struct status zarr_store_json_verbatim(const struct zarr_store *store, const char *key, json_t **object);
char *zarr_json_format_verbatim(const json_t *object);

/* The directories in a node, sorted. Stops soon after `most`. */
struct status zarr_store_children(const struct zarr_store *store, const char *node, size_t most,
                                  struct name_list *children);

#endif
