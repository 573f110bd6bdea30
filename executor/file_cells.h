/* Moves cells between a user's file and the device, through host memory where that is needed. */
#ifndef HALOD_EXECUTOR_FILE_CELLS_H
#define HALOD_EXECUTOR_FILE_CELLS_H

#include "core/device.h"
#include "formats/format.h"

struct status file_to_device(struct array_file *file, struct device *device, const struct view *cells);

/* `remarking` is between one type and itself. The device's cells stay as they are. */
struct status device_to_file(struct device *device, const struct view *cells, const struct conversion *remarking,
                             struct array_file *file);

#endif
