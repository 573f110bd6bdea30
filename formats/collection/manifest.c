/* Takes the arranged parts, chooses the array's type, marker and chunks, and builds the manifest. */
#include <stdlib.h>

#include "core/array/coverage.h"
#include "formats/chunks/chunk_table.h"
#include "formats/collection/survey.h"
#include "formats/objectstore/bucket.h"

enum { LEAST_CHUNK_BYTES = 1 << 20, MOST_CHUNK_BYTES = 16 << 20, MOST_MANIFEST_BYTES = 48 << 20, UNALIGNED_FACTOR = 4 };

struct status status_in_file(const char *path, struct status status)
{
    if (!failed(status) || strstr(status.message, path) || status.code == STATUS_CANCELLED)
        return status;
    return status_at(status.field, status_error(status.code, "in \"%s\", %s",
                                                path + max64((int64_t)strlen(path) - 120, 0), status.message));
}

static struct status find_gaps(const struct survey *survey, bool *has_gaps)
{
    struct region *boxes = malloc(survey->count * sizeof *boxes), whole = shape_region(&survey->info.shape);
    if (!boxes)
        return status_no_memory();
    for (size_t i = 0; i < survey->count; i++)
        boxes[i] = survey->parts[i].entry.region;
    *has_gaps = !boxes_cover(boxes, survey->count, &whole);
    free(boxes);
    return status_ok();
}

/* Cells keep their type if one marker serves all holes. Else they become floats, as those of a file with a mask do. */
static void settle_holes(struct survey *survey, bool has_gaps)
{
    struct array_info *info = &survey->info;
    const struct nodata *first = &survey->parts->nodata;
    bool alike = true;
    info->nodata = *first;
    for (const struct part *part = survey->parts; part < survey->parts + survey->count; part++) {
        alike &= part->entry.dtype == survey->parts->entry.dtype && part->nodata.set == first->set &&
                 part->nodata.marker.set == first->marker.set && part->nodata.marker.cell.u64 == first->marker.cell.u64;
        info->dtype = (enum dtype)max64(info->dtype, part->entry.dtype);
        info->nodata = info->nodata.set ? info->nodata : part->nodata;
    }
    if (alike && (first->set || !has_gaps))
        return;
    if (!info->nodata.set && !dtype_is_float(info->dtype) && info->dtype != DTYPE_BOOL)
        info->nodata =
            (struct nodata){.origin = {true, {.u64 = cell_bits(info->dtype, -INFINITY)}}, .origin_dtype = info->dtype};
    info->nodata.set |= has_gaps;
    info->nodata.marker = (struct marker){0};
    info->dtype = dtype_linear_result(info->dtype);
    json_remove(survey->attributes, NAMES("palette", "default_fill"));
}

static double bytes_of(const int64_t chunk[MAX_AXES], enum dtype dtype)
{
    double bytes = (double)dtype_size(dtype);
    FOR_EACH_AXIS (axis)
        bytes *= (double)chunk[axis];
    return bytes;
}

/* A file's chunk that lies in two of the array's chunks is decoded twice. So the array uses the files' own chunks where
 * those line up, or else whole files if they line up, or else large chunks. */
static void align_chunk(const struct survey *survey, const struct region *first, int64_t chunk[MAX_AXES])
{
    int64_t own[MAX_AXES];
    FOR_EACH_AXIS (axis) {
        int64_t pitch = 0, extent = region_extent(first, axis);
        for (size_t i = 0; i < survey->count; i++)
            pitch = greatest_common_divisor(survey->parts[i].entry.region.start[axis], pitch);
        own[axis] = min64(survey->chunk[axis], extent);
        chunk[axis] = pitch % own[axis] == 0 ? own[axis]
                      : 2 * pitch >= extent  ? pitch
                                             : min64(UNALIGNED_FACTOR * own[axis], survey->info.shape.extent[axis]);
    }
    for (int widest = 0; widest >= 0 && bytes_of(chunk, survey->info.dtype) > MOST_CHUNK_BYTES;) {
        widest = -1;
        FOR_EACH_AXIS (axis)
            if (chunk[axis] > own[axis] && (widest < 0 || chunk[axis] / own[axis] > chunk[widest] / own[widest]))
                widest = axis;
        if (widest >= 0)
            chunk[widest] = max64(ceil_div(chunk[widest], 2), own[widest]);
    }
}

