#include "formats/tiff/series.h"

#include <stdlib.h>

void tiff_series_free(struct tiff_series *series)
{
    free(series->pages);
    json_decref(series->spacing);
    json_decref(series->channels);
    *series = (struct tiff_series){0};
}

void tiff_series_add(struct tiff_series *series, char name, int64_t extent)
{
    if (extent == 1 && name != 'Y' && name != 'X')
        return;
    series->names[series->count][0] = name;
    series->extent[series->count++] = extent;
}

void tiff_series_add_page(struct tiff_series *series, const struct tiff_layout *layout)
{
    for (int role = 0; role < TIFF_ROLES; role++)
        tiff_series_add(series, "SYXS"[role], layout -> extent[role]);
}

void tiff_series_set_spacing(struct tiff_series *series, const char *axis, double spacing)
{
    if (!isfinite(spacing) || spacing <= 0)
        return;
    series->spacing = series->spacing ? series->spacing : json_object();
    json_object_set_new(series->spacing, axis, json_real(spacing));
}
