/* An export into a file of several variables replaces one, and keeps the others. The old file may be corrupt, so a
 * helper process reads it (see formats/read/isolation.h). */
#ifndef HALOD_FORMATS_WRITE_MERGING_H
#define HALOD_FORMATS_WRITE_MERGING_H

#include "formats/write/draft.h"

#define MERGING_COMMAND "merge-file"

struct merge {
    char format[16];
    char old[PATH_MAX], made[PATH_MAX], merged[PATH_MAX]; /* The target, the new export, and the result. */
    /* The variable to replace; empty for the one that an import would take. */
    char replaced[VARIABLE_SIZE];
    /* The export's further variables. Each replaces the one of its name in the group of `replaced`. */
    int later_variables;
    char history[HISTORY_SIZE];
};

bool merge_is_due(const struct file_ref *target);

/* Sets `merged` to the merged file's path, or leaves it empty if the target has nothing to keep. It can be
 * cancelled. */
struct status merge_with_target(const char *draft, const char *path, const struct export_request *request,
                                char merged[PATH_MAX]);

/* What `halod merge-file` does. Returns its exit status. */
int merging_main(void);

/* Renews the helper's limits. Call it before a step that moves this many bytes. */
void merge_progress(int64_t bytes);

#endif
