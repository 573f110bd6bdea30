/* A command's files, and the moving of cells between them and the device, through host memory where that is needed. */
#ifndef HALOD_WORKER_PASS_FILE_CELLS_H
#define HALOD_WORKER_PASS_FILE_CELLS_H

#include "formats/read/reader.h"
#include "formats/write/draft.h"
#include "protocol/messages.h"

/* Leaves NULL where the command has no such file. close_files follows, also after an error. */
struct status open_files(const struct run_command *command, const struct device *device, struct reader **import,
                         struct writer **export);

/* If `status` is good, finishes the export first. */
struct status close_files(struct status status, struct reader *import, struct writer *export,
                          struct run_metrics *metrics);

struct status file_to_device(struct reader *file, struct device *device, const struct view *cells);
struct status device_to_file(struct device *device, const struct view *cells, struct writer *file);

#endif
