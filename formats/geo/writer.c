/* In a helper: builds a virtual raster from a description, and has one of GDAL's drivers copy it. */
#include <stdlib.h>
#include <unistd.h>

#include "formats/geo/raster.h"
#include "formats/geo/sandbox.h"
#include "formats/read/broker.h"
#include "os/net/socket.h"
#include "os/process/helper.h"

#ifdef HALOD_HAS_GDAL
#include "core/base/json.h"
#include "core/base/list.h"
#include "core/meaning/place.h"
#include "formats/netcdf/grid_mapping.h"

static const char unwritable[] = "GDAL cannot write the file";

static OGRSpatialReferenceH system_of_mapping(const json_t *mapping)
{
    static const char name[] = "/vsimem/mapping.nc";
    size_t size = 0;
    void *bytes = netcdf_file_of_mapping(mapping, &size);
    gdal.GDALRegister_netCDF();
    GDALDatasetH dataset = bytes && gdal.VSIFileFromMemBuffer(name, bytes, size, false)
                               ? gdal.GDALOpenEx(name, GDAL_OF_RASTER, NAMES("netCDF"), NULL, NULL)
                               : NULL;
    return dataset ? gdal.GDALGetSpatialRef(dataset) : NULL;
}

static void set_tags(GDALMajorObjectH owner, json_t *tags, const char *domain)
{
    const char *key;
    json_t *value;
    json_object_foreach (tags, key, value)
        gdal.GDALSetMetadataItem(owner, key, JSON_TEXT(value, NULL), domain);
}

static struct status set_place(GDALDatasetH dataset, const json_t *place)
{
    const json_t *mapping = json_object_get(place, "mapping"), *points = json_object_get(place, "gcps");
    OGRSpatialReferenceH system = mapping ? system_of_mapping(mapping) : NULL;
    const char *text = JSON_TEXT(place, "crs");
    if (!system && *text && gdal.OSRSetFromUserInput(system = gdal.OSRNewSpatialReference(NULL), text) != OGRERR_NONE)
        return gdal_outcome(false, "PROJ does not know the array's coordinate system; export as NetCDF or Zarr");
    gdal_outcome(true, "");
    if (system)
        gdal.OSRSetAxisMappingStrategy(system, OAMS_TRADITIONAL_GIS_ORDER);
    double t[6];
    if (place_transform(place, t))
        gdal.GDALSetGeoTransform(dataset, (double[]){t[2], t[0], t[1], t[5], t[3], t[4]});
    GDAL_GCP *list = calloc(json_array_size(points) + 1, sizeof *list);
    for (size_t i = 0; list && i < json_array_size(points); i++) {
        list[i].pszId = list[i].pszInfo = "";
        json_unpack(json_array_get(points, i), "[FFFFF]", &list[i].dfGCPPixel, &list[i].dfGCPLine, &list[i].dfGCPX,
                    &list[i].dfGCPY, &list[i].dfGCPZ);
    }
    if (list && json_array_size(points))
        gdal.GDALSetGCPs2(dataset, (int)json_array_size(points), list, system);
    else if (system)
        gdal.GDALSetSpatialRef(dataset, system);
    free(list);
    set_tags(dataset, json_object_get(place, "rpc"), "RPC");
    if (json_object_get(place, "point"))
        gdal.GDALSetMetadataItem(dataset, "AREA_OR_POINT", "Point", NULL);
    return status_ok();
}

static void set_band(GDALRasterBandH band, const json_t *about, const json_t *raster)
{
    const char *colour = JSON_TEXT(about, "colour");
    const json_t *entries = json_object_get(raster, "palette");
    gdal.GDALSetDescription(band, JSON_TEXT(about, "name"));
    gdal.GDALSetRasterUnitType(band, JSON_TEXT(about, "unit"));
    gdal.GDALSetRasterColorInterpretation(
        band, gdal.GDALGetColorInterpretationByName(strstr(colour, "alpha") ? "alpha" : colour));
    set_tags(band, json_object_get(about, "tags"), NULL);
    if (json_object_get(about, "scale"))
        gdal.GDALSetRasterScale(band, json_number_value(json_object_get(about, "scale")));
    if (json_object_get(about, "offset"))
        gdal.GDALSetRasterOffset(band, json_number_value(json_object_get(about, "offset")));
    if (json_object_get(raster, "nodata"))
        gdal.GDALSetRasterNoDataValue(band, strtod(JSON_TEXT(raster, "nodata"), NULL));
    GDALColorTableH table = entries ? gdal.GDALCreateColorTable(GPI_RGB) : NULL;
    for (size_t i = 0; i < json_array_size(entries); i++) {
        int c[4] = {0};
        json_unpack(json_array_get(entries, i), "[iiii]", &c[0], &c[1], &c[2], &c[3]);
        gdal.GDALSetColorEntry(table, (int)i, &(GDALColorEntry){(short)c[0], (short)c[1], (short)c[2], (short)c[3]});
    }
    if (table)
        gdal.GDALSetRasterColorTable(band, table);
}

