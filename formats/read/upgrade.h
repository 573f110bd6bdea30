#ifndef HALOD_FORMATS_READ_UPGRADE_H
#define HALOD_FORMATS_READ_UPGRADE_H

#include "formats/format.h"

/* Migrates the attributes that catalog format 2 holds, as do the Zarr stores that were written from it. Others stay as
 * they are, as do those that it fails on. */
struct status attributes_upgrade(json_t *attributes, const struct array_info *info, bool *changed);

#endif
