#include "formats/vfs/stores.h"

#include "formats/objectstore/bucket.h"

const char *const store_marks[] = {"zarr.json", ".zarray", ".zgroup", ".zmetadata", NULL};

bool disk_is_store(const char *directory)
{
    char path[PATH_MAX];
    for (const char *const *mark = store_marks; *mark; mark++)
        if (!failed(path_join(directory, *mark, path)) && path_exists(path))
            return true;
    return false;
}

struct status bucket_find_store(const char *uri, bool *found)
{
    struct status status = status_ok(), denied = status;
    for (const char *const *mark = store_marks; *mark && !*found && !failed(status); mark++) {
        char key[PATH_MAX];
        status = path_join(uri, *mark, key);
        if (!failed(status) && (status = object_exists(key, found)).code == STATUS_PERMISSION_DENIED) {
            denied = status;
            status = status_ok();
        }
    }
    return failed(status) || *found ? status : denied;
}
