/* Reads and writes OME-XML, the description of an OME-TIFF. */
#ifndef HALOD_FORMATS_TIFF_OME_H
#define HALOD_FORMATS_TIFF_OME_H

#include "formats/tiff/series.h"

/* The chosen image's number, how many images the file has, and the chosen one's first page. */
struct tiff_choice {
    int64_t image, images, page;
};

bool tiff_is_ome(const char *description);

/* Finds the image whose name or number is `variable`, or the first if that is NULL. A description that is not OME-XML
 * has only one image. */
struct status tiff_ome_choose(const char *description, const char *variable, struct tiff_choice *choice);

struct status tiff_ome_parse(const char *xml, int64_t image, const struct tiff_layout *layout, int64_t pages_in_file,
                             struct tiff_series *series);

/* The caller frees the text. NULL if OME cannot express the array, or if out of memory. */
char *tiff_ome_describe(const struct array_info *info, const struct tiff_layout *layout, const json_t *attributes);

#endif
