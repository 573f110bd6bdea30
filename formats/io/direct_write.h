/* Writing encoded chunks. An export is synced anyway, so large writes go straight to the disk where the file system
 * lets them: filling the page cache can take as much processor time as the compression does. */
#ifndef HALOD_FORMATS_IO_DIRECT_WRITE_H
#define HALOD_FORMATS_IO_DIRECT_WRITE_H

#include "formats/io/coder.h"
#include "os/files/file.h"

/* Writes at the end of a file that no other thread is using. It is fastest if `bytes` and `offset` are aligned to
 * DIRECT_ALIGNMENT, as a coder's and a chunk's buffers are. */
struct status direct_write(const struct file *file, const void *bytes, size_t size, int64_t offset);

/* Appends records to a file that other processes append to as well. There may be gaps between them. */
struct appender;

/* Pass `durable` as false for a file that is only read back and removed. Such a file stays in the page cache. */
struct status appender_open(const char *path, bool durable, struct appender **out);
void appender_close(struct appender *appender); /* Accepts NULL. */

/* Many threads may call this, each with its own coder. Once the record is written, its offset and its size are stored
 * as two uint64_t at `entry_offset` in the file. */
struct status appender_add(struct appender *appender, const struct coder *coder, const void *bytes, size_t size,
                           int64_t entry_offset);

/* Writes the records that are still held. */
struct status appender_finish(struct appender *appender);

#endif
