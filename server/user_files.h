/* The files that jobs import and export, and the rule on where they may be. These may wait on a disk, so they are
 * called without the server's mutex. */
#ifndef HALOD_SERVER_USER_FILES_H
#define HALOD_SERVER_USER_FILES_H

#include "core/job_spec.h"

struct user_files {
    char root[PATH_MAX]; /* Relative paths start here. Empty if jobs may touch no file. */
    bool confined;       /* To the root. */
};

/* With `any_path`, paths are as the shell would take them. Else `root` may be NULL. */
struct status user_files_open(struct user_files *files, const char *root, bool any_path);

struct file_access user_files_access(const struct user_files *files);

/* Creates the draft that the workers fill. The caller frees `*draft`, and removes the file unless it is published. */
struct status export_begin(const struct file_ref *target, const struct array_info *info, char **draft);
struct status export_publish(const struct file_ref *target, const char *draft);

#endif
