/* Objects in S3 and in Cloud Storage, through the XML API that they share. Any thread may call these. */
#ifndef HALOD_FORMATS_OBJECTSTORE_BUCKET_H
#define HALOD_FORMATS_OBJECTSTORE_BUCKET_H

#include "formats/io/name_list.h"
#include "os/files/file.h"

enum { OBJECT_ETAG_SIZE = 128, SCHEME_LENGTH = 5, LONGEST_KEY = 1024 };

bool is_bucket_uri(const char *name);

/* The error for an object or a file that may not be overwritten. */
static inline struct status target_exists(const char *name)
{
    return status_error(STATUS_ALREADY_EXISTS, "\"%.300s\" exists; choose another name, or set overwrite", name);
}

/* Refuses a URI that does not name a bucket and a key, or whose key a server might take for another. */
struct status bucket_check_uri(const char *uri);

/* `prefixes` is NULL, or ended by NULL; an entry may list several, between commas. They match whole parts of a key. */
bool bucket_allows(const char *const *prefixes, const char *uri);

/* A read of up to `size` bytes from `offset`. A negative `offset` asks for the object's last `size` bytes. */
struct object_range {
    int64_t offset;
    size_t size;
    void *into;
    const char *if_etag; /* If not NULL, the object must still have it. */
    /* The read sets the fields below. */
    size_t received;
    int64_t object_size;
    char etag[OBJECT_ETAG_SIZE];
};

/* NOT_FOUND only if the bucket is there, and says that the object is not. */
struct status object_read(const char *uri, struct object_range *range);

/* Whether the object is there. PERMISSION_DENIED may also mean that it is not, in a bucket that may not be listed. */
struct status object_exists(const char *uri, bool *found);

/* UPLOAD_NEW fails if the object exists, and UPLOAD_OVER replaces it. UPLOAD_IN_STORE is for one of a store's many
 * objects: a cancel does not wait for its response, so the object may still appear afterwards. */
enum upload_kind { UPLOAD_NEW, UPLOAD_OVER, UPLOAD_IN_STORE };

/* The object appears whole or not at all. On entry, `*in_doubt` says whether an earlier upload of this file may have
 * made the object. After a failure, it says whether the object may exist anyway. */
struct status object_upload(const char *path, const char *uri, enum upload_kind kind, bool *in_doubt);

/* Has the object store copy an object within one bucket. */
struct status object_copy(const char *from, const char *to);

struct status object_delete(const char *uri);

/* Deletes an object after a failure or a cancel. It ignores the cancel token, and gives up within seconds. */
struct status object_roll_back(const char *uri);

/* Adds the keys of the objects under `uri`, relative to it. With `folders`, it adds the names of its subfolders
 * instead. It stops soon after `most`. */
struct status bucket_list(const char *uri, bool folders, size_t most, struct name_list *names);

/* Adds the rest of each name that begins with `start`, among the objects of that folder. */
struct status bucket_list_endings(const char *start, size_t most, struct name_list *endings);

/* Adds the names in a folder, whose URI ends with a slash. The names of subfolders end with a slash too. */
struct status bucket_list_folder(const char *uri, size_t most, struct name_list *names);

/* Hashes the listing of everything under `uri` except drafts. The hash changes if any object does. */
struct status bucket_version(const char *uri, uint64_t *version);

#endif
