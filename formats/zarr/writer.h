/* The writing half of struct format, for both versions of Zarr. Each chunk is a file of its own. */
#ifndef HALOD_FORMATS_ZARR_WRITER_H
#define HALOD_FORMATS_ZARR_WRITER_H

#include "formats/format.h"

extern const char *const zarr_compressions[];

struct status zarr_check(const struct file_plan *plan);
struct status zarr_create(int version, const char *path, const struct file_plan *plan);

/* The file is freed with free. */
struct status zarr_open_draft(int version, const char *path, const struct file_plan *plan, struct array_file **out);
struct status zarr_write_chunk(struct array_file *file, struct coder *coder, const struct view *chunk);

#endif