static void choose_chunk(const struct survey *survey, int64_t chunk[MAX_AXES])
{
    const struct region *first = &survey->parts->entry.region;
    const struct array_info *info = &survey->info;
    if (survey->chunk[LAST_AXIS])
        align_chunk(survey, first, chunk);
    else
        memcpy(chunk, grid_of_chunks(first, LEAST_CHUNK_BYTES / dtype_size(info->dtype)).step,
               MAX_AXES * sizeof *chunk);
    /* A small chunk grows within a file first, and then over several. */
    for (int axis = LAST_AXIS; axis >= 0; axis--)
        while (2 * bytes_of(chunk, info->dtype) <= LEAST_CHUNK_BYTES && chunk[axis] < region_extent(first, axis))
            chunk[axis] = min64(2 * chunk[axis], region_extent(first, axis));
    for (int shortest = 0; shortest >= 0 && 2 * bytes_of(chunk, info->dtype) <= LEAST_CHUNK_BYTES;) {
        shortest = -1;
        FOR_EACH_AXIS (axis)
            if (chunk[axis] < info->shape.extent[axis] && (shortest < 0 || chunk[axis] <= chunk[shortest]))
                shortest = axis;
        if (shortest >= 0)
            chunk[shortest] = min64(2 * chunk[shortest], info->shape.extent[shortest]);
    }
}

static int by_start(const void *a, const void *b, void *axis)
{
    int64_t left = ((const struct manifest_entry *)a)->region.start[*(int *)axis],
            right = ((const struct manifest_entry *)b)->region.start[*(int *)axis];
    return (left > right) - (left < right);
}

/* Sorts along the axis that has room for the most files in a row. */
static void sort_entries(struct manifest *manifest)
{
    int64_t most = 0;
    FOR_EACH_AXIS (axis) {
        int64_t longest = 1;
        for (size_t i = 0; i < manifest->count; i++)
            longest = max64(longest, region_extent(&manifest->entries[i].region, axis));
        if (manifest->info.shape.extent[axis] / longest > most) {
            most = manifest->info.shape.extent[axis] / longest;
            manifest->sorted_axis = axis;
            manifest->longest = longest;
        }
    }
    qsort_r(manifest->entries, manifest->count, sizeof *manifest->entries, by_start, &manifest->sorted_axis);
}

struct status manifest_make(struct survey *survey, struct plan *plan)
{
    bool has_gaps = false;
    struct status status = find_gaps(survey, &has_gaps);
    if (failed(status))
        return status;
    settle_holes(survey, has_gaps);
    size_t at = sizeof(struct manifest) + survey->count * sizeof(struct manifest_entry), size = at;
    for (size_t i = 0; i < survey->count; i++)
        size += strlen(survey->parts[i].file->path) + 1;
    if ((size = (size_t)round_up((int64_t)size, 8)) > MOST_MANIFEST_BYTES)
        return status_error(STATUS_INVALID_ARGUMENT,
                            "the files' paths take %s, and the limit is %s; take fewer at a time",
                            format_size((int64_t)size).text, format_size(MOST_MANIFEST_BYTES).text);
    struct manifest *manifest = calloc(1, size);
    if (!manifest)
        return status_no_memory();
    *manifest = (struct manifest){.info = survey->info, .count = survey->count};
    for (size_t i = 0; i < survey->count; i++) {
        const char *path = survey->parts[i].file->path;
        manifest->entries[i] = survey->parts[i].entry;
        manifest->entries[i].path = at;
        manifest->is_remote |= is_bucket_uri(path);
        memcpy((char *)manifest + at, path, strlen(path) + 1);
        at += strlen(path) + 1;
    }
    choose_chunk(survey, manifest->chunk);
    sort_entries(manifest);
    plan->manifest = (struct manifest_bytes){manifest, size};
    return chunk_size_check(manifest->chunk, manifest->info.dtype);
}
