/* The shape that a TIFF's description gives to its pages: tifffile's own, ImageJ's or OME's. */
#ifndef HALOD_FORMATS_TIFF_SERIES_H
#define HALOD_FORMATS_TIFF_SERIES_H

#include "core/array/file_ref.h"
#include "formats/tiff/layout.h"

enum { MAX_SERIES_AXES = 16 };

struct tiff_series {
    int count; /* Of axes. 0 if the description says nothing of these pages. */
    int64_t extent[MAX_SERIES_AXES];
    char names[MAX_SERIES_AXES][DIM_NAME_SIZE];
    int64_t *pages;  /* The file's page for each of the series', or NULL if they are the file's first ones. */
    json_t *spacing; /* Of cells, by the name of the axis. May be NULL. */
    char unit[32];   /* Of the spacing. */
    char name[VARIABLE_SIZE];
    json_t *channels; /* Their names. May be NULL. */
    bool has_channel_names, is_of_microscope;
};

/* One of the images in OME-XML. */
struct tiff_choice {
    int64_t image, images, page;
};

/* Free `*series` even after an error. */
struct status tiff_series_parse(const char *description, int64_t image, const struct tiff_layout *layout,
                                int64_t pages_in_file, struct tiff_series *series);
void tiff_series_free(struct tiff_series *series);

/* Appends an axis, unless it has one cell and is not Y or X. */
void tiff_series_add(struct tiff_series *series, char name, int64_t extent);

/* Appends the axes of one page. */
void tiff_series_add_page(struct tiff_series *series, const struct tiff_layout *layout);

void tiff_series_set_spacing(struct tiff_series *series, const char *axis, double spacing);

/* In formats/tiff/ome.c. */
bool tiff_is_ome(const char *description);

/* Finds the image with the name or number `variable`, or with NULL the first. Any other description has only one. */
struct status tiff_ome_choose(const char *description, const char *variable, struct tiff_choice *choice);
struct status tiff_ome_parse(const char *xml, int64_t image, const struct tiff_layout *layout, int64_t pages_in_file,
                             struct tiff_series *series);

/* The description from which readers get back this shape and these dims: OME-XML for what is clearly a microscope's
 * stack, else tifffile's JSON. The caller frees it. NULL if out of memory. */
char *tiff_series_describe(const struct array_info *info, const struct tiff_layout *layout, const json_t *attributes);

/* NULL also if OME cannot express the array. */
char *tiff_ome_describe(const struct array_info *info, const struct tiff_layout *layout, const json_t *attributes);

#endif
