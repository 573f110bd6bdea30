/* What a TIFF holds, and where: the array that tifffile would read from it. */
#ifndef HALOD_FORMATS_TIFF_PAGES_H
#define HALOD_FORMATS_TIFF_PAGES_H

#include "core/base/list.h"
#include "formats/format.h"
#include "formats/tiff/handle.h"
#include "formats/tiff/layout.h"

struct tiff_page {
    uint64_t directory;    /* The directory's offset in the file. */
    int64_t first_segment; /* An index into `segments`; -1 if the page is not laid out as the first one is. */
};

struct tiff_pages {
    struct tiff_layout layout;
    struct tiff_axes axes;
    LIST(struct tiff_page) pages; /* The array's pages, in order. */
    LIST(struct tiff_segment) segments;
    int64_t page_bytes; /* If not 0, the other pages have no directories, and follow the first at this distance. */
    uint64_t absent;    /* The bits of a cell in a segment that the file leaves out. */
    bool is_first;      /* The array starts with the file's first page, which is the one that GDAL describes. */
    bool has_mask, has_palette;
};

/* Goes through every directory, checks that each segment lies within the file, and leaves the handle on the array's
 * first page. Sets the file's `info` and `packing`, and adds to its `attributes`. Free `*pages`, which starts as all
 * zero, even after an error. */
struct status tiff_pages_read(struct tiff_handle *handle, const char *variable, struct tiff_pages *pages,
                              struct array_file *file);
void tiff_pages_free(struct tiff_pages *pages);

/* The segment at a position. Its size is 0 if the file leaves it out. */
struct tiff_segment tiff_pages_segment(const struct tiff_pages *pages, const struct tiff_position *position);

/* Whether the strips hold the cells as memory does, but for the order of their bytes. */
bool tiff_is_plain(const struct tiff_layout *layout);

#endif
