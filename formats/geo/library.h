/* GDAL, in a helper process. It is loaded there and nowhere else, since it brings over a hundred libraries along. */
#ifndef HALOD_FORMATS_GEO_LIBRARY_H
#define HALOD_FORMATS_GEO_LIBRARY_H

#include "formats/format.h"

#ifdef HALOD_HAS_GDAL
#include <cpl_conv.h>
#include <cpl_minixml.h>
#include <cpl_vsi.h>
#include <gdal.h>
#include <ogr_srs_api.h>

/* clang-format off */
#define GDAL_FUNCTIONS(F) \
    F(CPLSetConfigOption) F(CPLSetErrorHandler) F(VSIAllocFilesystemPluginCallbacksStruct) F(VSIFileFromMemBuffer) \
    F(VSIGetFileSystemsPrefixes) F(VSIInstallPluginHandler) F(GDALAddBand) F(GDALClose) F(GDALCreate) F(GDALCreateCopy) \
    F(GDALCreateColorTable) F(GDALDataTypeUnion) F(GDALDatasetRasterIOEx) F(GDALGetBlockSize) F(GDALGetColorEntry) \
    F(GDALGetColorEntryCount) F(GDALGetColorInterpretationByName) F(GDALGetColorInterpretationName) \
    F(GDALGetDataTypeByName) F(GDALGetDataTypeName) F(GDALGetDescription) F(GDALGetDriverByName) F(GDALGetFileList) \
    F(GDALGetGCPCount) F(GDALGetGCPSpatialRef) F(GDALGetGCPs) F(GDALGetGeoTransform) F(GDALGetMaskBand) \
    F(GDALGetMaskFlags) F(GDALGetMetadata) F(GDALGetMetadataItem) F(GDALGetRasterBand) \
    F(GDALGetRasterColorInterpretation) F(GDALGetRasterColorTable) F(GDALGetRasterCount) F(GDALGetRasterDataType) \
    F(GDALGetRasterNoDataValue) F(GDALGetRasterOffset) F(GDALGetRasterScale) F(GDALGetRasterUnitType) \
    F(GDALGetRasterXSize) F(GDALGetRasterYSize) F(GDALGetSpatialRef) F(GDALOpenEx) F(GDALRasterIO) F(GDALSetColorEntry) \
    F(CPLGetXMLValue) F(CPLGetXMLNode) F(CPLParseXMLString) F(CPLDestroyXMLNode) \
    F(GDALSetDescription) F(GDALSetGCPs2) F(GDALSetGeoTransform) F(GDALSetMetadataItem) \
    F(GDALSetRasterColorInterpretation) F(GDALSetRasterColorTable) F(GDALSetRasterNoDataValue) F(GDALSetRasterOffset) \
    F(GDALSetRasterScale) F(GDALSetRasterUnitType) F(GDALSetSpatialRef) F(OSRExportToWktEx) F(OSRGetAuthorityCode) \
    F(OSRGetAuthorityName) F(OSRIsGeographic) F(OSRNewSpatialReference) F(OSRSetAxisMappingStrategy) \
    F(OSRSetFromUserInput) F(GDALRegister_netCDF)
/* clang-format on */

void GDALRegister_netCDF(void);

#define GDAL_POINTER(name) __typeof__(name) *(name);
extern struct gdal {
    GDAL_FUNCTIONS(GDAL_POINTER)
} gdal;

/* Loads GDAL with the allowed drivers. A second call does nothing. */
struct status gdal_load(void);

/* Loads GDAL, sizes its cache, and opens PROJ's database. Rows that go `in_order` need little cache. */
struct status gdal_prepare(bool in_order);

/* The first error since the last call, if there was one, or if the work has not `succeeded`. */
struct status gdal_outcome(bool succeeded, const char *what);

/* GDAL's names of the types, by enum dtype. NULL where it has none. */
extern const char *const gdal_type_names[DTYPE_COUNT];

#endif
#endif
