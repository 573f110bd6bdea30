/* The files that an import's `uri` stands for: a path, a pattern, @ and a file that lists such, or a list of any. No
 * folder is looked into that the job may not touch. */
#ifndef HALOD_SERVER_FILES_PATTERNS_H
#define HALOD_SERVER_FILES_PATTERNS_H

#include "formats/collection/collection.h"
#include "server/files/user_files.h"

/* Gives at least one. A pattern's are in the order of the numbers in their names. Free the list, which starts as all
 * zero, even after an error. Heeds the cancel token. */
struct status file_list_expand(const struct user_files *files, const json_t *uri, struct file_list *list);
void file_list_free(struct file_list *list);

#endif
