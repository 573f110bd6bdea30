/* Confines the helper that runs GDAL. All of GDAL's files go through the parent's broker (formats/read/broker.h). */
#ifndef HALOD_FORMATS_GEO_SANDBOX_H
#define HALOD_FORMATS_GEO_SANDBOX_H

#include "formats/geo/library.h"

/* Calls gdal_prepare, and then takes from this process the right to open, connect or run anything. */
struct status gdal_start(bool in_order);

#endif
