#include "formats/tiff/description.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "formats/tiff/ome.h"

/* Gives the page's axes their letters S, Y and X. The others get Q, which is tifffile's letter for the unknown. */
static void name_after_page(struct tiff_series *series, const struct tiff_layout *layout, const struct tiff_axes *axes)
{
    struct tiff_series page = {0};
    tiff_series_add_page(&page, layout);
    int first = series->count - page.count;
    bool ends_with_page = first >= 0 && memcmp(series->extent + first, page.extent, (size_t)page.count * 8) == 0;
    for (int axis = 0; axis < series->count; axis++)
        text_copy(series->names[axis], DIM_NAME_SIZE, ends_with_page && axis >= first ? page.names[axis - first] : "Q");
    for (int role = 0; role < TIFF_ROLES && !ends_with_page; role++)
        if (axes->of[role] >= 0)
            series->names[axes->of[role]][0] = "SYXS"[role];
}

static void parse_shaped(const json_t *fields, const struct tiff_layout *layout, struct tiff_series *series)
{
    const json_t *shape = json_object_get(fields, "shape"), *dims = json_object_get(fields, "dims");
    const char *letters = json_string_value(json_object_get(fields, "axes"));
    size_t count = json_array_size(shape);
    struct tiff_axes axes;
    if (count > MAX_SERIES_AXES)
        return;
    for (size_t axis = 0; axis < count; axis++)
        if ((series->extent[axis] = json_integer_value(json_array_get(shape, axis))) < 1)
            return;
    /* The description may be stale, since a program that crops an image may keep it. */
    if (!tiff_match_axes(layout, series->extent, (int)count, &axes))
        return;
    series->count = (int)count;
    name_after_page(series, layout, &axes);
    for (size_t axis = 0; axis < count; axis++) {
        const char *name = json_array_size(dims) == count ? json_string_value(json_array_get(dims, axis)) : NULL;
        if (name && *name && strlen(name) < DIM_NAME_SIZE)
            text_copy(series->names[axis], DIM_NAME_SIZE, name);
        else if (letters && strlen(letters) == count && isalpha((unsigned char)letters[axis]))
            series->names[axis][0] = letters[axis];
    }
}

/* Old versions of tifffile wrote shape=(2, 3). */
static json_t *load_shaped(const char *description)
{
    if (strncmp(description, "shape=(", 7) != 0)
        return json_loads(description, 0, NULL);
    json_t *shape = json_array();
    char *end;
    for (const char *at = description + 7; isdigit((unsigned char)*at); at = end + strspn(end, "L, "))
        json_array_append_new(shape, json_integer(strtoll(at, &end, 10)));
    return json_pack("{so}", "shape", shape);
}

/* ImageJ's description is lines of key=value. */
static struct short_text imagej_value(const char *description, const char *key)
{
    struct short_text value = {""};
    size_t length = strlen(key);
    for (const char *line = strchr(description, '\n'); line; line = strchr(line + 1, '\n'))
        if (strncmp(line + 1, key, length) == 0 && line[length + 1] == '=')
            text_copy(value.text, sizeof value.text, line + length + 2);
    value.text[strcspn(value.text, "\r\n")] = '\0';
    return value;
}

static int64_t imagej_count(const char *description, const char *key)
{
    int64_t count = 1;
    parse_integer(imagej_value(description, key).text, &count);
    return count >= 1 && count <= 1 << 30 ? count : 0;
}

