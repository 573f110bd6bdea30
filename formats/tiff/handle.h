/* Runs libtiff on a byte source, and turns its errors and warnings into a status. */
#ifndef HALOD_FORMATS_TIFF_HANDLE_H
#define HALOD_FORMATS_TIFF_HANDLE_H

#include <tiffio.h>

/* libtiff's macro COMPRESSION_ZSTD clashes with the constant in formats/io/coder.h. */
enum { TIFF_ZSTD = COMPRESSION_ZSTD };
#undef COMPRESSION_ZSTD

#include "formats/vfs/byte_source.h"

/* GeoTIFF's and GDAL's tags, which libtiff does not name. */
enum {
    TAG_PIXEL_SCALE = 33550,
    TAG_TIEPOINTS = 33922,
    TAG_MATRIX = 34264,
    TAG_KEYS = 34735,
    TAG_DOUBLES = 34736,
    TAG_ASCII = 34737,
    TAG_GDAL_METADATA = 42112,
    TAG_GDAL_NODATA = 42113,
    TAG_RPC = 50844,
};

/* For one thread at a time. */
struct tiff_handle {
    TIFF *tiff;
    struct byte_source *source;
    uint64_t position;
    struct status failure; /* Only the first failure is kept, since later ones are its effects. */
};

/* Reads the first page's directory. Close the handle even after an error. */
struct status tiff_handle_open(struct byte_source *source, struct tiff_handle *handle);
void tiff_handle_close(struct tiff_handle *handle);

/* What went wrong since the last call. libtiff carries on after some faults, so this may fail though `succeeded`. */
struct status tiff_handle_outcome(struct tiff_handle *handle, bool succeeded);

/* The values of a tag that libtiff need not know. NULL if the page lacks it, or has it in another type. */
const void *tiff_handle_values(const struct tiff_handle *handle, uint32_t tag, TIFFDataType type, uint32_t *count);

/* Like tiff_handle_values, for text. The caller frees it. */
char *tiff_handle_text(const struct tiff_handle *handle, uint32_t tag);

/* The page's predictor, which libtiff drops unless the page's codec has predictors. */
uint16_t tiff_handle_predictor(struct tiff_handle *handle);

#endif
