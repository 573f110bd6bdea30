/* An export grows as a hidden draft beside its target. These create a draft, stage it for publication, and remove
 * it. */
#ifndef HALOD_SERVER_FILES_EXPORT_DRAFT_H
#define HALOD_SERVER_FILES_EXPORT_DRAFT_H

#include "server/files/user_files.h"

struct publication;

/* Chooses the path of an export's draft, and touches no disk. The caller frees `*draft`. */
struct status export_name_draft(const struct user_files *files, const struct file_ref *target, char **draft);

/* Creates the draft that the workers fill. Whatever comes of it, export_discard follows in the end. A command's draft
 * is its own while `*lock` is open. `history` is the line that a dataset gets. */
struct status export_begin(const struct user_files *files, const struct plan *plan, const char *history,
                           const char *draft, int *lock);

/* Once the workers are done: completes the file, and stages its publication. Heeds formats/io/cancel_token.h. */
struct status export_stage(const struct plan *plan, const char *history, const char *draft,
                           struct publication **publication);

/* The publication of an earlier server's draft, or NULL. */
struct status export_recover(const char *draft, struct publication **publication);

/* Removes what is left of a draft, also one of an earlier server. A path that is not a draft's is left alone. */
void export_discard(const char *draft);

#endif
