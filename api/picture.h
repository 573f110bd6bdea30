/* Encodes a preview's cells as a PNG. */
#ifndef HALOD_API_PICTURE_H
#define HALOD_API_PICTURE_H

#include "server/transfer/preview.h"

/* The values that take the first and the last colour. */
struct colour_range {
    double low, high;
};

/* "rgb", "palette", or "scale" for the colour map. */
const char *picture_colouring(const struct preview *preview);

/* Sets each end that is NaN from the cells, leaving out the extreme half percent, which would wash out the rest. */
struct status picture_choose_range(const struct preview *preview, struct colour_range *range);

/* Missing cells are transparent. A preview without cells becomes one transparent pixel. The caller frees `*png`. */
struct status picture_encode(const struct preview *preview, struct colour_range range, char **png, size_t *size);

#endif
