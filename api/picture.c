#include "api/picture.h"

#include <math.h>
#include <stdlib.h>

#include "api/colour_map.h"
#include "core/meaning/attributes.h"

#ifdef HALOD_HAS_PNG
#include <png.h>
#endif

enum { MOST_SAMPLES = 1 << 14, CLEAR = COLOUR_STEPS };

static double value_at(const struct preview *preview, int64_t at)
{
    return marked_value(preview->dtype, preview->marker, cell_bits_at(preview->cells, dtype_size(preview->dtype), at));
}

static int64_t cell_of_pixel(const struct preview *preview, int64_t pixel)
{
    return pixel / preview->width * preview->row_stride + pixel % preview->width * preview->column_stride;
}

static const json_t *palette_of(const struct preview *preview)
{
    return preview->channels == 1 ? json_object_get(preview->attributes, "palette") : NULL;
}

const char *picture_colouring(const struct preview *preview)
{
    return preview->channels > 1 ? "rgb" : palette_of(preview) ? "palette" : "scale";
}

static int compare_values(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static struct colour_range usual_range(const struct preview *preview, double *samples)
{
    int64_t colours = preview->channels > 1 ? 3 : 1, cells = preview->width * preview->height * colours,
            every = ceil_div(cells, MOST_SAMPLES) | 1, finite = 0;
    struct colour_range whole = {INFINITY, -INFINITY};
    size_t count = 0;
    for (int64_t at = 0; at < cells; at++) {
        double value = value_at(preview, cell_of_pixel(preview, at / colours) + preview->colour_offsets[at % colours]);
        if (!isfinite(value))
            continue;
        whole = (struct colour_range){fmin(whole.low, value), fmax(whole.high, value)};
        if (finite++ % every == 0)
            samples[count++] = value;
    }
    if (count == 0)
        return (struct colour_range){0, 0};
    qsort(samples, count, sizeof *samples, compare_values);
    struct colour_range usual = {samples[count / 200], samples[count - 1 - count / 200]};
    return usual.low < usual.high ? usual : whole;
}

struct status picture_choose_range(const struct preview *preview, struct colour_range *range)
{
    double *samples = malloc(MOST_SAMPLES * sizeof *samples);
    if (!samples)
        return status_no_memory();
    /* Only 8-bit colours get their full range. Deeper ones, such as a satellite's, seldom use much of theirs. */
    bool are_bytes =
        preview->dtype == DTYPE_UINT8 || json_integer_value(json_object_get(preview->attributes, "bits")) == 8;
    struct colour_range usual =
        preview->channels > 1 && are_bytes ? (struct colour_range){0, 255} : usual_range(preview, samples);
    free(samples);
    if (isnan(range->low))
        range->low = fmin(usual.low, range->high);
    if (isnan(range->high))
        range->high = fmax(usual.high, range->low);
    return status_ok();
}

#ifdef HALOD_HAS_PNG

/* From 0 to `most`. */
static uint8_t level_of(double value, struct colour_range range, int most)
{
    /* The values are halved, so that the widest range of doubles does not overflow. */
    double along = (value / 2 - range.low / 2) / (range.high / 2 - range.low / 2);
    return (uint8_t)round_within((isnan(along) ? 0.5 : along) * most, 0, most);
}

static void paint_indices(const struct preview *preview, struct colour_range range, uint8_t *pixels)
{
    pixels[0] = CLEAR;
    for (int64_t at = 0; at < preview->width * preview->height; at++) {
        double value = value_at(preview, cell_of_pixel(preview, at));
        pixels[at] = isnan(value) ? CLEAR : level_of(value, range, COLOUR_STEPS - 1);
    }
}

/* A fourth channel may be infrared as well as opacity, so it is not shown. */
static void paint_colours(const struct preview *preview, struct colour_range range, uint8_t *pixels)
{
    for (int64_t at = 0; at < preview->width * preview->height; at++, pixels += 4) {
        pixels[3] = 0;
        for (int channel = 0; channel < 3; channel++) {
            int64_t cell = cell_of_pixel(preview, at) + preview->colour_offsets[channel];
            /* One channel may equal the marker in a pixel that is no hole. */
            double value = cell_value(preview->dtype, cell_bits_at(preview->cells, dtype_size(preview->dtype), cell));
            pixels[channel] = isnan(value) ? 0 : level_of(value, range, UINT8_MAX);
            pixels[3] |= isnan(value_at(preview, cell)) ? 0 : UINT8_MAX;
        }
    }
}

static void paint_palette(const struct preview *preview, const json_t *palette, uint8_t *pixels)
{
    for (int64_t at = 0; at < preview->width * preview->height; at++) {
        double index = value_at(preview, cell_of_pixel(preview, at));
        const json_t *entry = index >= 0 && index <= UINT16_MAX ? json_array_get(palette, (size_t)index) : NULL;
        for (size_t channel = 0; channel < 4; channel++)
            *pixels++ = (uint8_t)json_integer_value(json_array_get(entry, channel));
    }
}

struct status picture_encode(const struct preview *preview, struct colour_range range, char **png, size_t *size)
{
    const json_t *entries = preview->width * preview->height > 0 ? palette_of(preview) : NULL;
    bool coloured = preview->channels > 1 || entries;
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = (png_uint_32)max64(preview->width, 1),
                       .height = (png_uint_32)max64(preview->height, 1),
                       .format = coloured ? PNG_FORMAT_RGBA : PNG_FORMAT_RGBA_COLORMAP,
                       .flags = PNG_IMAGE_FLAG_FAST,
                       .colormap_entries = coloured ? 0 : COLOUR_STEPS + 1};
    uint8_t colours[COLOUR_STEPS][3], palette[COLOUR_STEPS + 1][4] = {{0}};
    colour_map_make(colours);
    for (int step = 0; step < COLOUR_STEPS; step++) {
        memcpy(palette[step], colours[step], 3);
        palette[step][3] = UINT8_MAX;
    }
    uint8_t *pixels = malloc((size_t)image.width * image.height * (coloured ? 4 : 1));
    png_alloc_size_t room = PNG_IMAGE_PNG_SIZE_MAX(image); // NOLINT(bugprone-*): libpng's own arithmetic.
    *png = pixels ? malloc(room) : NULL;
    if (*png && entries)
        paint_palette(preview, entries, pixels);
    else if (*png)
        (coloured ? paint_colours : paint_indices)(preview, range, pixels);
    bool written = *png && png_image_write_to_memory(&image, *png, &room, 0, pixels, 0, palette);
    free(pixels);
    *size = room;
    return written ? status_ok() : status_no_memory();
}

#else

struct status picture_encode(const struct preview *preview, struct colour_range range, char **png, size_t *size)
{
    (void)preview, (void)range;
    *png = NULL;
    *size = 0;
    return status_error(STATUS_FAILED_PRECONDITION, "this halod was built without libpng, so it has no previews; "
                                                    "install libpng-dev and build it again");
}

#endif
