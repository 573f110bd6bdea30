/* For code that runs inside a helper process: its limits on time and memory, and reading by chunks. */
#ifndef HALOD_FORMATS_READ_IN_HELPER_H
#define HALOD_FORMATS_READ_IN_HELPER_H

#include "formats/format.h"

/* The memory that a helper may allocate while it works on this many bytes. */
int64_t isolated_memory_limit(int64_t bytes);

/* In a helper, before it looks at a file of this size. */
void isolated_begin(int64_t file_bytes);

/* In a helper, while it opens a file. Two seconds of CPU time in one place are taken for a loop, so a reader calls this
 * when it has come further, with the seconds that its next step may need beyond those. */
void isolated_progress(double seconds);

/* In a helper: reads a chunk by a function that takes only dense regions within the array. */
struct status isolated_read_part(struct array_file *file, struct coder *coder, const struct view *chunk,
                                 struct status (*read)(struct array_file *, const struct view *));

#endif
