/* Presents a collection as one file with chunks. Each chunk is painted from the files that it meets. */
#include <stdlib.h>

#include "core/array/coverage.h"
#include "formats/collection/collection.h"
#include "formats/collection/open_files.h"

struct collection {
    struct array_file base;
    const struct manifest *manifest;
    struct open_files *files;
};

/* One chunk, while it is painted. */
struct canvas {
    const struct collection *collection;
    struct coder *coder;
    struct view cells;
    LIST(const struct manifest_entry *) entries; /* The topmost first. */
    struct region *boxes;                        /* Room for a region for each entry. */
};

static int topmost_first(const void *a, const void *b)
{
    return (*(const struct manifest_entry *const *)a)->priority > (*(const struct manifest_entry *const *)b)->priority
               ? -1
               : 1;
}

static bool find_entries(struct canvas *canvas)
{
    const struct manifest *manifest = canvas->collection->manifest;
    const struct region *region = &canvas->cells.region;
    int axis = manifest->sorted_axis;
    size_t first = 0;
    for (size_t stop = manifest->count; first < stop;) {
        size_t middle = (first + stop) / 2;
        if (manifest->entries[middle].region.start[axis] + manifest->longest <= region->start[axis])
            first = middle + 1;
        else
            stop = middle;
    }
    for (const struct manifest_entry *entry = manifest->entries + first;
         entry < manifest->entries + manifest->count && entry->region.start[axis] < region->stop[axis]; entry++) {
        struct region shared = region_intersect(&entry->region, region);
        if (!region_empty(&shared) && !LIST_APPEND(canvas->entries, entry))
            return false;
    }
    if (canvas->entries.count > 0)
        qsort(canvas->entries.items, canvas->entries.count, sizeof(const struct manifest_entry *), topmost_first);
    return (canvas->boxes = calloc(canvas->entries.count + 1, sizeof *canvas->boxes));
}

/* Puts in `boxes` what the first `count` entries cover of the region, and returns how many meet it. */
static size_t find_above(const struct canvas *canvas, size_t count, const struct region *region)
{
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        canvas->boxes[found] = region_intersect(&canvas->entries.items[i]->region, region);
        found += !region_empty(&canvas->boxes[found]);
    }
    return found;
}

static bool is_hole(const struct array_info *info, const char *cells, int64_t at)
{
    return isnan(marked_value(info->dtype, info->nodata.marker, cell_bits_at(cells, dtype_size(info->dtype), at)));
}

static bool has_holes(const struct array_info *info, const struct view *cells)
{
    struct row_walk walk;
    row_walk_begin(&walk, cells, cells, &cells->region);
    do {
        for (int64_t i = 0; i < walk.length; i++)
            if (is_hole(info, walk.to, i))
                return true;
    } while (row_walk_next(&walk));
    return false;
}

/* Copies a file's cells to `part`. With `beneath`, it fills only the cells that are still missing. */
static struct status paint(const struct canvas *canvas, const struct manifest_entry *entry, const struct view *part,
                           bool beneath)
{
    const struct array_info *info = &canvas->collection->base.info;
    struct conversion conversion = {entry->dtype, info->dtype, entry->marker, info->nodata.marker, false};
    if (!beneath && !conversion_changes_cells(&conversion))
        return open_files_read(canvas->collection->files, entry, canvas->coder, part);
    struct view own = view_dense(NULL, &part->region, dtype_size(entry->dtype));
    if (!(own.data = coder_buffer(canvas->coder, COLLECTION_BUFFER, (size_t)view_bytes(&own))))
        return status_no_memory();
    struct status status = open_files_read(canvas->collection->files, entry, canvas->coder, &own);
    struct row_walk walk;
    int64_t unmarked = 0;
    row_walk_begin(&walk, part, &own, &part->region);
    for (bool more = !failed(status); more; more = row_walk_next(&walk))
        for (int64_t i = 0; i < walk.length; i++)
            if (!beneath || is_hole(info, walk.to, i))
                cell_bits_put(
                    walk.to, part->cell_size, i,
                    convert_cell(&conversion, cell_bits_at(own.data + walk.from_offset, own.cell_size, i), &unmarked));
    return status;
}

/* Paints from the top down, so that a file is read only where those above it have left missing cells. */
static struct status paint_with_holes(const struct canvas *canvas)
{
    const struct array_info *info = &canvas->collection->base.info;
    const struct region *whole = &canvas->cells.region;
    union cell hole = {.u64 = info->nodata.marker.set ? info->nodata.marker.cell.u64 : cell_bits(info->dtype, NAN)};
    if (canvas->entries.count == 0 || !region_contains(&canvas->entries.items[0]->region, whole))
        view_fill(&canvas->cells, whole, &hole);
    struct status status = status_ok();
    for (size_t i = 0; i < canvas->entries.count && !failed(status); i++) {
        struct region region = region_intersect(&canvas->entries.items[i]->region, whole);
        struct view part = view_part(&canvas->cells, &region);
        bool beneath = find_above(canvas, i, &region) > 0;
        if (!beneath || has_holes(info, &part))
            status = paint(canvas, canvas->entries.items[i], &part, beneath);
    }
    return status;
}

/* Paints from the bottom up, and skips the files that others hide. */
static struct status paint_solid(const struct canvas *canvas)
{
    struct status status = status_ok();
    for (size_t i = canvas->entries.count; i-- > 0 && !failed(status);) {
        struct region region = region_intersect(&canvas->entries.items[i]->region, &canvas->cells.region);
        struct view part = view_part(&canvas->cells, &region);
        if (!boxes_cover(canvas->boxes, find_above(canvas, i, &region), &region))
            status = paint(canvas, canvas->entries.items[i], &part, false);
    }
    return status;
}

static struct status read_chunk(struct array_file *file, struct coder *coder, struct view *chunk)
{
    struct region whole = shape_region(&file->info.shape), inside = region_intersect(&whole, &chunk->region);
    struct canvas canvas = {
        .collection = (struct collection *)file, .coder = coder, .cells = view_part(chunk, &inside)};
    struct status status = !find_entries(&canvas)  ? status_no_memory()
                           : file->info.nodata.set ? paint_with_holes(&canvas)
                                                   : paint_solid(&canvas);
    free(canvas.entries.items);
    free(canvas.boxes);
    return status;
}

static void close_collection(struct array_file *file)
{
    open_files_free(((struct collection *)file)->files);
    free(file);
}

struct status collection_open(const struct file_ref *ref, const void *bytes, int64_t budget, struct reader **out)
{
    static const struct format format = {.name = "collection", .read_chunk = read_chunk, .close = close_collection};
    const struct manifest *manifest = bytes;
    struct collection *collection = malloc(sizeof *collection);
    struct open_files *files = collection ? open_files_new(ref, manifest) : NULL;
    if (!files) {
        free(collection);
        return status_no_memory();
    }
    *collection = (struct collection){{.format = &format, .info = manifest->info}, manifest, files};
    memcpy(collection->base.chunk, manifest->chunk, sizeof manifest->chunk);
    return reader_of_chunks(&collection->base, manifest->is_remote, budget, out);
}
