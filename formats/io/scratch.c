#include "formats/io/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/text.h"
#include "os/error.h"
#include "os/files/directory.h"
#include "os/random.h"

static char chosen_directory[PATH_MAX];

void scratch_set_directory(const char *directory)
{
    text_copy(chosen_directory, sizeof chosen_directory, directory);
}

struct status scratch_name(char path[PATH_MAX])
{
    const char *directory = chosen_directory[0] ? chosen_directory : directory_for_temporaries();
    char resolved[PATH_MAX], name[32] = "halod-scratch-";
    random_hex(name + strlen(name), 17);
    if (!realpath(directory, resolved))
        return status_error(STATUS_FAILED_PRECONDITION, "the scratch directory \"%.300s\" is gone", directory);
    return path_join(resolved, name, path);
}

struct status scratch_open(bool named, struct file *file)
{
    file->fd = -1;
    struct status status = scratch_name(file->path);
    if (failed(status))
        return status;
    file->fd = open(file->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file->fd < 0)
        return status_from_errno(errno, "cannot create \"%s\"", file->path);
    if (!named)
        unlink(file->path);
    return status;
}