static struct status write_raster(json_t *raster)
{
    struct status status = gdal_start(json_is_true(json_object_get(raster, "in_order")));
    if (failed(status))
        return status;
    const json_t *bands = json_object_get(raster, "bands"), *given = json_object_get(raster, "options");
    enum dtype dtype = (enum dtype)json_integer_value(json_object_get(raster, "type"));
    GDALDataType type = gdal.GDALGetDataTypeByName(gdal_type_names[dtype]);
    int64_t columns = json_integer_value(json_object_get(raster, "columns")), count = (int64_t)json_array_size(bands);
    GDALDatasetH dataset = gdal.GDALCreate(gdal.GDALGetDriverByName("VRT"), "", (int)columns,
                                           (int)json_integer_value(json_object_get(raster, "rows")), 0, type, NULL);
    char *cells = json_to_path(json_object_get(raster, "cells")), source[PATH_MAX + 16], steps[3][40],
         *options[8] = {NULL};
    snprintf(source, sizeof source, "SourceFilename=%s", cells ? cells : "");
    snprintf(steps[0], sizeof steps[0], "PixelOffset=%jd", (intmax_t)(count * dtype_size(dtype)));
    snprintf(steps[1], sizeof steps[1], "LineOffset=%jd", (intmax_t)(columns * count * dtype_size(dtype)));
    for (int i = 0; i < count; i++) {
        snprintf(steps[2], sizeof steps[2], "ImageOffset=%jd", (intmax_t)(i * dtype_size(dtype)));
        char *raw[] = {"subClass=VRTRawRasterBand", source, steps[0], steps[1], steps[2], NULL};
        if (!dataset || gdal.GDALAddBand(dataset, type, cells ? raw : NULL) != CE_None)
            return gdal_outcome(false, unwritable);
        set_band(gdal.GDALGetRasterBand(dataset, i + 1), json_array_get(bands, (size_t)i), raster);
    }
    set_tags(dataset, json_object_get(raster, "tags"), NULL);
    if (failed(status = set_place(dataset, json_object_get(raster, "place"))))
        return status;
    for (size_t i = 0; i + 1 < COUNT_OF(options); i++)
        options[i] = (char *)json_string_value(json_array_get(given, i));
    GDALDriverH driver = gdal.GDALGetDriverByName(JSON_TEXT(raster, "driver"));
    GDALDatasetH copy = driver ? gdal.GDALCreateCopy(driver, json_to_path(json_object_get(raster, "path")), dataset,
                                                     false, options, NULL, NULL)
                               : NULL;
    if (copy)
        gdal.GDALClose(copy);
    return gdal_outcome(copy, unwritable);
}
#else
static struct status write_raster(json_t *raster)
{
    (void)raster;
    return package_missing("a raster's place and colours", "libgdal-dev");
}
#endif

int raster_writer_main(void)
{
    size_t size = 0;
    char *text = failed(socket_receive(HELPER_SOCKET, &size, sizeof size)) ? NULL : malloc(size);
    if (!text || failed(socket_receive(HELPER_SOCKET, text, size)))
        _exit(EXIT_FAILURE);
    helper_limit_self(0, INT64_C(8) << 30);
    struct status status = write_raster(json_loadb(text, size, 0, NULL));
    socket_send(HELPER_SOCKET, &(struct file_request){.kind = FILE_NO_MORE}, sizeof(struct file_request), &status,
                sizeof status);
    _exit(EXIT_SUCCESS);
}
