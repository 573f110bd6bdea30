/* Reads and writes the ImageDescription tag, in tifffile's, ImageJ's or OME's form. */
#ifndef HALOD_FORMATS_TIFF_DESCRIPTION_H
#define HALOD_FORMATS_TIFF_DESCRIPTION_H

#include "formats/tiff/series.h"

/* Free `*series` even after an error. */
struct status tiff_description_parse(const char *description, int64_t image, const struct tiff_layout *layout,
                                     int64_t pages_in_file, struct tiff_series *series);

/* The description from which readers get back this shape and these dims: OME-XML for what is clearly a microscope's
 * stack, else tifffile's JSON. The caller frees it. NULL if out of memory. */
char *tiff_description_format(const struct array_info *info, const struct tiff_layout *layout,
                              const json_t *attributes);

#endif
