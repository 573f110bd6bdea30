/* What the files that write a TIFF share. formats/tiff/writer.h describes a draft. */
#ifndef HALOD_FORMATS_TIFF_DRAFT_H
#define HALOD_FORMATS_TIFF_DRAFT_H

#include "formats/tiff/directory.h"
#include "formats/tiff/layout.h"
#include "formats/tiff/writer.h"

/* The start of a draft. It records what the server chose from the attributes, which workers do not have. */
struct tiff_draft_head {
    struct tiff_layout layout;
    int64_t row_axis, pages;
};

struct tiff_draft {
    struct tiff_draft_head head;
    struct tiff_axes axes;
    struct shape shape;
    struct file file;
    struct appender *tiles;
};

/* Chooses the layout of the plan's level. The array must not be empty. The caller releases `*raster`. */
struct tiff_draft_head tiff_choose_head(const struct file_plan *plan, json_t **raster);

/* Where each of a page's tiles lies. Free `*out` even after an error. */
struct status tiff_draft_tiles(const struct tiff_draft *draft, int64_t page, struct tiff_segment **out);

void tiff_add_tiles(struct tiff_directory *directory, const struct tiff_segment *tiles, int64_t count, bool big);

/* Adds the tags that every page has, apart from those of tiff_add_tiles. */
void tiff_add_page_tags(struct tiff_directory *directory, const struct tiff_layout *layout,
                        const struct array_info *info, const json_t *raster);

/* Adds the tags that only the first page has. What no tag can hold goes to a sidecar of `path`. */
struct status tiff_add_file_tags(struct tiff_directory *directory, const struct tiff_draft_head *head,
                                 const struct file_plan *plan, const json_t *raster, const char *path);

/* Writes 16 bytes, of which a classic TIFF needs 8. `first` is the offset of the first directory. */
struct status tiff_write_header(const struct file *file, bool big, int64_t first);

#endif
