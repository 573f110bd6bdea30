#include "cli/directories.h"

#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>

#include "core/base/list.h"
#include "os/files/file.h"
#include "os/log.h"

struct status choose_data_dir(const struct settings *settings, char directory[PATH_MAX])
{
    const char *data_home = getenv("XDG_DATA_HOME"), *home = getenv("HOME");
    if (settings->data_dir)
        return path_join(settings->data_dir, "", directory);
    if (data_home && *data_home)
        return path_join(data_home, "halod", directory);
    if (home && *home)
        return path_join(home, ".local/share/halod", directory);
    return status_invalid("--data-dir", "neither XDG_DATA_HOME nor HOME is set; give a directory");
}

struct status choose_directory(const struct settings *settings, const char *given, const char *name,
                               char directory[PATH_MAX])
{
    char data_dir[PATH_MAX];
    if (given)
        return path_join(given, "", directory);
    struct status status = choose_data_dir(settings, data_dir);
    return failed(status) ? status : path_join(data_dir, name, directory);
}

/* The cache belongs to the user and not to a data directory, so that one command's kernels serve the next. */
bool choose_kernel_cache(const struct settings *settings, char directory[PATH_MAX])
{
    const char *cache_home = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (settings->kernel_cache)
        return strcmp(settings->kernel_cache, "none") != 0 && !failed(path_join(settings->kernel_cache, "", directory));
    if (cache_home && *cache_home)
        return !failed(path_join(cache_home, "halod/kernels", directory));
    return home && *home && !failed(path_join(home, ".cache/halod/kernels", directory));
}

void warn_if_catalog_is_remote(const char *data_dir)
{
    static const struct {
        uint32_t magic;
        const char *name;
    } remote[] = {{0x6969, "NFS"},        {0xff534d42, "SMB"},  {0xfe534d42, "SMB"},   {0x00c36400, "CephFS"},
                  {0x0bd00bd0, "Lustre"}, {0x47504653, "GPFS"}, {0x19830326, "BeeGFS"}};
    struct statfs about;
    if (statfs(data_dir, &about) != 0)
        return;
    for (size_t i = 0; i < COUNT_OF(remote); i++)
        if ((uint32_t)about.f_type == remote[i].magic)
            log_event(LOG_WARNING,
                      "--data-dir \"%s\" is on %s, where the catalog can be corrupted; move it to a disk of this host, "
                      "and keep --block-dir on the shared volume",
                      data_dir, remote[i].name);
}
