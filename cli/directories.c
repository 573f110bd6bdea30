#include "cli/directories.h"

#include <stdlib.h>
#include <string.h>

#include "os/file.h"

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

/* It is the user's and not the data directory's, so that one command leaves its kernels for the next. */
bool choose_kernel_cache(const struct settings *settings, char directory[PATH_MAX])
{
    const char *cache_home = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (settings->kernel_cache)
        return strcmp(settings->kernel_cache, "none") != 0 && !failed(path_join(settings->kernel_cache, "", directory));
    if (cache_home && *cache_home)
        return !failed(path_join(cache_home, "halod/kernels", directory));
    return home && *home && !failed(path_join(home, ".cache/halod/kernels", directory));
}
