#include "formats/read/decoding.h"

#include <stdlib.h>

#include "core/array/grid.h"
#include "core/base/json.h"
#include "core/meaning/coordinates.h"
#include "formats/read/isolation.h"

/* The coder's other buffers are the stored format's. */
enum { STORED_BUFFER = 3, HOLES_BUFFER, COLOURS = 4 };

struct decoded_file {
    struct array_file base;
    struct array_file *stored;
    struct coder coder;       /* For a file without chunks. */
    int band_axis;            /* An axis of the stored cells; -1 if all bands are decoded alike. */
    int64_t alpha;            /* The alpha band, or -1. */
    struct packing *packings; /* One for each band if `by_band`, and otherwise just one. */
    bool by_band;
    float (*palette)[COLOURS]; /* The colour of every possible stored cell. NULL unless colours are looked up. */
};

/* Walks a view, and another that contains it, line by line. Lines run along the last axis, or along rows if that is
 * short. */
struct lines {
    struct grid_walk walk;
    const struct view *to, *from;
    int axis;
    int64_t count;
    struct line values, cells;
};

static struct lines lines_over(const struct view *to, const struct view *from)
{
    struct grid grid = {.whole = to->region, .step = {1, 1, 1, 1, 1}};
    int axis = region_extent(&to->region, LAST_AXIS) > COLOURS ? LAST_AXIS : ROW_AXIS;
    grid.step[axis] = region_extent(&to->region, axis);
    return (struct lines){.walk = grid_walk_over(&grid, &to->region), to, from, axis, grid.step[axis], {0}, {0}};
}

static bool lines_next(struct lines *lines)
{
    if (!grid_walk_next(&lines->walk))
        return false;
    lines->values = (struct line){view_at(lines->to, lines->walk.part.start), lines->to->stride[lines->axis]};
    lines->cells = (struct line){view_at(lines->from, lines->walk.part.start), lines->from->stride[lines->axis]};
    return true;
}

/* With a palette, gives the stored cells a last axis of stride 0, so that they line up with their colours. */
static struct view broadcast_over_colours(const struct decoded_file *file, struct view cells)
{
    for (int axis = 0; file->palette && axis < MAX_AXES; axis++) {
        bool last = axis == LAST_AXIS;
        cells.region.start[axis] = last ? 0 : cells.region.start[axis + 1];
        cells.region.stop[axis] = last ? COLOURS : cells.region.stop[axis + 1];
        cells.stride[axis] = last ? 0 : cells.stride[axis + 1];
    }
    return cells;
}

static void look_up(const struct decoded_file *file, const struct view *values, const struct view *cells)
{
    for (struct lines lines = lines_over(values, cells); lines_next(&lines);) {
        int64_t colour = lines.walk.part.start[LAST_AXIS];
        for (int64_t i = 0; i < lines.count; i++) {
            float value =
                file->palette[cell_bits_at(lines.cells.cells + i * lines.cells.step, cells->cell_size, 0)][colour];
            cell_store(file->base.info.dtype, lines.values.cells + i * lines.values.step, 0, value);
        }
    }
}

static void unpack(const struct decoded_file *file, const struct view *values, const struct view *cells)
{
    int axis = file->by_band ? file->band_axis : 0;
    int64_t start = values->region.start[axis], stop = values->region.stop[axis];
    for (int64_t band = start; band < (file->by_band ? stop : start + 1); band++) {
        struct region region = region_with(&values->region, axis, band, file->by_band ? band + 1 : stop);
        struct view part = view_part(values, &region);
        for (struct lines lines = lines_over(&part, cells); lines_next(&lines);)
            packing_unpack(&file->packings[file->by_band ? band : 0], lines.values, lines.cells, lines.count);
    }
}

/* A value becomes NaN where `valid` is 0. */
static void mask_out(const struct view *values, const struct view *valid)
{
    uint64_t hole = cell_bits(values->cell_size == 4 ? DTYPE_FLOAT32 : DTYPE_FLOAT64, NAN);
    for (struct lines lines = lines_over(values, valid); lines_next(&lines);)
        for (int64_t i = 0; i < lines.count; i++)
            if (!cell_bits_at(lines.cells.cells + i * lines.cells.step, valid->cell_size, 0))
                cell_bits_put(lines.values.cells + i * lines.values.step, values->cell_size, 0, hole);
}

