#include "formats/geo/export.h"

#include <fcntl.h>
#include <stdlib.h>

#include "core/base/json.h"
#include "core/meaning/axes.h"
#include "formats/geo/raster.h"
#include "formats/write/cell_source.h"

enum { PICTURE_BANDS = 4, MOST_BANDS = 16384 };

/* An export's cells are first converted into a raw file with interleaved bands, which GDAL then copies. */
struct staging {
    const struct file_plan *plan;
    json_t *raster;
    int row_axis, band_axis;
    int64_t bands, written_bands;
    struct conversion rounding;
    /* The fields from here to `adds_alpha` are for pictures. */
    double white, gain;
    int red, green, blue, black, alpha; /* Bands, or -1. With `black`, the first three are cyan, magenta and yellow. */
    bool inverted, premultiplied, adds_alpha;
    struct file file;
    int64_t offset;
};

static int band_with(const struct staging *staging, const char *colour, int otherwise)
{
    for (int band = 0; band < staging->bands; band++)
        if (strstr(raster_colour(staging->raster, (size_t)band), colour))
            return band;
    return otherwise;
}

static void plan_picture(struct staging *staging, int64_t bits)
{
    const struct array_info *info = &staging->plan->info;
    int bands = (int)staging->bands;
    staging->black = bands == 4 && band_with(staging, "cyan", -1) == 0 ? 3 : -1;
    staging->red = band_with(staging, "red", 0);
    staging->green = bands < 3 ? -1 : band_with(staging, "green", 1);
    staging->blue = bands < 3 ? -1 : band_with(staging, "blue", 2);
    staging->alpha = band_with(staging, "alpha", bands % 2 || staging->black >= 0 ? -1 : bands - 1);
    staging->inverted = band_with(staging, "white_is_zero", -1) >= 0;
    staging->premultiplied = band_with(staging, "premultiplied", -1) >= 0;
    bool is_bit = staging->rounding.to == DTYPE_BOOL, indexed = json_object_get(staging->raster, "palette");
    staging->white = (double)integer_most(staging->rounding.to);
    staging->gain = bits > 0 && bits < 8 && !is_bit && !indexed ? staging->white / (double)((1 << bits) - 1) : 1;
    if (bands > 1 || staging->gain != 1 || staging->inverted)
        staging->rounding.to_marker = (struct marker){0};
    staging->adds_alpha = info->nodata.set && !staging->rounding.to_marker.set && staging->alpha < 0 && !indexed &&
                          !staging->plan->format->gdal->is_opaque;
    const char *const *colours = bands < 3 ? NAMES("gray", "alpha") : NAMES("red", "green", "blue", "alpha");
    staging->written_bands = (bands < 3 ? 1 : 3) + (staging->alpha >= 0 || staging->adds_alpha);
    json_t *written = json_array();
    for (int band = 0; band < staging->written_bands; band++) {
        json_t *about = json_array_get(json_object_get(staging->raster, "bands"), bands == 1 ? (size_t)band : SIZE_MAX);
        json_array_append_new(written,
                              json_pack("{ss sO* sO*}", "colour", colours[band], "scale",
                                        json_object_get(about, "scale"), "offset", json_object_get(about, "offset")));
    }
    json_object_set_new(staging->raster, "bands", written);
    json_object_del(staging->raster, "tags");
}

/* A picture's floats are rounded to its own depth. Other types become the next that the format has. */
static enum dtype choose_type(const struct file_plan *plan, int64_t bits, int64_t bands)
{
    unsigned types = plan->format->gdal->types;
    enum dtype dtype = plan->info.dtype;
    if (dtype_is_float(dtype) && bits && !(types >> DTYPE_FLOAT32 & 1))
        return bits > 8 ? DTYPE_UINT16 : DTYPE_UINT8;
    if (types >> dtype & 1 && (dtype != DTYPE_BOOL || bands == 1))
        return dtype;
    return dtype == DTYPE_BOOL      ? DTYPE_UINT8
           : dtype == DTYPE_INT8    ? DTYPE_INT16
           : dtype == DTYPE_FLOAT16 ? DTYPE_FLOAT32
                                    : dtype;
}

