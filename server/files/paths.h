/* Resolves the names that a job gives to paths, and checks that the job may touch them. */
#ifndef HALOD_SERVER_FILES_PATHS_H
#define HALOD_SERVER_FILES_PATHS_H

#include "server/files/user_files.h"

/* The path without links, or the object's URI; an error if it is not under the files root or in an allowed bucket. Only
 * its last part need not exist. */
struct status path_locate(const struct user_files *files, const char *uri, char path[PATH_MAX]);

/* The same for an export, whose folders need not exist either. Sets `path` and `existing`. */
struct status path_locate_target(const struct user_files *files, const char *uri, struct file_ref *target);

/* The length of the shortest prefix of `path` that the job may touch. */
size_t path_reach(const struct user_files *files, const char *path);

/* Sets which other files and buckets a located file may refer to. */
void path_set_reach(const struct user_files *files, struct file_ref *file);

/* Gives the target, or the outermost of its folders that has yet to be made. The export's draft lies beside that. */
const char *path_first_new_part(const struct file_ref *target, char path[PATH_MAX]);

#endif
