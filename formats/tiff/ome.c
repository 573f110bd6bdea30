/* OME-XML, as far as it gives the first image's shape, the pages that hold it, and the size of its cells. */
#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "formats/tiff/series.h"

#ifdef HALOD_HAS_EXPAT
#include <expat.h>

enum { STACK_AXES = 3 };

struct ome {
    XML_Parser parser;
    const struct tiff_layout *layout;
    int64_t pages_in_file;
    struct tiff_series *series;
    struct status status;
    enum { BEFORE_PIXELS, IN_PIXELS, AFTER_PIXELS } stage;
    char letters[STACK_AXES]; /* T, Z and C, the slowest first. */
    int64_t extent[STACK_AXES], planes, placed;
    bool in_uuid;
    struct short_text own_uuid, uuid;
};

static const char *attribute(const char **attributes, const char *name)
{
    for (; *attributes; attributes += 2)
        if (strcmp(attributes[0], name) == 0)
            return attributes[1];
    return "";
}

/* -1 if it is there but is not a count. */
static int64_t count_of(const char **attributes, const char *name, int64_t otherwise)
{
    const char *text = attribute(attributes, name);
    int64_t count = otherwise;
    return !*text || (parse_integer(text, &count) && count >= 0 && count <= INT32_MAX) ? count : -1;
}

static void refuse(struct ome *ome, const char *why)
{
    if (!failed(ome->status))
        ome->status = status_error(STATUS_INVALID_ARGUMENT, "the OME-TIFF %s", why);
    ome->stage = AFTER_PIXELS;
    XML_StopParser(ome->parser, XML_FALSE);
}

static void read_spacing(struct tiff_series *series, const char **attributes)
{
    for (const char *const *axis = NAMES("X", "Y", "Z"); *axis; axis++) {
        char name[32] = "PhysicalSize";
        double spacing;
        text_append(name, sizeof name, "%s", *axis);
        if (!parse_number(attribute(attributes, name), &spacing))
            continue;
        text_append(name, sizeof name, "Unit");
        const char *unit = *attribute(attributes, name) ? attribute(attributes, name) : "µm";
        if (!series->unit[0])
            text_copy(series->unit, sizeof series->unit, unit);
        if (strcmp(unit, series->unit) == 0)
            tiff_series_set_spacing(series, *axis, spacing);
    }
}

static void begin_pixels(struct ome *ome, const char **attributes)
{
    const int64_t *page = ome->layout->extent;
    const char *order = attribute(attributes, "DimensionOrder");
    int64_t samples = page[TIFF_PLANE] * page[TIFF_SAMPLE];
    ome->stage = AFTER_PIXELS;
    if (count_of(attributes, "SizeX", 0) != page[TIFF_COLUMN] || count_of(attributes, "SizeY", 0) != page[TIFF_ROW])
        return; /* A program that crops an image may keep its description. */
    if (find_name(NAMES("XYZCT", "XYZTC", "XYCTZ", "XYCZT", "XYTCZ", "XYTZC"), order) < 0) {
        refuse(ome, "is corrupt: its DimensionOrder is not one of OME's");
        return;
    }
    ome->planes = 1;
    for (int i = 0; i < STACK_AXES; i++) {
        char name[] = "Size?";
        name[4] = ome->letters[i] = order[4 - i];
        ome->extent[i] = count_of(attributes, name, 0);
        if (name[4] == 'C' && ome->extent[i] % samples == 0)
            ome->extent[i] /= samples;
        ome->planes = min64(ome->planes * max64(ome->extent[i], 0), INT32_MAX);
        tiff_series_add(ome->series, name[4], ome->extent[i]);
    }
    tiff_series_add_page(ome->series, ome->layout);
    read_spacing(ome->series, attributes);
    if (ome->planes == 0)
        refuse(ome, "is corrupt: its SizeT, SizeZ or SizeC is not a positive number");
    else if (ome->planes > ome->pages_in_file)
        refuse(ome, "has fewer pages than its description has planes: it is cut short, or one of a set of files, which "
                    "must be joined into one first");
    else if (!(ome->series->pages = malloc((size_t)ome->planes * sizeof(int64_t))))
        refuse(ome, "has too many planes for the memory");
    else
        ome->stage = IN_PIXELS;
    for (int64_t i = 0; ome->stage == IN_PIXELS && i < ome->planes; i++)
        ome->series->pages[i] = -1;
}