static struct status fetch(struct array_file *stored, struct coder *coder, int buffer, const struct region *region,
                           struct view *cells)
{
    *cells = view_dense(NULL, region, dtype_size(stored->info.dtype));
    if (!(cells->data = coder_buffer(coder, buffer, (size_t)view_bytes(cells))))
        return status_no_memory();
    return stored->chunk[LAST_AXIS] ? stored->format->read_chunk(stored, coder, cells)
                                    : stored->format->read(stored, cells);
}

static struct status apply_alpha(struct decoded_file *file, struct coder *coder, const struct view *values,
                                 struct view cells)
{
    int axis = file->band_axis;
    struct status status = status_ok();
    if (file->alpha < cells.region.start[axis] || file->alpha >= cells.region.stop[axis]) {
        int64_t step = max64(file->stored->chunk[axis], 1), start = file->alpha / step * step;
        struct region beside = region_with(&cells.region, axis, start, start + step);
        status = fetch(file->stored, coder, HOLES_BUFFER, &beside, &cells);
    }
    cells.data += (file->alpha - cells.region.start[axis]) * cells.stride[axis];
    cells.stride[axis] = 0;
    if (!failed(status))
        mask_out(values, &cells);
    return status;
}

static struct status apply_mask(struct decoded_file *file, struct coder *coder, const struct view *values,
                                const struct region *region)
{
    const struct array_file *stored = file->stored;
    struct region page = {.stop = {1, 1, 1}};
    struct view broadcast = {.region = *region, .cell_size = 1};
    for (int i = 0; i < 2; i++) {
        int axis = stored->row_axis + i;
        page = region_with(&page, ROW_AXIS + i, region->start[axis],
                           min64(region->stop[axis], stored->info.shape.extent[axis]));
    }
    struct view valid = view_dense(coder_buffer(coder, HOLES_BUFFER, (size_t)region_cells(&page)), &page, 1);
    struct status status = valid.data ? isolation_read_mask(stored->mask, coder->number, &valid) : status_no_memory();
    broadcast.data = valid.data;
    memcpy(broadcast.stride + stored->row_axis, valid.stride + ROW_AXIS, 2 * sizeof *valid.stride);
    broadcast = broadcast_over_colours(file, broadcast);
    if (!failed(status))
        mask_out(values, &broadcast);
    return status;
}

static struct status read_decoded_chunk(struct array_file *base, struct coder *coder, struct view *chunk)
{
    struct decoded_file *file = (struct decoded_file *)base;
    struct region whole = shape_region(&base->info.shape), inside = region_intersect(&whole, &chunk->region);
    struct region region = chunk->region;
    for (int axis = LAST_AXIS; file->palette && axis >= 0; axis--)
        region = axis ? region_with(&region, axis, region.start[axis - 1], region.stop[axis - 1])
                      : region_with(&region, 0, 0, 1);
    struct view cells, values = view_part(chunk, &inside);
    struct status status = fetch(file->stored, coder, STORED_BUFFER, &region, &cells);
    if (failed(status))
        return status;
    cells = broadcast_over_colours(file, cells);
    (file->palette ? look_up : unpack)(file, &values, &cells);
    if (file->alpha >= 0)
        status = apply_alpha(file, coder, &values, cells);
    return failed(status) || !file->stored->mask ? status : apply_mask(file, coder, &values, &region);
}

static struct status read_decoded(struct array_file *base, const struct view *into)
{
    return read_decoded_chunk(base, &((struct decoded_file *)base)->coder, (struct view[]){*into});
}

static void release(struct decoded_file *file)
{
    coder_free(&file->coder);
    free(file->packings);
    free(file->palette);
    free(file);
}

static void close_decoded(struct array_file *base)
{
    struct decoded_file *file = (struct decoded_file *)base;
    file->stored->format->close(file->stored);
    release(file);
}

static const struct format decoded_format = {
    .read = read_decoded, .read_chunk = read_decoded_chunk, .close = close_decoded};

