/* Writing encoded chunks. An export is synced anyway, so large writes go straight to the disk where the file system
 * lets them: filling the page cache can take as much processor time as the compression does. */
#ifndef HALOD_FORMATS_IO_DIRECT_WRITE_H
#define HALOD_FORMATS_IO_DIRECT_WRITE_H

#include "formats/io/coder.h"
#include "os/file.h"

/* Writes bytes that become the end of a file, which no other thread uses meanwhile. It is fastest if they and `offset`
 * are aligned to DIRECT_ALIGNMENT, as a coder's and a chunk's buffers are. */
struct status direct_write(const struct file *file, const void *bytes, size_t size, int64_t offset);

/* Appends records to a file that other processes append to as well. There may be gaps between them. */
struct appender;

/* A file that is only read back and removed is not `durable`, and is left to the page cache. */
struct status appender_open(const char *path, bool durable, struct appender **out);
void appender_close(struct appender *appender); /* Takes NULL too. */

/* From many threads, each with its own coder. When the record has its place, that and its size are written, as two
 * uint64_t, at `entry_offset` in the file. */
struct status appender_add(struct appender *appender, const struct coder *coder, const void *bytes, size_t size,
                           int64_t entry_offset);

/* Writes the records that are still held. */
struct status appender_finish(struct appender *appender);

#endif
