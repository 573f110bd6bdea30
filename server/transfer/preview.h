/* Reads two axes of an array, subsampled to the size of a picture. The workers subsample, so only the pixels travel. */
#ifndef HALOD_SERVER_TRANSFER_PREVIEW_H
#define HALOD_SERVER_TRANSFER_PREVIEW_H

#include "core/array/array_info.h"
#include "server/server.h"

struct preview_options {
    const char *id, *if_match;
    const char *region; /* In NumPy's notation. */
    int64_t size;       /* Of the longer side, at most. */
};

struct preview {
    int64_t width, height; /* Either may be 0. */
    int64_t channels;      /* 1, or 3 or 4 for a colour picture. */
    /* In cells: from a pixel to the one below it and to the one on its right, and to its red, green and blue. */
    int64_t row_stride, column_stride, colour_offsets[3];
    json_t *attributes; /* The array's own, which may be NULL. */
    enum dtype dtype;
    struct marker marker;
    void *cells;              /* In the C order of the array's axes. */
    struct short_text region; /* The region whose download gives the same cells. */
    char etag[17];
};

/* Free the preview even after an error. */
struct status preview_read(struct server *server, const struct preview_options *options, struct preview *preview);
void preview_free(struct preview *preview);

#endif