/* Release `staging->raster` even after an error. */
static struct status plan_staging(const struct file_plan *plan, struct staging *staging)
{
    const struct array_info *info = &plan->info;
    const struct format *format = plan->format;
    bool is_picture = format->gdal->is_picture, has_bands = info->shape.ndim == 3;
    bool planar = has_bands && axis_role_of(plan->attributes, info->dims[LAST_AXIS]) != AXIS_CHANNEL &&
                  (!is_picture || axis_role_of(plan->attributes, info->dims[ROW_AXIS - 1]) == AXIS_CHANNEL);
    *staging = (struct staging){plan, .row_axis = ROW_AXIS - (has_bands && !planar), .file.fd = -1};
    staging->band_axis = has_bands && !planar ? LAST_AXIS : ROW_AXIS - 1;
    staging->written_bands = staging->bands = info->shape.extent[staging->band_axis];
    const int64_t *extent = info->shape.extent + staging->row_axis;
    if ((info->shape.ndim != 2 && !has_bands) || shape_cells(&info->shape) == 0 || extent[0] > INT32_MAX ||
        extent[1] * staging->bands > INT32_MAX / 8 || staging->bands > (is_picture ? PICTURE_BANDS : MOST_BANDS))
        return status_invalid("format",
                              "%s holds rows and columns of up to %d bands, and the shape is %s; slice or transpose "
                              "the array, or use TIFF",
                              format->name, is_picture ? PICTURE_BANDS : MOST_BANDS, shape_text(&info->shape).text);
    int64_t bits = json_integer_value(json_object_get(plan->attributes, "bits"));
    enum dtype dtype = choose_type(plan, bits, staging->bands);
    if (!(format->gdal->types >> dtype & 1))
        return status_invalid("format",
                              "%s cannot hold %s; set the filter's dtype or cast the array to uint8, or use TIFF",
                              format->name, dtype_names[info->dtype]);
    struct marker marker = info->nodata.marker.set ? info->nodata.marker : nodata_origin_as(&info->nodata, info->dtype);
    marker = nodata_origin_as(&(struct nodata){.origin = marker, .origin_dtype = info->dtype}, dtype);
    marker.set &= !format->gdal->is_opaque && (!dtype_is_float(dtype) || info->nodata.marker.set);
    staging->rounding = (struct conversion){info->dtype, dtype, info->nodata.marker, marker, false};
    if (!(staging->raster = raster_describe(plan, staging->row_axis, has_bands ? staging->band_axis : -1)))
        return status_no_memory();
    /* Only TIFF's driver shifts the transform correctly for cells that are points. */
    json_object_del(json_object_get(staging->raster, "place"), "point");
    if (is_picture)
        plan_picture(staging, info->dtype == DTYPE_BOOL ? 1 : bits);
    staging->rounding.displaces = staging->rounding.to_marker.set && !dtype_is_float(dtype);
    if (format->gdal->is_opaque && (staging->alpha >= 0 || json_object_get(staging->raster, "palette")))
        return status_invalid("format",
                              "a JPEG has no alpha and no palette; use PNG, or give the import palette \"colours\"");
    return status_ok();
}

struct status raster_check(const struct file_plan *plan)
{
    struct staging staging;
    struct status status = plan_staging(plan, &staging);
    json_decref(staging.raster);
    return status;
}

