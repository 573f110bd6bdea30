/* In a helper: where a VRT has sources. GDAL gives 0 in the gaps between them unless the VRT has a marker. */
#ifndef HALOD_FORMATS_GEO_FOOTPRINT_H
#define HALOD_FORMATS_GEO_FOOTPRINT_H

#include "core/base/list.h"
#include "formats/geo/library.h"

#ifdef HALOD_HAS_GDAL
/* All zero is a footprint without gaps. Rows lie along ROW_AXIS. */
struct footprint {
    LIST(struct region) boxes;
    bool has_gaps;
};

struct footprint footprint_of(GDALDatasetH dataset);

/* Sets bytes to 1 under a source, and to 0 in a gap. */
void footprint_paint(const struct footprint *footprint, const struct view *into);

#endif
#endif
