/* For code that runs inside a helper process: its limits on time and memory, and reading by chunks. */
#ifndef HALOD_FORMATS_READ_IN_HELPER_H
#define HALOD_FORMATS_READ_IN_HELPER_H

#include "formats/format.h"

/* The memory that a helper may allocate while it works on this many bytes. */
int64_t isolated_memory_limit(int64_t bytes);

/* Sets the limits for a file of this size. Call it before looking at the file. */
void isolated_begin(int64_t file_bytes);

/* Renews the time limit while a file is opened. Two seconds of CPU time without a call are taken for an endless loop.
 * `seconds` is the extra time that the next step may need. */
void isolated_progress(double seconds);

/* Reads a chunk with a `read` function that takes only dense regions within the array. */
struct status isolated_read_part(struct array_file *file, struct coder *coder, const struct view *chunk,
                                 struct status (*read)(struct array_file *, const struct view *));

#endif
