/* Writes a copy of a FITS file with one image replaced. It runs in a helper. */
#include "formats/fits/reader.h"

#ifdef HALOD_HAS_FITS
struct status fits_merge(struct byte_source *source, const struct merge *merge)
{
    fitsfile *old = NULL, *made = NULL, *merged = NULL;
    int code = 0, count = 0, replaced = 0;
    if (fits_open_diskfile(&old, merge->old, READONLY, &code))
        return fits_status(code);
    struct status status = fits_choose_image(old, merge->replaced[0] ? merge->replaced : NULL);
    /* The writer gives an image no name, so one that the file lacks cannot be added. */
    if (failed(status))
        return strcmp(status.field, "variable") == 0 ? status_ok() : status;
    merge_progress(source->size);
    fits_get_hdu_num(old, &replaced);
    if (fits_get_num_hdus(old, &count, &code) || count == 1)
        return fits_status(code);
    fits_open_diskfile(&made, merge->made, READONLY, &code);
    fits_create_diskfile(&merged, merge->merged, &code);
    for (int number = 1; number <= count && !code; number++) {
        fits_movabs_hdu(old, number, NULL, &code);
        merge_progress(8 * source->size);
        char name[FLEN_VALUE] = "";
        fits_read_key(old, TSTRING, "EXTNAME", name, NULL, &(int){0});
        fits_copy_hdu(number == replaced ? made : old, merged, 0, &code);
        if (number == replaced && *name)
            fits_update_key(merged, TSTRING, "EXTNAME", name, NULL, &code);
    }
    if (!code)
        fits_close_file(merged, &code);
    return fits_status(code);
}
#endif
