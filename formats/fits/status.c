/* Turns CFITSIO's error codes into statuses. */
#include "formats/fits/reader.h"

#ifdef HALOD_HAS_FITS

struct status fits_status(int code)
{
    char summary[FLEN_STATUS], detail[FLEN_ERRMSG] = "";
    fits_get_errstatus(code, summary);
    fits_read_errmsg(detail);
    fits_clear_errmsg();
    if (code == 0)
        return status_ok();
    bool cut = code == END_OF_FILE || code == READ_ERROR || code == NO_END;
    return status_error(STATUS_INVALID_ARGUMENT, "the FITS file is %s: %s%s%s",
                        cut ? "cut short" : "corrupt, or uses what CFITSIO cannot read", summary, *detail ? "; " : "",
                        detail);
}

#endif