static void place_planes(struct ome *ome, const char **attributes)
{
    int64_t page = count_of(attributes, "IFD", 0), plane = 0;
    int64_t count =
        count_of(attributes, "PlaneCount", count_of(attributes, "NumPlanes", !!*attribute(attributes, "IFD")));
    for (int i = 0; i < STACK_AXES; i++) {
        char name[] = "First?";
        name[5] = ome->letters[i];
        int64_t first = count_of(attributes, name, 0);
        if (first < 0 || first >= ome->extent[i])
            return;
        plane = plane * ome->extent[i] + first;
    }
    count = min64(count ? count : ome->pages_in_file, ome->planes - plane);
    ome->placed += count;
    if (page < 0 || count < 0 || page + count > ome->pages_in_file || ome->placed > 2 * ome->planes)
        refuse(ome, "is cut short or corrupt: a TiffData element names pages that it does not have");
    for (int64_t i = 0; ome->stage == IN_PIXELS && i < count; i++)
        ome->series->pages[plane + i] = page + i;
}

static const char *local_name(const char *name)
{
    const char *colon = strrchr(name, ':');
    return colon ? colon + 1 : name;
}

static void on_start(void *context, const char *qualified, const char **attributes)
{
    struct ome *ome = context;
    const char *name = local_name(qualified);
    if (strcmp(name, "OME") == 0)
        text_copy(ome->own_uuid.text, sizeof ome->own_uuid.text, attribute(attributes, "UUID"));
    else if (ome->stage == BEFORE_PIXELS && strcmp(name, "Pixels") == 0)
        begin_pixels(ome, attributes);
    else if (ome->stage == IN_PIXELS && strcmp(name, "TiffData") == 0)
        place_planes(ome, attributes);
    else if (strncmp(name, "ModuloAlong", 11) == 0)
        refuse(ome, "folds further axes into Z, C or T (Modulo), which halod does not read; save it without them");
    ome->in_uuid = ome->stage == IN_PIXELS && strcmp(name, "UUID") == 0;
    ome->uuid.text[0] = '\0';
}

static void on_text(void *context, const char *text, int length)
{
    struct ome *ome = context;
    for (int i = 0; ome->in_uuid && i < length; i++)
        if (!isspace((unsigned char)text[i]))
            text_append(ome->uuid.text, sizeof ome->uuid.text, "%c", text[i]);
}

static void on_end(void *context, const char *qualified)
{
    struct ome *ome = context;
    if (ome->in_uuid && !ome->own_uuid.text[0])
        ome->own_uuid = ome->uuid;
    if (ome->in_uuid && strcmp(ome->uuid.text, ome->own_uuid.text) != 0)
        refuse(ome, "keeps planes in other files, which halod does not follow; join the set into one file first");
    ome->in_uuid = false;
    if (ome->stage != IN_PIXELS || strcmp(local_name(qualified), "Pixels") != 0)
        return;
    ome->stage = AFTER_PIXELS;
    for (int64_t i = 0; i < ome->planes; i++) {
        if (ome->placed == 0)
            ome->series->pages[i] = i;
        if (ome->series->pages[i] < 0)
            refuse(ome, "is incomplete: its description gives no page for some of its planes");
    }
}

static void on_doctype(void *context, const char *name, const char *system, const char *public, int has_subset)
{
    (void)name, (void)system, (void)public, (void)has_subset;
    refuse(context, "has a DOCTYPE in its description, which OME-XML never has");
}

