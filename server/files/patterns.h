/* Expands an import's `uri` to files. It is a path, a pattern, @ and a file that lists those, or a JSON list of any of
 * these. Folders that the job may not touch are never listed. */
#ifndef HALOD_SERVER_FILES_PATTERNS_H
#define HALOD_SERVER_FILES_PATTERNS_H

#include "formats/collection/collection.h"
#include "server/files/user_files.h"

/* Gives at least one file. A pattern's matches are sorted by the numbers in their names. The list must start as all
 * zero, and be freed even after an error. Checks the thread's cancel token. */
struct status file_list_expand(const struct user_files *files, const json_t *uri, struct file_list *list);
void file_list_free(struct file_list *list);

#endif
