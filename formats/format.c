/* The table of formats, and finding one by its name, its first bytes or its extension. */
#include "formats/format.h"

#include <strings.h>

#include "core/base/list.h"
#include "core/base/text.h"

/* In the order in which they are tried on a file's first bytes. */
static const struct format *const formats[] = {&npy_format,    &zarr_format, &zarr2_format, &tiff_format, &cog_format,
                                               &netcdf_format, &fits_format, &png_format,   &jpeg_format, &jp2_format,
                                               &erdas_format,  &envi_format, &grib_format,  &vrt_format,  &esri_format,
                                               &json_format,   &csv_format};

static struct long_text format_names(bool only_recognisable)
{
    const char *names[COUNT_OF(formats) + 1] = {NULL};
    for (size_t i = 0, count = 0; i < COUNT_OF(formats); i++)
        if (only_recognisable ? formats[i]->recognises != NULL : formats[i]->extensions[0] != NULL)
            names[count++] = formats[i]->name;
    return format_choices(names);
}

static struct status choose(const struct format *found, const struct format **format)
{
    if (found->missing_package)
        return package_missing(found->name, found->missing_package);
    *format = found;
    return status_ok();
}

struct status format_named(const char *name, const struct format **format)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcmp(name, formats[i]->name) == 0)
            return choose(formats[i], format);
    return status_invalid("format", "unknown format \"%s\"; use %s", name, format_names(false).text);
}

static const char *advice_on(const void *head, size_t size)
{
    static const struct {
        const char *start, *advice;
    } wrappers[] = {
        {"PK\3\4", "; this is a zip or .npz archive, so unzip it first"},
        {"\x1f\x8b", "; this is gzip, so unpack it first"},
    };
    for (size_t i = 0; i < COUNT_OF(wrappers); i++)
        if (size >= strlen(wrappers[i].start) && memcmp(head, wrappers[i].start, strlen(wrappers[i].start)) == 0)
            return wrappers[i].advice;
    static const char form_header[] = "\r\nContent-Disposition:";
    if (size >= 2 && memcmp(head, "--", 2) == 0 && memmem(head, size, form_header, strlen(form_header)))
        return "; this looks like a form upload, so send the file itself, as curl -T does";
    return NULL;
}

struct status format_recognise(const void *head, size_t size, const struct format **format)
{
    if (size == 0)
        return status_error(STATUS_INVALID_ARGUMENT, "the file is empty");
    const char *advice = advice_on(head, size);
    for (size_t i = 0; !advice && i < COUNT_OF(formats); i++)
        if (formats[i]->recognises && formats[i]->recognises(head, size))
            return choose(formats[i], format);
    return status_error(STATUS_INVALID_ARGUMENT, "the file's first bytes are not those of %s%s",
                        format_names(true).text, advice ? advice : "");
}

struct status format_by_extension(const char *path, const struct format **format)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path, *dot = strrchr(name, '.');
    if (dot && dot - name >= 4 && strncasecmp(dot - 4, ".cog.tif", 8) == 0)
        return choose(&cog_format, format);
    for (size_t i = 0; dot && i < COUNT_OF(formats); i++)
        for (size_t e = 0; formats[i]->extensions[e]; e++)
            if (strcasecmp(dot + 1, formats[i]->extensions[e]) == 0)
                return choose(formats[i], format);
    return status_error(STATUS_INVALID_ARGUMENT,
                        "the extension of \"%.200s\" names no format that halod writes; change it, or set format to %s",
                        name, format_names(false).text);
}