struct status tiff_ome_parse(const char *xml, const struct tiff_layout *layout, int64_t pages_in_file,
                             struct tiff_series *series)
{
    /* Writers that declare UTF-8 and write µ in Latin-1 are common. */
    char *text = strdup(xml);
    struct ome ome = {
        .parser = XML_ParserCreate("UTF-8"), .layout = layout, .pages_in_file = pages_in_file, .series = series};
    if (text && ome.parser) {
        text_make_utf8(text);
        XML_SetUserData(ome.parser, &ome);
        XML_SetElementHandler(ome.parser, on_start, on_end);
        XML_SetCharacterDataHandler(ome.parser, on_text);
        XML_SetStartDoctypeDeclHandler(ome.parser, on_doctype);
        if (!XML_Parse(ome.parser, text, (int)strnlen(text, INT_MAX), XML_TRUE) && !failed(ome.status))
            ome.status = status_error(STATUS_INVALID_ARGUMENT, "the OME-TIFF is corrupt: in its description, %s",
                                      XML_ErrorString(XML_GetErrorCode(ome.parser)));
    } else {
        ome.status = status_no_memory();
    }
    XML_ParserFree(ome.parser);
    free(text);
    return ome.status;
}
#else
struct status tiff_ome_parse(const char *xml, const struct tiff_layout *layout, int64_t pages_in_file,
                             struct tiff_series *series)
{
    (void)xml, (void)layout, (void)pages_in_file, (void)series;
    return status_error(STATUS_FAILED_PRECONDITION,
                        "this build of halod cannot read OME-TIFF; install libexpat1-dev and build it again");
}
#endif

static void write_spacing(FILE *out, const json_t *attributes)
{
    const json_t *tiff = json_object_get(attributes, "tiff");
    const char *unit = json_string_value(json_object_get(tiff, "unit"));
    if (!unit || find_name(NAMES("m", "cm", "mm", "µm", "nm", "pm", "Å"), unit) < 0)
        return;
    for (const char *const *axis = NAMES("X", "Y", "Z"); *axis; axis++) {
        double spacing = json_number_value(json_object_get(json_object_get(tiff, "spacing"), *axis));
        if (spacing > 0)
            fprintf(out, " PhysicalSize%s=\"%s\" PhysicalSize%sUnit=\"%s\"", *axis, format_number(spacing, false).text,
                    *axis, unit);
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
    if (!types[info->dtype] || layout->extent[TIFF_PLANE] > 1 || strcmp(info->dims[row_axis], "Y") != 0 ||
        strcmp(info->dims[row_axis + 1], "X") != 0 || (samples > 1 && strcmp(info->dims[LAST_AXIS], "S") != 0) ||
        (row_axis == first && !json_object_get(attributes, "tiff")) || json_object_get(attributes, "geotiff"))
        return NULL;
    for (int axis = row_axis - 1; axis >= first; axis--) {
        /* Readers of OME leave out an axis of one cell. */
        if (find_name(NAMES("T", "Z", "C"), info->dims[axis]) < 0 || info->shape.extent[axis] == 1)
            return NULL;
        extent[(unsigned char)info->dims[axis][0]] = info->shape.extent[axis];
        text_append(order, sizeof order, "%s", info->dims[axis]);
    }
    for (const char *const *axis = NAMES("C", "Z", "T"); *axis; axis++)
        text_append(order, sizeof order, "%s", strstr(order, *axis) ? "" : *axis);
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    fprintf(
        out,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?><OME xmlns=\"http://www.openmicroscopy.org/Schemas/OME/2016-06\" "
        "Creator=\"halod\"><Image ID=\"Image:0\"><Pixels ID=\"Pixels:0\" DimensionOrder=\"%s\" Type=\"%s\" "
        "SizeX=\"%" PRId64 "\" SizeY=\"%" PRId64 "\" SizeZ=\"%" PRId64 "\" SizeC=\"%" PRId64 "\" SizeT=\"%" PRId64
        "\"%s",
        order, types[info->dtype], layout->extent[TIFF_COLUMN], layout->extent[TIFF_ROW], extent['Z'],
        extent['C'] * samples, extent['T'], samples > 1 ? " Interleaved=\"true\"" : "");
    write_spacing(out, attributes);
    fputc('>', out);
    for (int64_t channel = 0; channel < extent['C']; channel++)
        fprintf(out, "<Channel ID=\"Channel:0:%" PRId64 "\" SamplesPerPixel=\"%" PRId64 "\"/>", channel, samples);
    fprintf(out, "<TiffData IFD=\"0\" PlaneCount=\"%" PRId64 "\"/></Pixels></Image></OME>",
            extent['T'] * extent['Z'] * extent['C']);
    return text_stream_finish(out, &text);
}
