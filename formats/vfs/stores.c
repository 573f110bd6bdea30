#include "formats/vfs/stores.h"

#include "formats/objectstore/bucket.h"

const char *const store_metadata_names[] = {"zarr.json", ".zarray", ".zgroup", ".zmetadata", NULL};

bool disk_is_store(const char *directory)
{
    char path[PATH_MAX];
    for (const char *const *name = store_metadata_names; *name; name++)
        if (!failed(path_join(directory, *name, path)) && path_exists(path))
            return true;
    return false;
}

struct status bucket_find_store(const char *uri, bool *found)
{
    struct status status = status_ok(), denied = status;
    for (const char *const *name = store_metadata_names; *name && !*found && !failed(status); name++) {
        char key[PATH_MAX];
        status = path_join(uri, *name, key);
        if (!failed(status) && (status = object_exists(key, found)).code == STATUS_PERMISSION_DENIED) {
            denied = status;
            status = status_ok();
        }
    }
    return failed(status) || *found ? status : denied;
}