/* The axis along which a coordinate describes the bands, or -1. */
static int axis_of(const struct array_file *file, const char *name)
{
    struct coordinate bands;
    bool found = coordinate_parse(JSON_AT(file->attributes, "coordinates", name), &file->info, &bands) && bands.values;
    return found && bands.ndim == 1 ? axis_named(&file->info, bands.dims[0]) : -1;
}

static void override_marker(struct array_file *file, struct packing *packing, const char *given)
{
    if (!*given || !packing_scales(packing))
        return;
    packing->marker_count = 0;
    packing->nodata = (struct nodata){0};
    packing_add_marker(packing, given);
    file->rescaled = true;
}

static bool choose_packings(struct decoded_file *file, const struct read_choices *choices)
{
    struct array_file *base = &file->base;
    int axis = axis_of(base, "band_scale");
    int64_t count = axis < 0 ? 1 : base->info.shape.extent[axis];
    if (!(file->packings = calloc((size_t)count + 1, sizeof *file->packings)))
        return false;
    file->by_band = axis >= 0;
    file->band_axis = axis;
    const char *dim = axis < 0 ? NULL : base->info.dims[axis];
    for (int64_t band = 0; band < count; band++) {
        struct packing *packing = &file->packings[band];
        *packing = base->packing;
        if (file->by_band) {
            packing->nodata = (struct nodata){.set = packing->nodata.set};
            packing->scale = json_number_value(coordinate_item(base->attributes, "band_scale", dim, band));
            packing->offset = json_number_value(coordinate_item(base->attributes, "band_offset", dim, band));
            packing_add_marker(packing, JSON_TEXT(coordinate_item(base->attributes, "band_nodata", dim, band), NULL));
            if (base->info.nodata.marker.set)
                packing_add_marker(packing, cell_text(base->info.dtype, base->info.nodata.marker.cell.u64).text);
            packing_widen(packing);
        }
        override_marker(base, packing, choices->nodata);
        file->packings->nodata.set |= packing->nodata.set;
    }
    return true;
}

static void find_alpha(struct decoded_file *file)
{
    const struct array_file *base = &file->base;
    int axis = axis_of(base, "band_colour");
    if (axis < 0 || dtype_is_float(base->info.dtype) || (file->by_band && axis != file->band_axis))
        return;
    for (int64_t band = 1; band < base->info.shape.extent[axis]; band++) {
        if (strstr(JSON_TEXT(coordinate_item(base->attributes, "band_colour", base->info.dims[axis], band), NULL),
                   "alpha")) {
            file->alpha = band;
            file->band_axis = axis;
        }
    }
}

/* Prepares to look up the palette's colours, which become a new last axis. */
static bool expand_palette(struct decoded_file *file, const json_t *entries)
{
    struct array_file *base = &file->base;
    struct array_info *info = &base->info;
    size_t count = (size_t)1 << 8 * dtype_size(info->dtype);
    bool has_alpha = false, has_holes = base->mask;
    if (!(file->palette = calloc(count, sizeof *file->palette)))
        return false;
    for (size_t i = 0; i < count; i++) {
        const json_t *entry = json_array_get(entries, i);
        json_int_t alpha = entry ? json_integer_value(json_array_get(entry, 3)) : UINT8_MAX;
        bool hole = alpha == 0 || (info->nodata.marker.set && info->nodata.marker.cell.u64 == i);
        for (size_t c = 0; c < COLOURS; c++)
            file->palette[i][c] = hole ? NAN : (float)(c == 3 ? alpha : json_integer_value(json_array_get(entry, c)));
        has_alpha |= hole || alpha < UINT8_MAX;
        has_holes |= hole;
    }
    memmove(info->shape.extent, info->shape.extent + 1, LAST_AXIS * sizeof *info->shape.extent);
    memmove(info->dims, info->dims + 1, LAST_AXIS * sizeof *info->dims);
    memmove(base->chunk, base->chunk + 1, LAST_AXIS * sizeof *base->chunk);
    info->shape.ndim++;
    info->shape.extent[LAST_AXIS] = 3 + has_alpha;
    base->chunk[LAST_AXIS] = base->chunk[ROW_AXIS] ? 3 + has_alpha : 0;
    text_copy(info->dims[LAST_AXIS], DIM_NAME_SIZE, "S");
    *file->packings = packing_none(DTYPE_UINT8);
    file->packings->nodata.set = has_holes;
    coordinate_add(base->attributes, "band_colour", "S", "str",
                   json_pack("[sss s*]", "red", "green", "blue", has_alpha ? "alpha" : NULL));
    json_object_set_new(base->attributes, "bits", json_integer(8));
    json_object_set_new(base->attributes, "widened", has_alpha && !base->mask ? json_true() : NULL);
    json_object_del(base->attributes, "palette");
    return true;
}

