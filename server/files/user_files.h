/* The files that jobs import and export, and the rule on where they may be. These may wait on a disk or a network, so
 * they are called without the server's mutex. */
#ifndef HALOD_SERVER_FILES_USER_FILES_H
#define HALOD_SERVER_FILES_USER_FILES_H

#include "core/ops/job_spec.h"
#include "server/server.h"

struct user_files {
    char root[PATH_MAX];        /* Relative paths start here. Empty if jobs may touch no file. */
    bool confined;              /* To the root, and to the buckets. */
    const char *const *buckets; /* As in struct server_options. */
    char staging[PATH_MAX];     /* Where the draft of an object grows. */
};

/* With `any_path`, paths are as the shell would take them. */
struct status user_files_open(struct user_files *files, const struct server_options *options);

struct file_access user_files_access(const struct user_files *files);

/* Of the file, or the array in a store, as it is now. 0 for a collection, whose files are the plan's companions. */
struct status import_version(const struct file_ref *import, uint64_t *version);

#endif