/* Converts one pixel of a picture to grey, or to red, green and blue; and then alpha. */
static void paint(const struct staging *staging, const double *given, double *shown)
{
    double white = staging->white, alpha = staging->alpha < 0 ? white : given[staging->alpha] * staging->gain;
    const int bands[] = {staging->red, staging->green, staging->blue};
    int colours = staging->green < 0 ? 1 : 3;
    bool hole = isnan(alpha);
    for (int c = 0; c < colours; c++) {
        double value = given[bands[c]] * staging->gain;
        value = staging->black >= 0 ? (white - value) * (1 - given[staging->black] / white)
                : staging->inverted ? white - value
                                    : value;
        shown[c] = staging->premultiplied && alpha > 0 ? value * white / alpha : value;
        hole |= isnan(value);
    }
    shown[colours] = alpha;
    if (hole && staging->written_bands > colours)
        memset(shown, 0, PICTURE_BANDS * sizeof *shown);
}

/* Whether a picture's cells, as they lie, need only be rounded to bytes. */
static bool is_plain(const struct staging *staging)
{
    const struct conversion *rounding = &staging->rounding;
    bool in_order = staging->red == 0 && (staging->bands < 3 || (staging->green == 1 && staging->blue == 2)) &&
                    (staging->alpha < 0 || staging->alpha == staging->bands - 1);
    return in_order && staging->black < 0 && !staging->inverted && !staging->premultiplied && staging->gain == 1 &&
           staging->written_bands == staging->bands && (staging->bands == 1 || staging->band_axis == LAST_AXIS) &&
           !rounding->from_marker.set && !rounding->to_marker.set && rounding->to == DTYPE_UINT8;
}

/* Rounds floats to bytes. False if a cell is missing, and there is no alpha to mark it. */
static bool round_to_bytes(const struct staging *staging, uint8_t *restrict bytes, const float *restrict values,
                           int64_t count)
{
    int holes = 0;
    for (int64_t i = 0; i < count; i++) {
        float value = values[i] > 0 ? values[i] : 0;
        holes |= isnan(values[i]);
        /* The sum rounds as rintf does, which would be a call for each cell. */
        bytes[i] = (uint8_t)(int32_t)((value < UINT8_MAX ? value : UINT8_MAX) + 0x1p23F);
    }
    for (int64_t i = 0; holes && i < count; i++)
        if (isnan(values[i]))
            memset(bytes + i - i % staging->bands, 0, (size_t)staging->bands);
    return !holes || staging->written_bands % 2 == 0;
}

/* Converts a box in the usual cases, at the speed of memory. False if the box needs the general path. */
static bool stage_at_once(const struct staging *staging, const struct view *box, char *staged)
{
    const struct conversion *rounding = &staging->rounding;
    bool paints = staging->plan->format->gdal->is_picture;
    if (paints && !is_plain(staging))
        return false;
    if (paints && rounding->from == DTYPE_FLOAT32)
        return round_to_bytes(staging, (uint8_t *)staged, (const float *)box->data, region_cells(&box->region));
    if (conversion_changes_cells(rounding) || rounding->from_marker.set != rounding->to_marker.set)
        return false;
    struct view interleaved = view_dense(staged, &box->region, box->cell_size);
    if (staging->band_axis != LAST_AXIS) {
        interleaved.stride[staging->band_axis] = box->cell_size;
        interleaved.stride[ROW_AXIS] *= staging->bands;
        interleaved.stride[LAST_AXIS] *= staging->bands;
    }
    view_copy(&interleaved, box, &box->region);
    return true;
}

