/* Writing a tiled TIFF from many processes at once. A draft is:
 *
 *   its struct tiff_draft_head, where the TIFF's header will be,
 *   a struct tiff_segment for each tile of each page, and
 *   the tiles, in the order in which writers append them under the file's lock.
 *
 * Completing it appends the directories, and chooses BigTIFF if they would lie past 4 GiB. */
#ifndef HALOD_FORMATS_TIFF_WRITER_H
#define HALOD_FORMATS_TIFF_WRITER_H

#include "formats/format.h"

struct tiff_draft;

struct status tiff_check(const struct file_plan *plan);
struct status tiff_create(const char *path, const struct file_plan *plan);

/* Close `*draft` even after an error. */
struct status tiff_draft_open(const char *path, const struct file_plan *plan, int64_t chunk[MAX_AXES],
                              struct tiff_draft **draft);
struct status tiff_draft_write(struct tiff_draft *draft, struct coder *coder, const struct view *chunk);
struct status tiff_draft_finish(struct tiff_draft *draft);
void tiff_draft_close(struct tiff_draft *draft);

struct status tiff_complete(const char *path, const struct file_plan *plan);

#endif
