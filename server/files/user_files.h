/* The rules on where jobs' files may be, and the planner's access to them. These functions may wait on a disk or a
 * network, so they are called without the server's mutex. */
#ifndef HALOD_SERVER_FILES_USER_FILES_H
#define HALOD_SERVER_FILES_USER_FILES_H

#include "core/ops/job_spec.h"
#include "server/server.h"

struct user_files {
    char root[PATH_MAX];        /* Relative paths start here. Empty if jobs may touch no file. */
    bool confined;              /* Jobs may touch only the root and the buckets. */
    const char *const *buckets; /* As in struct server_options. */
    char staging[PATH_MAX];     /* Holds the drafts of exports to buckets. */
};

/* With `any_path`, paths are as the shell would take them. */
struct status user_files_open(struct user_files *files, const struct server_options *options);

struct file_access user_files_access(const struct user_files *files);

/* Gives the present version of the file, or of the array in a store. It is 0 for a collection, whose files are the
 * plan's companions. */
struct status import_version(const struct file_ref *import, uint64_t *version);

#endif
