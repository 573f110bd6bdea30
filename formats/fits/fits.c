/* FITS images: formats/fits/reader.c reads them in a helper process, and formats/fits/writer.c writes them. */
#include <fcntl.h>
#include <stdlib.h>

#include "formats/fits/reader.h"
#include "formats/fits/writer.h"
#include "formats/read/isolation.h"

static bool recognises_fits(const void *head, size_t size)
{
    return size >= 9 && memcmp(head, "SIMPLE  =", 9) == 0;
}

#ifdef HALOD_HAS_FITS
struct fits_file {
    struct isolated_file reading;
    struct file draft;
};

static void close_fits(struct array_file *base)
{
    struct fits_file *file = (struct fits_file *)base;
    isolated_close(&file->reading);
    file_close(&file->draft);
    free(file);
}

static struct status hand_over(struct fits_file *file, struct status status, struct array_file **out)
{
    if (failed(status))
        close_fits(&file->reading.base);
    else
        *out = &file->reading.base;
    return status;
}

static struct status open_fits(struct byte_source *source, const struct read_options *options, struct array_file **out)
{
    /* CFITSIO would unpack a gzip file into memory, whatever its size. */
    char head[9];
    struct status status = byte_source_read(source, head, sizeof head, 0);
    if (failed(status))
        return status;
    if (!recognises_fits(head, sizeof head))
        return status_error(STATUS_INVALID_ARGUMENT, "the file does not start with SIMPLE, so it is not FITS");
    struct fits_file *file = calloc(1, sizeof *file);
    if (!file)
        return status_no_memory();
    file->draft.fd = -1;
    return hand_over(file, isolated_open(&file->reading, &fits_reader, source, options), out);
}

static struct status open_fits_draft(const char *path, const struct file_plan *plan, struct array_file **out)
{
    struct fits_file *file = calloc(1, sizeof *file);
    if (!file)
        return status_no_memory();
    file->reading.base.info = plan->info;
    return hand_over(file, file_open_exact(path, O_WRONLY, &file->draft), out);
}

static struct status write_fits(struct array_file *file, const struct view *cells)
{
    return fits_write_cells(&((struct fits_file *)file)->draft, &file->info, cells);
}
#endif

const struct format fits_format = {
    .name = "fits",
    .extensions = NAMES("fits", "fit", "fts"),
    .recognises = recognises_fits,
#ifdef HALOD_HAS_FITS
    .media_type = "image/fits",
    .needs_path = true,
    .has_variables = true,
    .open = open_fits,
    .close = close_fits,
    .read = isolated_read,
    .read_chunk = isolated_read_chunk,
    .create = fits_create,
    .open_draft = open_fits_draft,
    .write = write_fits,
    .complete = fits_complete,
    .merge = fits_merge,
#else
    .missing_package = "libcfitsio-dev",
#endif
};