/* For an import of stored cells: moves the packing into the attributes, so that an export means the same. */
static void leave_stored(struct array_file *file)
{
    const struct packing *packing = &file->packing;
    const char *const *names = NAMES("scale_factor", "add_offset", "valid_min", "valid_max");
    const double numbers[] = {packing->scale, packing->offset, packing->least, packing->most};
    for (int i = packing_scales(packing) ? 0 : 2; i < 4 && file->attributes; i++)
        if (isfinite(numbers[i]))
            json_object_set_new(json_ensure_object(file->attributes, "attrs"), names[i],
                                i < 2 ? json_real(numbers[i])
                                      : json_from_cell(packing->stored, cell_bits(packing->stored, numbers[i])));
    packing_keep_stored(&file->packing);
}

/* Makes the values floats, so that they can be missing. If they are cast back to integers, missing cells get the type's
 * least value. */
static void widen_for_holes(struct decoded_file *file)
{
    struct packing *packing = file->packings;
    if (!packing->nodata.origin.set && !packing_scales(packing) && !dtype_is_float(packing->stored) && !file->by_band)
        packing->nodata = (struct nodata){.origin = {true, {.u64 = cell_bits(packing->stored, -INFINITY)}},
                                          .origin_dtype = packing->stored};
    packing->nodata.set = true;
    packing_widen(packing);
}

struct status decoding_begin(struct array_file **out, const struct read_choices *choices)
{
    struct array_file *stored = *out;
    if (!stored->is_packed)
        stored->packing = packing_none(stored->info.dtype);
    if (choices->stored)
        leave_stored(stored);
    if (stored->is_packed)
        stored->info.nodata = packing_changes_cells(&stored->packing) ? (struct nodata){0} : stored->packing.nodata;
    const json_t *palette = json_object_get(stored->attributes, "palette");
    bool expands = palette && stored->info.shape.ndim < MAX_AXES && axis_named(&stored->info, "S") < 0 &&
                   dtype_size(stored->info.dtype) <= 2 && array_has_dims(&stored->info) &&
                   (choices->palette ? choices->palette == PALETTE_COLOURS : stored->format->shows_palette);
    if (choices->stored && !expands)
        return status_ok();
    struct decoded_file *file = malloc(sizeof *file);
    if (!file)
        return status_no_memory();
    *file = (struct decoded_file){.base = *stored, .stored = stored, .alpha = -1};
    if (!choose_packings(file, choices) || (expands && !expand_palette(file, palette))) {
        release(file);
        return status_no_memory();
    }
    if (!expands)
        find_alpha(file);
    struct packing *packing = file->packings;
    bool is_plain = !packing_changes_cells(packing) && !file->by_band, masks = file->alpha >= 0 || stored->mask;
    if (is_plain && !masks && !expands) {
        release(file);
        return status_ok();
    }
    if (is_plain && !expands && !stored->mask && !stored->info.nodata.set &&
        json_object_get(stored->attributes, "bits"))
        json_object_set_new(stored->attributes, "widened", json_true());
    if (is_plain && !expands && stored->info.nodata.marker.set) {
        packing->nodata = (struct nodata){0};
        packing_add_marker(packing, cell_text(packing->stored, stored->info.nodata.marker.cell.u64).text);
    }
    if (masks || (expands && packing->nodata.set))
        widen_for_holes(file);
    if (packing_scales(packing) || file->by_band)
        json_remove(stored->attributes, NAMES("bits", "palette"));
    json_remove(json_object_get(stored->attributes, "coordinates"), NAMES("band_scale", "band_offset", "band_nodata"));
    file->base.format = &decoded_format;
    file->base.info.dtype = packing->dtype;
    file->base.info.nodata = packing->nodata;
    file->base.needs_meaning |= masks || expands || file->by_band;
    *out = &file->base;
    return status_ok();
}
