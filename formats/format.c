#include "formats/format.h"

#include <fcntl.h>
#include <strings.h>

#include "core/list.h"
#include "core/text.h"
#include "os/file.h"

static const struct format *const formats[] = {&npy_format};

static struct long_text format_names(void)
{
    const char *names[COUNT_OF(formats) + 1] = {NULL};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        names[i] = formats[i]->name;
    return format_choices(names);
}

struct status format_named(const char *name, const struct format **format)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        *format = formats[i];
        if (strcmp(name, formats[i]->name) == 0)
            return status_ok();
    }
    return status_invalid("format", "unknown format \"%s\"; use %s", name, format_names().text);
}

struct status format_recognise(const void *head, size_t size, const struct format **format)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        *format = formats[i];
        if (formats[i]->recognises(head, size))
            return status_ok();
    }
    if (size == 0)
        return status_error(STATUS_INVALID_ARGUMENT, "the file is empty");
    const char *advice = "";
    if (size >= 2 && memcmp(head, "PK", 2) == 0)
        advice = "; this is a zip or .npz archive, so unzip it first";
    else if (size >= 2 && memcmp(head, "\x1f\x8b", 2) == 0)
        advice = "; this is gzip, so unpack it first";
    else if (size >= 2 && memcmp(head, "--", 2) == 0)
        advice = "; this looks like a form upload, so send the file itself, as curl -T does";
    return status_error(STATUS_INVALID_ARGUMENT, "the file's first bytes are not those of %s%s", format_names().text,
                        advice);
}

struct status format_for_reading(struct file_ref *file, const struct format **format)
{
    if (file->format[0])
        return format_named(file->format, format);
    struct file opened;
    struct status status = file_open_exact(file->path, O_RDONLY, &opened);
    if (failed(status))
        return status;
    char head[FORMAT_HEAD_BYTES];
    int64_t size = 0;
    status = file_size(&opened, &size);
    size = min64(size, sizeof head);
    if (!failed(status))
        status = file_read_at(&opened, head, (size_t)size, 0);
    file_close(&opened);
    if (!failed(status))
        status = format_recognise(head, (size_t)size, format);
    if (!failed(status))
        text_copy(file->format, sizeof file->format, (*format)->name);
    return status;
}

struct status format_for_writing(struct file_ref *file, const struct format **format)
{
    if (file->format[0])
        return format_named(file->format, format);
    const char *name = strrchr(file->path, '/') + 1, *dot = strrchr(name, '.');
    for (size_t i = 0; dot && i < COUNT_OF(formats); i++) {
        for (const char *const *extension = formats[i]->extensions; *extension; extension++) {
            if (strcasecmp(dot + 1, *extension) == 0) {
                text_copy(file->format, sizeof file->format, formats[i]->name);
                *format = formats[i];
                return status_ok();
            }
        }
    }
    return status_error(STATUS_INVALID_ARGUMENT, "the extension of \"%s\" names no format that halod writes; use %s",
                        name, format_names().text);
}