static struct status stage_box(void *context, const struct view *box)
{
    struct staging *staging = context;
    const struct conversion *rounding = &staging->rounding;
    struct conversion of_shown = {DTYPE_FLOAT64, rounding->to, {0}, rounding->to_marker, rounding->displaces};
    int64_t pixels = region_cells(&box->region) / staging->bands, size = dtype_size(rounding->to), unmarked = 0;
    int64_t band_step = staging->band_axis == LAST_AXIS ? 1 : pixels,
            pixel_step = staging->band_axis == LAST_AXIS ? staging->bands : 1;
    bool paints = staging->plan->format->gdal->is_picture;
    size_t bytes = (size_t)(pixels * staging->written_bands * size);
    char *staged = malloc(bytes);
    for (int64_t pixel = !staged || stage_at_once(staging, box, staged) ? pixels : 0; pixel < pixels; pixel++) {
        double given[PICTURE_BANDS] = {0}, shown[PICTURE_BANDS] = {0};
        for (int64_t band = 0; band < staging->bands; band++) {
            uint64_t bits = cell_bits_at(box->data, box->cell_size, pixel * pixel_step + band * band_step);
            if (paints)
                given[band] = marked_value(rounding->from, rounding->from_marker, bits);
            else
                cell_bits_put(staged, size, pixel * staging->bands + band, convert_cell(rounding, bits, &unmarked));
        }
        if (paints)
            paint(staging, given, shown);
        for (int64_t band = 0; paints && band < staging->written_bands; band++)
            cell_bits_put(staged, size, pixel * staging->written_bands + band,
                          convert_cell(&of_shown, double_bits(shown[band]), &unmarked));
    }
    struct status status = staged ? file_write_at(&staging->file, staged, bytes, staging->offset) : status_no_memory();
    staging->offset += (int64_t)bytes;
    free(staged);
    return !unmarked
               ? status
               : status_error(STATUS_FAILED_PRECONDITION,
                              "the result has missing cells, and this %s has no way to mark them; fill them with nan "
                              "\"skip\", give the export a nodata that %s holds, or use TIFF",
                              staging->plan->format->name, dtype_names[rounding->to]);
}

static struct status write_staged(const struct staging *staging, const char *path)
{
    const struct gdal_driver *driver = staging->plan->format->gdal;
    const struct conversion *rounding = &staging->rounding;
    const int64_t *extent = staging->plan->info.shape.extent + staging->row_axis;
    json_t *options = json_pack("[s*]", rounding->to == DTYPE_BOOL ? "NBITS=1" : NULL);
    for (const char *const *option = driver->options; *option; option++)
        json_array_append_new(options, json_string(*option));
    struct short_text marker =
        rounding->to_marker.set ? cell_text(rounding->to, rounding->to_marker.cell.u64) : (struct short_text){"nan"};
    bool has_marker = rounding->to_marker.set || (staging->plan->info.nodata.set && dtype_is_float(rounding->to));
    json_t *how = json_pack("{ss so sI sI si ss* sb}", "driver", driver->names[0], "options", options, "rows",
                            (json_int_t)extent[0], "columns", (json_int_t)extent[1], "type",
                            rounding->to == DTYPE_BOOL ? DTYPE_UINT8 : rounding->to, "nodata",
                            has_marker ? marker.text : NULL, "in_order", driver->is_picture);
    return json_object_update_new(staging->raster, how) == 0 ? raster_write(staging->raster, staging->file.path, path)
                                                             : status_no_memory();
}

struct status raster_export(const char *path, const struct file_plan *plan, const struct cell_source *cells)
{
    struct staging staging;
    char staged[PATH_MAX] = "";
    text_append(staged, sizeof staged, "%s-cells", path);
    struct status status = plan_staging(plan, &staging);
    struct grid boxes = {.whole = shape_region(&plan->info.shape)};
    memcpy(boxes.step, plan->info.shape.extent, sizeof boxes.step);
    if (!failed(status) && !failed(status = file_open_exact(staged, O_WRONLY | O_CREAT | O_EXCL, &staging.file))) {
        boxes.step[staging.row_axis] =
            ceil_div(CELL_SOURCE_BYTES / 8, boxes.step[staging.row_axis + 1] * staging.bands);
        status = cell_source_boxes(cells, &boxes, dtype_size(plan->info.dtype), stage_box, &staging);
    }
    if (!failed(status))
        status = write_staged(&staging, path);
    file_close(&staging.file);
    json_decref(staging.raster);
    return status;
}
