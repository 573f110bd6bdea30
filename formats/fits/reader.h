/* What runs in a helper process, with CFITSIO. */
#ifndef HALOD_FORMATS_FITS_READER_H
#define HALOD_FORMATS_FITS_READER_H

#include "formats/write/merging.h"

#ifdef HALOD_HAS_FITS
#include <fitsio.h>

struct status fits_status(int code);

/* Moves to the first image that has cells, or to the one with this EXTNAME or number, counting from 0. */
struct status fits_choose_image(fitsfile *fits, const char *wanted);

/* Reads the cards of the current image, and the extensions that they name. It leaves `fits` on that image. */
struct status fits_describe(fitsfile *fits, struct byte_source *source, json_t **attributes);

struct status fits_merge(struct byte_source *source, const struct merge *merge);

#endif
#endif