static struct status parse_imagej(const char *description, const struct tiff_layout *layout, int64_t pages_in_file,
                                  struct tiff_series *series)
{
    int64_t frames = imagej_count(description, "frames"), slices = imagej_count(description, "slices"),
            channels = imagej_count(description, "channels"), images = imagej_count(description, "images");
    if (!frames || !slices || !channels || !images)
        return status_error(STATUS_INVALID_ARGUMENT, "the TIFF is corrupt: its ImageJ description gives an impossible "
                                                     "number of images, frames, slices or channels");
    /* Some writers count a page's samples as channels. */
    bool planes_are_channels = channels > 1 && layout->extent[TIFF_PLANE] == channels;
    if (planes_are_channels || (layout->extent[TIFF_SAMPLE] == channels && images == frames * slices))
        channels = 1;
    if (frames == 1 && slices == 1 && channels == 1)
        tiff_series_add(series, 'I', pages_in_file > 1 || planes_are_channels ? pages_in_file : images);
    struct short_text order = imagej_value(description, "order");
    for (char *letter = order.text; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    if (find_name(NAMES("CTZ", "ZCT", "ZTC", "TCZ", "TZC"), order.text) < 0)
        text_copy(order.text, sizeof order.text, "CZT");
    for (int i = 2; i >= 0; i--)
        tiff_series_add(series, order.text[i],
                        order.text[i] == 'T'   ? frames
                        : order.text[i] == 'Z' ? slices
                                               : channels);
    int plane_axis = series->count;
    tiff_series_add_page(series, layout);
    if (planes_are_channels)
        series->names[plane_axis][0] = 'C';
    double spacing = 0;
    parse_number(imagej_value(description, "spacing").text, &spacing);
    tiff_series_set_spacing(series, "Z", spacing);
    text_copy(series->unit, sizeof series->unit, imagej_value(description, "unit").text);
    if (find_name(NAMES("micron", "microns", "um", "\\u00B5m", "\xb5m"), series->unit) >= 0)
        text_copy(series->unit, sizeof series->unit, "µm");
    return status_ok();
}

/* halod's axes must have different names, so a second Q becomes Q2. */
static void number_duplicates(struct tiff_series *series)
{
    for (int axis = series->count - 1; axis > 0; axis--) {
        int equal = 0;
        for (int earlier = 0; earlier < axis; earlier++)
            equal += strcmp(series->names[earlier], series->names[axis]) == 0;
        if (equal)
            text_append(series->names[axis], DIM_NAME_SIZE, "%d", equal + 1);
    }
}

struct status tiff_description_parse(const char *description, int64_t image, const struct tiff_layout *layout,
                                     int64_t pages_in_file, struct tiff_series *series)
{
    *series = (struct tiff_series){.is_of_microscope = true};
    if (tiff_is_ome(description))
        return tiff_ome_parse(description, image, layout, pages_in_file, series);
    if (strncmp(description, "ImageJ=", 7) == 0 || strncmp(description, "SCIFIO=", 7) == 0)
        return parse_imagej(description, layout, pages_in_file, series);
    series->is_of_microscope = false;
    json_t *fields = load_shaped(description);
    parse_shaped(fields, layout, series);
    json_decref(fields);
    number_duplicates(series);
    return status_ok();
}

static char letter_for(const char *dim)
{
    static const char *const words[][2] = {{"time", "T"}, {"channel", "C"},  {"band", "S"}, {"sample", "S"},
                                           {"lat", "Y"},  {"latitude", "Y"}, {"lon", "X"},  {"longitude", "X"}};
    for (size_t i = 0; i < sizeof words / sizeof words[0]; i++)
        if (strcasecmp(dim, words[i][0]) == 0)
            return words[i][1][0];
    return (char)(isalpha((unsigned char)dim[0]) && !dim[1] ? toupper((unsigned char)dim[0]) : 'Q');
}

char *tiff_description_format(const struct array_info *info, const struct tiff_layout *layout, const json_t *attributes)
{
    char *text = tiff_ome_describe(info, layout, attributes), letters[MAX_AXES + 1] = "";
    if (text)
        return text;
    json_t *shape = json_array(), *dims = json_array();
    for (int axis = shape_first_axis(&info->shape); axis < MAX_AXES; axis++) {
        json_array_append_new(shape, json_integer(info->shape.extent[axis]));
        json_array_append_new(dims, json_string(info->dims[axis]));
        letters[strlen(letters)] = letter_for(info->dims[axis]);
    }
    json_t *fields = array_has_dims(info) ? json_pack("{so ss sO}", "shape", shape, "axes", letters, "dims", dims)
                                          : json_pack("{so}", "shape", shape);
    text = json_dumps(fields, JSON_ENSURE_ASCII);
    json_decref(fields);
    json_decref(dims);
    return text;
}
