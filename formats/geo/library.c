#include "formats/geo/library.h"

#ifdef HALOD_HAS_GDAL
#include <dlfcn.h>

#include "core/base/list.h"
#include "os/library.h"

struct gdal gdal;

const char *const gdal_type_names[DTYPE_COUNT] = {NULL,     "Int8",  "Byte",   "Int16", "UInt16",  "Int32",
                                                  "UInt32", "Int64", "UInt64", NULL,    "Float32", "Float64"};

static const char *const drivers[] = {"GTiff", "PNG",  "JPEG", "JP2OpenJPEG", "ENVI", "EHdr",
                                      "HFA",   "GRIB", "VRT",  "AAIGrid",     "MEM",  NULL};

static const char *const settings[][2] = {{"GDAL_DATA", HALOD_GDAL_DATA},      {"GDAL_NUM_THREADS", "1"},
                                          {"GDAL_VRT_ENABLE_PYTHON", "NO"},    {"GDAL_ERROR_ON_LIBJPEG_WARNING", "YES"},
                                          {"GDAL_READDIR_LIMIT_ON_OPEN", "1"}, {"GTIFF_REPORT_COMPD_CS", "YES"},
                                          {"AAIGRID_DATATYPE", "Float64"}};

static struct long_text first_error;

/* Keeps the first error. libpng's warning of rows beyond the image's height counts as one. */
static void on_error(CPLErr level, CPLErrorNum number, const char *message)
{
    (void)number;
    if (!first_error.text[0] && (level >= CE_Failure || (strstr(message, "IDAT: ") && !strstr(message, "Extra"))))
        text_copy(first_error.text, sizeof first_error.text, message);
}

struct status gdal_outcome(bool succeeded, const char *what)
{
    struct long_text error = first_error;
    first_error.text[0] = '\0';
    return succeeded && !error.text[0]
               ? status_ok()
               : status_error(STATUS_INVALID_ARGUMENT, "%s%s%.280s", what, error.text[0] ? ": " : "", error.text);
}

#define GDAL_SYMBOL(name) LIBRARY_SYMBOL(gdal, name),

static struct status load(void)
{
    static const struct library_symbol symbols[] = {GDAL_FUNCTIONS(GDAL_SYMBOL)};
    void *library = dlopen(HALOD_GDAL_LIBRARY, RTLD_LAZY);
    if (!library || library_resolve(library, symbols, COUNT_OF(symbols)))
        return status_error(STATUS_FAILED_PRECONDITION,
                            "this file needs GDAL (%.200s); install the package that has %s",
                            library ? "it lacks a function" : dlerror(), HALOD_GDAL_LIBRARY);
    gdal.CPLSetErrorHandler(on_error);
    for (const char *const *driver = drivers; *driver; driver++) {
        char name[32] = "GDALRegister_";
        void (*add)(void) = NULL;
        text_append(name, sizeof name, "%s", *driver);
        if (!library_resolve(library, &(struct library_symbol){name, &add}, 1))
            add();
    }
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        gdal.CPLSetConfigOption(settings[i][0], settings[i][1]);
    return status_ok();
}

struct status gdal_load(void)
{
    static struct status loaded;
    static bool tried;
    if (!tried)
        loaded = load();
    tried = true;
    return loaded;
}

struct status gdal_prepare(bool in_order)
{
    struct status status = gdal_load();
    if (failed(status))
        return status;
    gdal.CPLSetConfigOption("GDAL_CACHEMAX", in_order ? "8" : "64");
    /* PROJ opens its database on first use, and keeps it until a fork. */
    if (gdal.OSRSetFromUserInput(gdal.OSRNewSpatialReference(NULL), "EPSG:4326") != OGRERR_NONE)
        return status_error(STATUS_FAILED_PRECONDITION, "PROJ cannot read its database (%.200s); install proj-data",
                            first_error.text);
    first_error.text[0] = '\0';
    return status;
}
#endif
