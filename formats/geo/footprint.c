#include "formats/geo/footprint.h"

#ifdef HALOD_HAS_GDAL
#include <stdlib.h>

#include "core/array/coverage.h"
#include "formats/read/in_helper.h"

static double number_in(const CPLXMLNode *rectangle, const char *name)
{
    return fmax(fmin(strtod(gdal.CPLGetXMLValue(rectangle, name, "0"), NULL), INT32_MAX), INT32_MIN);
}

/* False for a source that does not say where it goes. */
static bool add_source(struct footprint *footprint, const char *item)
{
    CPLXMLNode *source = gdal.CPLParseXMLString(item + strcspn(item, "<"));
    const CPLXMLNode *rectangle = source ? gdal.CPLGetXMLNode(source, "DstRect") : NULL;
    struct region box = {.stop = {1, 1, 1}};
    for (int axis = ROW_AXIS; rectangle && axis <= LAST_AXIS; axis++) {
        double start = number_in(rectangle, axis == ROW_AXIS ? "yOff" : "xOff");
        double size = number_in(rectangle, axis == ROW_AXIS ? "ySize" : "xSize");
        box = region_with(&box, axis, llround(start), llround(start + size));
    }
    gdal.CPLDestroyXMLNode(source);
    return rectangle && LIST_APPEND(footprint->boxes, box);
}

struct footprint footprint_of(GDALDatasetH dataset)
{
    struct footprint footprint = {0};
    bool known = true;
    for (int band = 1; band <= gdal.GDALGetRasterCount(dataset) && known; band++) {
        isolated_progress(INFINITY);
        char **sources = gdal.GDALGetMetadata(gdal.GDALGetRasterBand(dataset, band), "vrt_sources");
        for (known = sources && *sources; known && *sources; sources++)
            known = add_source(&footprint, *sources);
    }
    struct region whole = {.stop = {1, 1, 1, gdal.GDALGetRasterYSize(dataset), gdal.GDALGetRasterXSize(dataset)}};
    footprint.has_gaps = known && !boxes_cover(footprint.boxes.items, footprint.boxes.count, &whole);
    return footprint;
}

void footprint_paint(const struct footprint *footprint, const struct view *into)
{
    view_fill(into, &into->region, &(uint8_t){0});
    for (size_t i = 0; i < footprint->boxes.count; i++) {
        struct region shared = region_intersect(&footprint->boxes.items[i], &into->region);
        if (!region_empty(&shared))
            view_fill(into, &shared, &(uint8_t){1});
    }
}
#endif
