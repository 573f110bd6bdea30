#include "formats/format.h"

#ifdef HALOD_HAS_TIFF
#include <inttypes.h>
#include <stdlib.h>

#include "formats/tiff/handle.h"

static void note(struct tiff_handle *handle, struct status status)
{
    if (!failed(handle->failure))
        handle->failure = status;
}

static tmsize_t read_bytes(thandle_t context, void *into, tmsize_t size)
{
    struct tiff_handle *handle = context;
    uint64_t end = (uint64_t)handle->source->size;
    if (handle->position > end || (uint64_t)size > end - handle->position) {
        note(handle, status_error(STATUS_INVALID_ARGUMENT,
                                  "the TIFF is cut short or corrupt: it refers to byte %" PRIu64 ", and has %" PRIu64,
                                  handle->position + (uint64_t)size, end));
        return 0;
    }
    struct status status = byte_source_read(handle->source, into, (size_t)size, (int64_t)handle->position);
    note(handle, status);
    handle->position += (uint64_t)size;
    return failed(status) ? 0 : size;
}

static tmsize_t write_nothing(thandle_t context, void *bytes, tmsize_t size)
{
    (void)context, (void)bytes, (void)size;
    return -1;
}

static toff_t size_of(thandle_t context)
{
    return (toff_t)((struct tiff_handle *)context)->source->size;
}

static toff_t seek(thandle_t context, toff_t offset, int whence)
{
    struct tiff_handle *handle = context;
    return handle->position = offset + (whence == SEEK_CUR   ? handle->position
                                        : whence == SEEK_END ? size_of(handle)
                                                             : 0);
}

static int leave_open(thandle_t context)
{
    (void)context;
    return 0;
}

static void note_corrupt(struct tiff_handle *handle, const char *text)
{
    note(handle, status_error(STATUS_INVALID_ARGUMENT, "the TIFF is cut short or corrupt: %s", text));
}

static int on_error(TIFF *tiff, void *handle, const char *module, const char *format, va_list arguments)
{
    (void)tiff;
    char text[240];
    vsnprintf(text, sizeof text, format, arguments);
    /* A bad value in a minor tag, such as Orientation, is common and harmless. If the tag matters, libtiff fails the
     * whole directory too. */
    bool harmless =
        module && strcmp(module, "_TIFFVSetField") == 0 && !strstr(text, "FillOrder") && !strstr(text, "SampleFormat");
    if (!harmless)
        note_corrupt(handle, text);
    return 1;
}

/* After these warnings libtiff would go on with cells or pages that it has made up or left out. */
static int on_warning(TIFF *tiff, void *handle, const char *module, const char *format, va_list arguments)
{
    static const char *const grave[] = {"count for \"Strip", "count for \"Tile", "Discarding",      "Premature end",
                                        "Corrupt JPEG",      "Premature EO",     "Line length mis", "IFD looping",
                                        "\"Predictor\"",     "Improper JPEG",    "Bogus \"Strip",   NULL};
    (void)tiff, (void)module;
    char text[240];
    vsnprintf(text, sizeof text, format, arguments);
    for (const char *const *words = grave; *words; words++)
        if (strstr(text, *words))
            note_corrupt(handle, text);
    return 1;
}

struct status tiff_handle_open(struct byte_source *source, struct tiff_handle *handle)
{
    *handle = (struct tiff_handle){.source = source};
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (!options)
        return status_no_memory();
    TIFFOpenOptionsSetMaxSingleMemAlloc(options, MAX_CHUNK_BYTES);
    TIFFOpenOptionsSetErrorHandlerExtR(options, on_error, handle);
    TIFFOpenOptionsSetWarningHandlerExtR(options, on_warning, handle);
    /* In the mode, m turns off mapping, and c keeps libtiff from chopping large strips. */
    handle->tiff =
        TIFFClientOpenExt("", "rmc", handle, read_bytes, write_nothing, seek, leave_open, size_of, NULL, NULL, options);
    TIFFOpenOptionsFree(options);
    return tiff_handle_outcome(handle, handle->tiff);
}

void tiff_handle_close(struct tiff_handle *handle)
{
    if (handle->tiff)
        TIFFClose(handle->tiff);
    handle->tiff = NULL;
}

struct status tiff_handle_outcome(struct tiff_handle *handle, bool succeeded)
{
    if (!succeeded)
        note_corrupt(handle, "libtiff cannot read it");
    struct status status = handle->failure;
    handle->failure.code = STATUS_OK;
    return failed(status) ? status : status_ok();
}

const void *tiff_handle_values(const struct tiff_handle *handle, uint32_t tag, TIFFDataType type, uint32_t *count)
{
    const TIFFField *field = TIFFFindField(handle->tiff, tag, TIFF_ANY);
    const void *values = NULL;
    uint16_t short_count = 0;
    *count = 0;
    if (!field || TIFFFieldDataType(field) != type)
        return NULL;
    /* Which tags libtiff knows, and so how it hands them over, depends on its version. */
    if (!TIFFFieldPassCount(field)) {
        if (TIFFGetField(handle->tiff, tag, &values) && values)
            *count = (uint32_t)(type == TIFF_ASCII ? (int64_t)strlen(values) : max64(TIFFFieldReadCount(field), 0));
    } else if (TIFFFieldReadCount(field) == TIFF_VARIABLE2) {
        TIFFGetField(handle->tiff, tag, count, &values);
    } else if (TIFFGetField(handle->tiff, tag, &short_count, &values)) {
        *count = short_count;
    }
    return *count ? values : NULL;
}

char *tiff_handle_text(const struct tiff_handle *handle, uint32_t tag)
{
    uint32_t count;
    const char *text = tiff_handle_values(handle, tag, TIFF_ASCII, &count);
    return text ? strndup(text, count) : NULL;
}

static uint64_t number_at(struct tiff_handle *handle, uint64_t offset, int size)
{
    uint8_t bytes[8] = {0};
    uint64_t number = 0;
    handle->position = offset;
    read_bytes(handle, bytes, size);
    for (int i = 0; i < size; i++)
        number = number << 8 | bytes[TIFFIsBigEndian(handle->tiff) ? i : size - 1 - i];
    return number;
}

uint16_t tiff_handle_predictor(struct tiff_handle *handle)
{
    const TIFFField *field = TIFFFindField(handle->tiff, TIFFTAG_PREDICTOR, TIFF_ANY);
    uint16_t predictor = PREDICTOR_NONE;
    if (field && !TIFFFieldPassCount(field) && TIFFGetField(handle->tiff, TIFFTAG_PREDICTOR, &predictor))
        return predictor;
    /* A directory is a count and then its entries, each with a tag, a type, a count and a value. */
    bool big = TIFFIsBigTIFF(handle->tiff);
    uint64_t at = TIFFCurrentDirOffset(handle->tiff), left = field ? number_at(handle, at, big ? 8 : 2) : 0;
    for (at += big ? 8 : 2; left > 0 && !failed(handle->failure); left--, at += big ? 20 : 12)
        if (number_at(handle, at, 2) == TIFFTAG_PREDICTOR)
            return (uint16_t)number_at(handle, at + (big ? 12 : 8), number_at(handle, at + 2, 2) == TIFF_LONG ? 4 : 2);
    return predictor;
}
#endif
