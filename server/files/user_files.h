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

/* Chooses the path of an export's draft, and touches no disk. The caller frees `*draft`. */
struct status export_name_draft(const struct user_files *files, const struct file_ref *target, char **draft);

/* Of the file, or the array in a store, as it is now. 0 for a collection, whose files are the plan's companions. */
struct status import_version(const struct file_ref *import, uint64_t *version);

/* Creates the draft that the workers fill. Whatever comes of it, export_discard follows in the end. A command's draft
 * is its own while `*lock` is open. `history` is the line that a dataset gets. */
struct status export_begin(const struct user_files *files, const struct plan *plan, const char *history,
                           const char *draft, int *lock);

struct publication;

/* Once the workers are done: completes the file, and stages its publication. Heeds formats/io/cancel_token.h. */
struct status export_stage(const struct plan *plan, const char *history, const char *draft,
                           struct publication **publication);

/* The publication of an earlier server's draft, or NULL. */
struct status export_recover(const char *draft, struct publication **publication);

/* Removes what is left of a draft, also one of an earlier server. A path that is not a draft's is left alone. */
void export_discard(const char *draft);

#endif
