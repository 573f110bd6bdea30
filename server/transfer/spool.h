/* An upload in a format that cannot be read as it arrives. Errors name the body, or the variable. */
#ifndef HALOD_SERVER_TRANSFER_SPOOL_H
#define HALOD_SERVER_TRANSFER_SPOOL_H

#include "formats/read/reader.h"
#include "server/arrays/data_connections.h"

/* All zero is an empty one. */
struct spool {
    const struct format *format; /* Set once `file` is open. */
    struct file file;
    int64_t size;
    struct reader *reader;
};

/* The first call has FORMAT_HEAD_BYTES, or the whole body, and refuses what is of no format. */
struct status spool_append(struct spool *spool, const void *bytes, size_t size);

/* Opens `reader`, once the body is whole. `variable` may be NULL. */
struct status spool_read(struct spool *spool, const char *variable, const struct read_choices *choices);

/* Sends all cells to the workers, through a buffer of RELAY_BYTES. */
struct status spool_send(struct spool *spool, struct data_connections *connections, char *buffer);

void spool_close(struct spool *spool);

#endif
