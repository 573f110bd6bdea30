/* The values of a Zarr store, by key: files under a directory, or objects under a prefix. Any thread may call these. */
#ifndef HALOD_FORMATS_ZARR_STORE_H
#define HALOD_FORMATS_ZARR_STORE_H

#include <jansson.h>

#include "formats/objectstore/bucket.h"

enum { ZARR_KEY_SIZE = 1024 };

struct zarr_store {
    const char *root; /* Owned by the caller. */
    int directory;    /* -1 in a bucket. */
    bool follow_links;
};

/* Close the store even after an error. */
struct status zarr_store_open(const char *root, bool follow_links, struct zarr_store *store);
void zarr_store_close(struct zarr_store *store);

/* NOT_FOUND if there is no such value. The key has no part that is "." or "..". */
struct status zarr_store_read(const struct zarr_store *store, const char *key, struct object_range *range);

/* Reads the JSON object in the file `name` of a node, whose path is empty or ends with a slash. `*object` is NULL if
 * there is no such file. */
struct status zarr_store_json(const struct zarr_store *store, const char *node, const char *name, json_t **object);

/* These two read and format a document that is written back, and keep the numbers that JSON lacks, such as NaN, as they
 * were. The caller frees the text. */
struct status zarr_store_json_verbatim(const struct zarr_store *store, const char *key, json_t **object);
char *zarr_json_format_verbatim(const json_t *object);

/* Lists the directories in a node, sorted. It stops soon after `most`. */
struct status zarr_store_children(const struct zarr_store *store, const char *node, size_t most,
                                  struct name_list *children);

#endif
