/* Chooses the directories in which a host keeps its data. */
#ifndef HALOD_CLI_DIRECTORIES_H
#define HALOD_CLI_DIRECTORIES_H

#include <limits.h>

#include "cli/settings.h"

struct status choose_data_dir(const struct settings *settings, char directory[PATH_MAX]);

/* `given`, or if that is NULL, `name` in the data directory. */
struct status choose_directory(const struct settings *settings, const char *given, const char *name,
                               char directory[PATH_MAX]);

/* False if compiled kernels are not to be kept, or the user has no home for them. */
bool choose_kernel_cache(const struct settings *settings, char directory[PATH_MAX]);

/* SQLite's write-ahead log does not work on a network file system. Call this once the directory exists. */
void warn_if_catalog_is_remote(const char *data_dir);

#endif
