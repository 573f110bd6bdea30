/* A spool collects an upload in a scratch file, for formats that cannot be read as they arrive. Its errors name the
 * body or the variable. */
#ifndef HALOD_SERVER_TRANSFER_SPOOL_H
#define HALOD_SERVER_TRANSFER_SPOOL_H

#include "formats/read/reader.h"
#include "server/arrays/data_connections.h"

/* All zero is an empty spool. */
struct spool {
    const struct format *format; /* Set once `file` is open. */
    struct file file;
    int64_t size;
    struct reader *reader;
};

/* The first call must bring FORMAT_HEAD_BYTES, or the whole body. It fails if those are of no known format. */
struct status spool_append(struct spool *spool, const void *bytes, size_t size);

/* Opens `reader`, once the body is whole. `variable` may be NULL. */
struct status spool_read(struct spool *spool, const char *variable, const struct read_choices *choices);

/* Sends all cells to the workers, through a buffer of DATA_CHUNK_BYTES. */
struct status spool_send(struct spool *spool, struct data_connections *connections, char *buffer);

void spool_close(struct spool *spool);

#endif
