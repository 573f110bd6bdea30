#include "formats/vfs/listing.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>

#include "core/base/text.h"
#include "formats/objectstore/bucket.h"
#include "os/error.h"

enum { MOST_NAMES = 2000000 };

struct status directory_list_endings(const char *folder, const char *start, struct name_list *endings)
{
    DIR *directory = opendir(folder);
    if (!directory)
        return status_from_errno(errno, "cannot list \"%s\"", folder);
    bool whole = true;
    for (const struct dirent *entry; whole && endings->names.count < MOST_NAMES && (entry = readdir(directory));)
        if (strncmp(entry->d_name, start, strlen(start)) == 0)
            whole = name_list_add(endings, entry->d_name + strlen(start));
    closedir(directory);
    return whole ? status_ok() : status_no_memory();
}

struct status folder_list(const char *folder, struct name_list *names)
{
    struct status status = is_bucket_uri(folder) ? bucket_list_folder(folder, MOST_NAMES, names)
                                                 : directory_list_endings(folder, "", names);
    if (failed(status) || names->names.count < MOST_NAMES)
        return status;
    return status_error(STATUS_INVALID_ARGUMENT, "\"%.250s\" has %d names or more; list the files in its place", folder,
                        MOST_NAMES);
}
