/* Writing OME-XML. */
#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "core/meaning/axes.h"
#include "core/meaning/coordinates.h"
#include "formats/tiff/ome.h"

/* Writes a Name attribute, escaped so that no name can break out of it. */
static void write_name(FILE *out, const char *name)
{
    if (!*name)
        return;
    fputs(" Name=\"", out);
    for (; *name; name++)
        if (strchr("<>&\"\t\n", *name))
            fprintf(out, "&#%d;", *name);
        else if ((unsigned char)*name >= ' ')
            fputc(*name, out);
    fputc('"', out);
}

/* OME's letter for an axis, or NUL. */
static char letter_of(const json_t *attributes, const char *dim)
{
    bool of_microscope = json_object_get(attributes, "ome") || json_object_get(attributes, "tiff");
    enum axis_role role = of_microscope && dim[0] && dim[1] ? axis_role_of(attributes, dim) : AXIS_SPACE;
    return (char)(role == AXIS_TIME      ? 'T'
                  : role == AXIS_CHANNEL ? 'C'
                  : !dim[0] || dim[1]    ? 0
                  : of_microscope        ? toupper(*dim)
                                         : *dim);
}

static void write_spacing(FILE *out, const struct array_info *info, const json_t *attributes)
{
    const char *unit = JSON_TEXT(attributes, "tiff", "unit");
    for (int axis = LAST_AXIS; axis >= 0 && find_name(NAMES("m", "cm", "mm", "µm", "nm", "pm", "Å"), unit) >= 0;
         axis--) {
        double spacing = json_number_value(JSON_AT(attributes, "tiff", "spacing", info->dims[axis]));
        char letter = letter_of(attributes, info->dims[axis]);
        if (spacing > 0 && letter >= 'X' && letter <= 'Z')
            fprintf(out, " PhysicalSize%c=\"%s\" PhysicalSize%cUnit=\"%s\"", letter, format_number(spacing, false).text,
                    letter, unit);
    }
}

char *tiff_ome_describe(const struct array_info *info, const struct tiff_layout *layout, const json_t *attributes)
{
    static const char *const types[DTYPE_COUNT] = {
        [DTYPE_INT8] = "int8",   [DTYPE_UINT8] = "uint8",   [DTYPE_INT16] = "int16",   [DTYPE_UINT16] = "uint16",
        [DTYPE_INT32] = "int32", [DTYPE_UINT32] = "uint32", [DTYPE_FLOAT32] = "float", [DTYPE_FLOAT64] = "double"};
    int64_t samples = layout->extent[TIFF_SAMPLE], extent[UCHAR_MAX + 1] = {['T'] = 1, ['Z'] = 1, ['C'] = 1};
    int row_axis = ROW_AXIS - (samples > 1), first = shape_first_axis(&info->shape);
    char order[8] = "XY", *text = NULL;
    const char *channel_dim = NULL;
    bool is_described = json_object_get(attributes, "tiff") || json_object_get(attributes, "ome");
    if (!types[info->dtype] || layout->extent[TIFF_PLANE] > 1 || letter_of(attributes, info->dims[row_axis]) != 'Y' ||
        letter_of(attributes, info->dims[row_axis + 1]) != 'X' ||
        (samples > 1 && strcmp(info->dims[LAST_AXIS], "S") != 0) || (row_axis == first && !is_described) ||
        json_object_get(attributes, "geotiff"))
        return NULL;
    for (int axis = row_axis - 1; axis >= first; axis--) {
        char letter = letter_of(attributes, info->dims[axis]);
        /* Readers of OME leave out an axis of one cell. */
        if (!letter || !strchr("TZC", letter) || strchr(order, letter) ||
            (info->shape.extent[axis] == 1 && !is_described))
            return NULL;
        extent[(unsigned char)letter] = info->shape.extent[axis];
        channel_dim = letter == 'C' ? info->dims[axis] : channel_dim;
        text_append(order, sizeof order, "%c", letter);
    }
    for (const char *const *axis = NAMES("C", "Z", "T"); *axis; axis++)
        text_append(order, sizeof order, "%s", strstr(order, *axis) ? "" : *axis);
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?><OME xmlns=\"http://www.openmicroscopy.org/Schemas/OME/2016-06\" "
          "Creator=\"halod\"><Image ID=\"Image:0\"",
          out);
    write_name(out, *JSON_TEXT(attributes, "tiff", "name") ? JSON_TEXT(attributes, "tiff", "name")
                                                           : JSON_TEXT(attributes, "ome", "name"));
    fprintf(out,
            "><Pixels ID=\"Pixels:0\" DimensionOrder=\"%s\" Type=\"%s\" SizeX=\"%" PRId64 "\" SizeY=\"%" PRId64
            "\" SizeZ=\"%" PRId64 "\" SizeC=\"%" PRId64 "\" SizeT=\"%" PRId64 "\"%s",
            order, types[info->dtype], layout->extent[TIFF_COLUMN], layout->extent[TIFF_ROW], extent['Z'],
            extent['C'] * samples, extent['T'], samples > 1 ? " Interleaved=\"true\"" : "");
    write_spacing(out, info, attributes);
    fputc('>', out);
    for (int64_t channel = 0; channel < extent['C']; channel++) {
        fprintf(out, "<Channel ID=\"Channel:0:%" PRId64 "\" SamplesPerPixel=\"%" PRId64 "\"", channel, samples);
        write_name(out, JSON_TEXT(coordinate_item(attributes, "band_name", channel_dim, channel), NULL));
        fputs("/>", out);
    }
    fprintf(out, "<TiffData IFD=\"0\" PlaneCount=\"%" PRId64 "\"/></Pixels></Image></OME>",
            extent['T'] * extent['Z'] * extent['C']);
    return text_stream_finish(out, &text);
}
