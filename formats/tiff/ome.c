/* Reading OME-XML: an image's shape, the pages that hold it, the size of its cells, and its channels' names. */
#include <ctype.h>
#include <expat.h>
#include <limits.h>
#include <stdlib.h>

#include "formats/tiff/ome.h"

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
    int64_t wanted, image; /* The number of the image to read, and of the one being parsed. */
    bool in_uuid;
    struct short_text own_uuid, uuid;
};

bool tiff_is_ome(const char *description)
{
    size_t length = strlen(description);
    while (length > 0 && isspace((unsigned char)description[length - 1]))
        length--;
    return length >= 4 && memcmp(description + length - 4, "OME>", 4) == 0;
}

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
    else if (strcmp(name, "Image") == 0 && ++ome->image == ome->wanted)
        text_copy(ome->series->name, sizeof ome->series->name, attribute(attributes, "Name"));
    else if (ome->stage == BEFORE_PIXELS && ome->image == ome->wanted && strcmp(name, "Pixels") == 0)
        begin_pixels(ome, attributes);
    else if (ome->stage == IN_PIXELS && strcmp(name, "Channel") == 0)
        ome->series->has_channel_names |=
            json_array_append_new(ome->series->channels, json_string(attribute(attributes, "Name"))) == 0 &&
            *attribute(attributes, "Name");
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

/* A DOCTYPE is refused, since its entities could expand without end. */
static void on_doctype(void *parser, const char *name, const char *system, const char *public, int has_subset)
{
    (void)name, (void)system, (void)public, (void)has_subset;
    XML_StopParser(*(XML_Parser *)parser, XML_FALSE);
}

/* `context` starts with its parser. */
static struct status parse(const char *xml, XML_Parser *context, XML_StartElementHandler start,
                           XML_EndElementHandler end, XML_CharacterDataHandler characters)
{
    /* Writers that declare UTF-8 and write µ in Latin-1 are common. */
    char *text = strdup(xml);
    XML_Parser parser = *context = XML_ParserCreate("UTF-8");
    struct status status = text && parser ? status_ok() : status_no_memory();
    if (text && parser) {
        text_make_utf8(text);
        XML_SetUserData(parser, context);
        XML_SetElementHandler(parser, start, end);
        XML_SetCharacterDataHandler(parser, characters);
        XML_SetStartDoctypeDeclHandler(parser, on_doctype);
        if (!XML_Parse(parser, text, (int)strnlen(text, INT_MAX), XML_TRUE))
            status =
                status_error(STATUS_INVALID_ARGUMENT, "the OME-TIFF is corrupt: in its description, %s",
                             XML_GetErrorCode(parser) == XML_ERROR_ABORTED ? "there is a DOCTYPE"
                                                                           : XML_ErrorString(XML_GetErrorCode(parser)));
    }
    XML_ParserFree(parser);
    free(text);
    return status;
}

struct status tiff_ome_parse(const char *xml, int64_t image, const struct tiff_layout *layout, int64_t pages_in_file,
                             struct tiff_series *series)
{
    struct ome ome = {.layout = layout, .pages_in_file = pages_in_file, .series = series, .wanted = image, .image = -1};
    series->channels = json_array();
    struct status status = parse(xml, &ome.parser, on_start, on_end, on_text);
    return failed(ome.status) ? ome.status : status;
}

struct choosing {
    XML_Parser parser;
    const char *variable;
    struct tiff_choice *choice;
    bool by_name, has_page;
    struct long_text names;
};

static void on_image(void *context, const char *qualified, const char **attributes)
{
    struct choosing *choosing = context;
    struct tiff_choice *choice = choosing->choice;
    const char *name = attribute(attributes, "Name");
    if (strcmp(local_name(qualified), "TiffData") == 0 && choice->image == choice->images - 1 && !choosing->has_page) {
        choice->page = max64(count_of(attributes, "IFD", 0), 0);
        choosing->has_page = true;
    }
    if (strcmp(local_name(qualified), "Image") != 0)
        return;
    if (choosing->variable && !choosing->by_name && strcmp(name, choosing->variable) == 0) {
        *choice = (struct tiff_choice){choice->images, choice->images, 0};
        choosing->by_name = true;
        choosing->has_page = false;
    }
    text_append(choosing->names.text, sizeof choosing->names.text, *name ? "%s%d (%s)" : "%s%d%s",
                choice->images ? ", " : "", (int)choice->images, name);
    choice->images++;
}

struct status tiff_ome_choose(const char *description, const char *variable, struct tiff_choice *choice)
{
    struct choosing choosing = {.variable = variable, .choice = choice};
    *choice = (struct tiff_choice){.image = variable ? -1 : 0};
    if (variable)
        parse_integer(variable, &choice->image);
    struct status status =
        tiff_is_ome(description) ? parse(description, &choosing.parser, on_image, NULL, NULL) : status_ok();
    if (failed(status) || (choice->image >= 0 && choice->image < max64(choice->images, 1)))
        return status;
    return choice->images
               ? status_invalid("variable", "the OME-TIFF has no series \"%.40s\"; it has %s", variable,
                                choosing.names.text)
               : status_invalid("variable", "only an OME-TIFF has series, so this has no \"%.40s\"; leave out variable",
                                variable);
}
