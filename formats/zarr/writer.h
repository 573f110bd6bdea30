/* The writing half of struct format, for both versions of Zarr. */
#ifndef HALOD_FORMATS_ZARR_WRITER_H
#define HALOD_FORMATS_ZARR_WRITER_H

#include "formats/zarr/metadata.h"

/* layout.c: how an export is cut and named. */

enum { UNCOMPRESSED = -1 };

extern const char *const zarr_compressions[];

/* An enum compression, or UNCOMPRESSED. */
int zarr_compression(const struct file_plan *plan);

/* These two describe the plan's level. The name is empty for an array that is in no group. */
struct zarr_array zarr_layout(int version, const struct file_plan *plan);
struct long_text zarr_level_name(const struct file_plan *plan);

/* Whether the axes are those of an image: time, channels, and two or three of space, in that order. */
bool zarr_ome_allows(const struct file_plan *plan);

bool zarr_is_node_name(const char *name);
struct status zarr_check(const struct file_plan *plan);
struct pyramid zarr_pyramid(const struct file_plan *plan);

/* writer.c: the metadata and the coordinates. */

struct status zarr_create(int version, const char *path, const struct file_plan *plan);

/* draft.c: the cells. Each chunk is a file of its own, unless there are shards. */

/* Makes a new file under `root`, and the folders that lead to it. */
struct status zarr_put_value(const char *root, const char *key, const void *bytes, size_t size);

/* Free `*out` with free. */
struct status zarr_open_draft(int version, const char *path, const struct file_plan *plan, struct array_file **out);
struct status zarr_write_chunk(struct array_file *file, struct coder *coder, const struct view *chunk);

#endif
