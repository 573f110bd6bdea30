/* A series is the shape and the names of axes that a TIFF's description gives to its pages. */
#ifndef HALOD_FORMATS_TIFF_SERIES_H
#define HALOD_FORMATS_TIFF_SERIES_H

#include "core/array/file_ref.h"
#include "formats/tiff/layout.h"

enum { MAX_SERIES_AXES = 16 };

struct tiff_series {
    int count; /* The number of axes. 0 if the description says nothing of these pages. */
    int64_t extent[MAX_SERIES_AXES];
    char names[MAX_SERIES_AXES][DIM_NAME_SIZE];
    int64_t *pages;  /* The file's page for each of the series', or NULL if they are the file's first ones. */
    json_t *spacing; /* The size of cells, by the name of the axis. May be NULL. */
    char unit[32];   /* The unit of `spacing`. */
    char name[VARIABLE_SIZE];
    json_t *channels; /* The channels' names. May be NULL. */
    bool has_channel_names, is_of_microscope;
};

void tiff_series_free(struct tiff_series *series);

/* Appends an axis, unless it has one cell and is not Y or X. */
void tiff_series_add(struct tiff_series *series, char name, int64_t extent);

/* Appends the axes of one page. */
void tiff_series_add_page(struct tiff_series *series, const struct tiff_layout *layout);

void tiff_series_set_spacing(struct tiff_series *series, const char *axis, double spacing);

#endif
