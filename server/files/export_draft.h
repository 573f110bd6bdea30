/* An export grows as a hidden draft beside its target. These create a draft, stage it for publication, and remove
 * it. */
#ifndef HALOD_SERVER_FILES_EXPORT_DRAFT_H
#define HALOD_SERVER_FILES_EXPORT_DRAFT_H

#include "server/files/user_files.h"

struct publication;

/* Chooses the path of an export's draft, and touches no disk. The caller frees `*draft`. */
struct status export_name_draft(const struct user_files *files, const struct file_ref *target, char **draft);

/* Creates the draft that the workers fill. Call export_discard in the end, even after an error. In a one-off command,
 * other processes leave the draft alone while `*lock` is open. `history` is the line to add to a dataset's history. */
struct status export_begin(const struct user_files *files, const struct plan *plan, const char *history,
                           const char *draft, int *lock);

/* Once the workers are done: completes the file, and stages its publication. Checks the thread's cancel token. */
struct status export_stage(const struct plan *plan, const char *history, const char *draft,
                           struct publication **publication);

/* The publication of an earlier server's draft, or NULL. */
struct status export_recover(const char *draft, struct publication **publication);

/* Removes what is left of a draft, also one of an earlier server. A path that is not a draft's is left alone. */
void export_discard(const char *draft);

#endif
