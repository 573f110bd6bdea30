/* Reads part of an array from the workers, in C order, a chunk at a time. */
#ifndef HALOD_SERVER_TRANSFER_DOWNLOAD_H
#define HALOD_SERVER_TRANSFER_DOWNLOAD_H

#include "core/array/array_info.h"
#include "core/numerics/boundary.h"
#include "server/server.h"

struct download_options {
    const char *id, *if_match;
    /* Either a region in NumPy's notation, or with `region` NULL, a shard and layers on both sides of it. */
    const char *region;
    int64_t shard, halo;
    enum boundary boundary;
    double cval;
};

struct download;

/* What a download gives. It may have no axes. */
struct download_contents {
    struct shape shape;
    enum dtype dtype;
    char etag[32]; /* The array's. A shard's cells depend on the number of workers too, so its tag ends in that. */
    struct marker marker;
};

struct status download_open(struct server *server, const struct download_options *options, struct download **out,
                            struct download_contents *contents);

/* Call it before download_read to limit the download to the bytes with start <= offset < stop. It fetches the first
 * chunk, so that most failures show before the answer has begun. */
struct status download_narrow(struct download *download, int64_t start, int64_t stop);

/* Gives the next bytes: `most` of them, unless fewer are left. */
struct status download_read(struct download *download, char *bytes, size_t most, size_t *size);

/* In place of download_read, for a region: writes it in a format, and gives a descriptor of the file to close. */
struct status download_as_file(struct download *download, const char *format, int *fd, int64_t *size);

/* Takes NULL too. */
void download_close(struct download *download);

#endif
