/* Reads the descriptions of arrays that earlier releases stored. */
#ifndef HALOD_FORMATS_ZARR_UPGRADE_H
#define HALOD_FORMATS_ZARR_UPGRADE_H

#include "formats/format.h"

/* Migrates the attributes of catalog format 2, which the Zarr stores exported from it hold too. Other attributes stay
 * as they are, and so do those that fail to migrate. */
struct status attributes_upgrade(json_t *attributes, const struct array_info *info, bool *changed);

#endif
