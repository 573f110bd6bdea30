/* In a helper: a raster's description, cells and mask, as GDAL reads them. */
#include "formats/geo/footprint.h"
#include "formats/geo/sandbox.h"
#include "formats/read/in_helper.h"
#include "formats/read/isolation.h"

#ifdef HALOD_HAS_GDAL
#include <ctype.h>
#include <stdlib.h>

#include "core/base/json.h"
#include "core/meaning/coordinates.h"
#include "core/meaning/place.h"

enum { LEAST_CHUNK_BYTES = 1 << 20, MOST_CHUNK_BYTES = 16 << 20 };

static const char unreadable[] = "the file is cut short or corrupt, or GDAL cannot read it";

struct raster {
    struct array_file base;
    GDALDatasetH dataset;
    GDALDataType type;
    int bands, band_axis, gain;
    const char *band_dim; /* NULL for one band. */
    struct footprint footprint;
};

/* Whether a tag must be dropped. Programs compute these tags or copy them from NetCDF, and GDAL ignores them, but the
 * readers of an export would obey them. */
static bool is_stale(const char *key)
{
    for (const char *const *start = NAMES("STATISTICS_", "TIFFTAG_", "EXIF_", "NETCDF_", "OVR_RESAMPLING", "OVERVIEW_");
         *start; start++)
        if (strncmp(key, *start, strlen(*start)) == 0)
            return true;
    return find_name(NAMES("AREA_OR_POINT", "NODATA_VALUES", "_FillValue", "missing_value", "scale_factor",
                           "add_offset", "_Unsigned", "valid_min", "valid_max", "valid_range", "coordinates",
                           "grid_mapping", "halod"),
                     key) >= 0;
}

static json_t *tags_of(GDALMajorObjectH owner, const char *domain)
{
    json_t *tags = json_object();
    for (char **item = gdal.GDALGetMetadata(owner, domain); item && *item; item++) {
        struct long_text key;
        size_t length = strcspn(*item, "=");
        snprintf(key.text, sizeof key.text, "%.*s", (int)length, *item);
        if ((*item)[length] && !is_stale(key.text))
            json_object_set_new(tags, key.text, json_from_text(*item + length + 1));
    }
    return tags;
}

static void keep_unless_empty(json_t *owner, const char *key, json_t *value)
{
    if (json_object_size(value) + json_array_size(value) + json_string_length(value) > 0)
        json_object_set(owner, key, value);
    json_decref(value);
}

static json_t *place_of(GDALDatasetH dataset, const struct gdal_request *request)
{
    json_t *place = json_object(), *points = json_array();
    double t[6];
    bool has_transform = gdal.GDALGetGeoTransform(dataset, t) == CE_None &&
                         (t[0] != 0 || t[1] != 1 || t[2] != 0 || t[3] != 0 || t[4] != 0 || t[5] != 1);
    if (has_transform)
        place_set_transform(place, (double[]){t[1], t[2], t[0], t[4], t[5], t[3]});
    const GDAL_GCP *point = gdal.GDALGetGCPs(dataset);
    for (int i = has_transform ? 0 : gdal.GDALGetGCPCount(dataset); i > 0; i--, point++)
        json_array_append_new(points, json_pack("[fffff]", point->dfGCPPixel, point->dfGCPLine, point->dfGCPX,
                                                point->dfGCPY, point->dfGCPZ));
    OGRSpatialReferenceH system =
        (json_array_size(points) ? gdal.GDALGetGCPSpatialRef : gdal.GDALGetSpatialRef)(dataset);
    char *text = NULL;
    if (system && gdal.OSRExportToWktEx(system, &text, NAMES("FORMAT=WKT2_2018")) == OGRERR_NONE) {
        const char *authority = gdal.OSRGetAuthorityName(system, NULL);
        int64_t code;
        json_object_set_new(place, "crs", json_from_text(text));
        if (authority && strcmp(authority, "EPSG") == 0 && parse_integer(gdal.OSRGetAuthorityCode(system, NULL), &code))
            json_object_set_new(place, "epsg", json_integer(code));
        if (gdal.OSRIsGeographic(system) && !strstr(text, "DERIVINGCONVERSION"))
            json_object_set_new(place, "geographic", json_true());
    }
    keep_unless_empty(place, "gcps", points);
    keep_unless_empty(place, "rpc", tags_of(dataset, "RPC"));
    const char *kind = gdal.GDALGetMetadataItem(dataset, "AREA_OR_POINT", NULL);
    if (json_object_size(place) > 0) {
        json_object_set_new(place, "point", kind && strcmp(kind, "Point") == 0 ? json_true() : NULL);
        json_object_set_new(place, "dims", json_pack("[ss]", request->dims[1], request->dims[2]));
    }
    return place;
}

static json_t *name_of(GDALRasterBandH band)
{
    return json_from_text(gdal.GDALGetDescription(band));
}

static json_t *unit_of(GDALRasterBandH band)
{
    return json_from_text(gdal.GDALGetRasterUnitType(band));
}

static json_t *colour_of(GDALRasterBandH band)
{
    GDALColorInterp role = gdal.GDALGetRasterColorInterpretation(band);
    struct short_text name;
    text_copy(name.text, sizeof name.text, role > GCI_PaletteIndex ? gdal.GDALGetColorInterpretationName(role) : "");
    name.text[0] = (char)tolower((unsigned char)name.text[0]);
    return json_string(name.text);
}

static json_t *tags_as_text(GDALRasterBandH band)
{
    json_t *tags = tags_of(band, NULL);
    return json_string(json_object_size(tags) ? json_dumps(tags, 0) : "");
}

static json_t *scale_of(GDALRasterBandH band)
{
    return json_real(gdal.GDALGetRasterScale(band, NULL));
}

static json_t *offset_of(GDALRasterBandH band)
{
    return json_real(gdal.GDALGetRasterOffset(band, NULL));
}

/* A band's marker as text. A mask that all bands share overrides it, as for a PNG's transparent colour. */
static json_t *marker_of(GDALRasterBandH band)
{
    int has = 0;
    double marker = gdal.GDALGetRasterNoDataValue(band, &has);
    has &= gdal.GDALGetMaskFlags(band) != (GMF_PER_DATASET | GMF_NODATA);
    return has ? json_sprintf(fabs(marker) < 1e19 && marker == rint(marker) ? "%.0f" : "%.17g", marker)
               : json_string("");
}

/* Sets `*alike` to false if the bands differ. */
static json_t *of_each_band(const struct raster *raster, json_t *(*get)(GDALRasterBandH), bool *alike)
{
    json_t *values = json_array();
    for (int band = 0; band < raster->bands; band++) {
        isolated_progress(0);
        json_array_append_new(values, get(gdal.GDALGetRasterBand(raster->dataset, band + 1)));
        *alike &= json_equal(json_array_get(values, 0), json_array_get(values, (size_t)band));
    }
    return values;
}

/* Stores a property of the bands: as the array's `attribute` if all share it, and otherwise as the coordinate
 * `name`. */
static void describe_bands(const struct raster *raster, const char *name, const char *attribute,
                           json_t *(*get)(GDALRasterBandH))
{
    bool alike = true;
    json_t *values = of_each_band(raster, get, &alike), *first = json_array_get(values, 0);
    if (alike && attribute && json_string_length(first) > 0)
        json_object_set(json_ensure_object(raster->base.attributes, "attrs"), attribute, first);
    else if (!alike || json_string_length(first) > 0)
        coordinate_add(raster->base.attributes, name, raster->band_dim, "str", values);
}

static void describe_packing(struct raster *raster)
{
    struct packing *packing = &raster->base.packing;
    bool alike = true, one_marker = true;
    json_t *scales = of_each_band(raster, scale_of, &alike), *offsets = of_each_band(raster, offset_of, &alike);
    json_t *markers = of_each_band(raster, marker_of, &one_marker);
    raster->base.is_packed = true;
    *packing = packing_none(raster->base.info.dtype);
    if (alike && one_marker) {
        packing->scale = json_number_value(json_array_get(scales, 0));
        packing->offset = json_number_value(json_array_get(offsets, 0));
    } else {
        coordinate_add(raster->base.attributes, "band_scale", raster->band_dim, "float64", scales);
        coordinate_add(raster->base.attributes, "band_offset", raster->band_dim, "float64", offsets);
    }
    if (one_marker)
        packing_add_marker(packing, JSON_TEXT(json_array_get(markers, 0), NULL));
    else
        coordinate_add(raster->base.attributes, "band_nodata", raster->band_dim, "str", markers);
    packing_settle(packing);
    /* A float32 would lose the steps between values so far from zero. */
    if (fabs(packing->offset) > 0x1p20 * fabs(packing->scale))
        packing->dtype = DTYPE_FLOAT64;
}

static void describe(struct raster *raster, const struct gdal_request *request)
{
    json_t *attributes = raster->base.attributes = json_object(), *palette = json_array();
    GDALRasterBandH first = gdal.GDALGetRasterBand(raster->dataset, 1);
    keep_unless_empty(attributes, "geotiff", place_of(raster->dataset, request));
    keep_unless_empty(attributes, "global_attrs", tags_of(raster->dataset, NULL));
    if (raster->bands == 1)
        keep_unless_empty(attributes, "attrs", tags_of(first, NULL));
    else
        describe_bands(raster, "band_tags", NULL, tags_as_text);
    describe_bands(raster, "band_name", raster->bands == 1 ? "long_name" : NULL, name_of);
    describe_bands(raster, "band_unit", "units", unit_of);
    describe_bands(raster, "band_colour", NULL, colour_of);
    describe_packing(raster);
    GDALColorTableH table = raster->bands == 1 ? gdal.GDALGetRasterColorTable(first) : NULL;
    for (int i = 0; table && i < gdal.GDALGetColorEntryCount(table); i++) {
        const GDALColorEntry *entry = gdal.GDALGetColorEntry(table, i);
        json_array_append_new(palette, json_pack("[iiii]", entry->c1, entry->c2, entry->c3, entry->c4));
    }
    keep_unless_empty(attributes, "palette", palette);
    raster->base.has_mask = (gdal.GDALGetMaskFlags(first) & (GMF_PER_DATASET | GMF_ALPHA)) == GMF_PER_DATASET;
    if (strcmp(request->drivers[0], "VRT") == 0 && gdal.GDALGetMaskFlags(first) == GMF_ALL_VALID) {
        raster->footprint = footprint_of(raster->dataset);
        raster->base.has_mask = raster->footprint.has_gaps;
    }
}

static bool has_item(GDALMajorObjectH owner, const char *key, const char *value)
{
    const char *found = gdal.GDALGetMetadataItem(owner, key, "IMAGE_STRUCTURE");
    return found && strcmp(found, value) == 0;
}

/* A PNG of one bit becomes bool, and greys of 2 or 4 bits are stretched to a byte's range, as in Pillow. */
static struct status choose_type(struct raster *raster, const struct gdal_request *request)
{
    struct array_file *file = &raster->base;
    GDALRasterBandH first = gdal.GDALGetRasterBand(raster->dataset, 1);
    raster->type = gdal.GDALGetRasterDataType(first);
    for (int band = 2; band <= raster->bands; band++)
        raster->type = gdal.GDALDataTypeUnion(
            raster->type, gdal.GDALGetRasterDataType(gdal.GDALGetRasterBand(raster->dataset, band)));
    const char *name = has_item(first, "PIXELTYPE", "SIGNEDBYTE") ? "Int8" : gdal.GDALGetDataTypeName(raster->type);
    while (!gdal_type_names[file->info.dtype] || strcmp(gdal_type_names[file->info.dtype], name) != 0)
        if (++file->info.dtype == DTYPE_COUNT)
            return status_error(STATUS_INVALID_ARGUMENT, "the file has complex cells, which halod does not read");
    bool shallow = request->interleaved && !gdal.GDALGetRasterColorTable(first);
    raster->gain = !shallow ? 1 : has_item(first, "NBITS", "2") ? 85 : has_item(first, "NBITS", "4") ? 17 : 1;
    if (shallow && has_item(first, "NBITS", "1") && gdal.GDALGetMaskFlags(first) == GMF_ALL_VALID)
        file->info.dtype = DTYPE_BOOL;
    return status_ok();
}

static void choose_shape(struct raster *raster, const struct gdal_request *request)
{
    struct array_file *file = &raster->base;
    bool last = request->interleaved && raster->bands > 1;
    int64_t rows = gdal.GDALGetRasterYSize(raster->dataset), columns = gdal.GDALGetRasterXSize(raster->dataset);
    file->row_axis = ROW_AXIS - last;
    raster->band_axis = last ? LAST_AXIS : ROW_AXIS - 1;
    raster->band_dim = raster->bands > 1 ? request->dims[0] : NULL;
    file->info.shape = shape_make(2 + (raster->bands > 1), (int64_t[]){1, 1, 1});
    int width = 1, height = 1;
    gdal.GDALGetBlockSize(gdal.GDALGetRasterBand(raster->dataset, 1), &width, &height);
    int64_t across = min64(max64(width, 1), columns), down = min64(max64(height, 1), rows),
            size = dtype_size(file->info.dtype);
    int64_t bands =
        has_item(raster->dataset, "INTERLEAVE", "PIXEL") ? max64(MOST_CHUNK_BYTES / size / across / down, 1) : 1;
    bands = min64(bands, raster->bands);
    for (bool wide = true; across * down < LEAST_CHUNK_BYTES / size / bands && (across < columns || down < rows);
         wide = !wide)
        *(wide ? &across : &down) = wide ? min64(2 * across, columns) : min64(2 * down, rows);
    const int axes[] = {raster->band_axis, file->row_axis, file->row_axis + 1};
    FOR_EACH_AXIS (axis)
        file->chunk[axis] = !request->interleaved;
    for (int i = raster->bands == 1; i < 3; i++) {
        file->info.shape.extent[axes[i]] = (int64_t[]){raster->bands, rows, columns}[i];
        file->chunk[axes[i]] *= (int64_t[]){bands, down, across}[i];
        text_copy(file->info.dims[axes[i]], DIM_NAME_SIZE, request->dims[i]);
    }
}

static void preload_gdal(void)
{
    gdal_load();
}

static struct status open_raster(struct byte_source *source, const struct read_options *options,
                                 struct array_file **out)
{
    static struct raster raster;
    const struct gdal_request *request = options->gdal;
    const char *siblings[sizeof request->siblings / 2] = {NULL};
    size_t count = 0;
    (void)source;
    for (const char *name = request->siblings; *name; name += strlen(name) + 1)
        siblings[count++] = name;
    *out = &raster.base;
    struct status status = gdal_start(request->interleaved);
    if (failed(status))
        return status;
    isolated_progress(INFINITY);
    raster.dataset = gdal.GDALOpenEx(request->name, GDAL_OF_RASTER | GDAL_OF_VERBOSE_ERROR,
                                     NAMES(request->drivers[0], request->drivers[1]), NULL, count ? siblings : NULL);
    if (!raster.dataset || (raster.bands = gdal.GDALGetRasterCount(raster.dataset)) == 0)
        return gdal_outcome(false, raster.dataset ? "the file has no bands" : unreadable);
    if (failed(status = choose_type(&raster, request)))
        return status;
    choose_shape(&raster, request);
    describe(&raster, request);
    if (raster.gain > 1 && raster.base.packing.nodata.marker.set)
        raster.base.packing.nodata.origin.cell.u64 = raster.base.packing.nodata.marker.cell.u64 *=
            (uint64_t)raster.gain;
    /* Listing the dataset's files shows the broker each file that the cells will come from. */
    isolated_progress(INFINITY);
    if (options->describe)
        gdal.GDALGetFileList(raster.dataset);
    /* This discards GDAL's errors, since it complains of many files that it reads well. */
    gdal_outcome(true, "");
    return status;
}

static struct status read_raster(struct array_file *file, const struct view *into)
{
    const struct raster *raster = (struct raster *)file;
    struct region whole = shape_region(&file->info.shape), inside = region_intersect(&whole, &into->region);
    int row = file->row_axis, band = raster->band_axis, count = (int)region_extent(&inside, band);
    int rows = (int)region_extent(&inside, row), columns = (int)region_extent(&inside, row + 1);
    int *bands = malloc((size_t)count * sizeof *bands);
    for (int i = 0; bands && i < count; i++)
        bands[i] = (int)inside.start[band] + i + 1;
    bool read = bands && gdal.GDALDatasetRasterIOEx(raster->dataset, GF_Read, (int)inside.start[row + 1],
                                                    (int)inside.start[row], columns, rows, into->data, columns, rows,
                                                    raster->type, count, bands, into->stride[row + 1],
                                                    into->stride[row], into->stride[band], NULL) == CE_None;
    free(bands);
    for (int64_t i = 0; raster->gain > 1 && i < view_bytes(into); i++)
        ((uint8_t *)into->data)[i] *= raster->gain;
    return gdal_outcome(read, unreadable);
}

static struct status read_raster_chunk(struct array_file *file, struct coder *coder, struct view *chunk)
{
    (void)coder;
    return read_raster(file, chunk);
}

static struct status read_mask(struct array_file *file, const struct view *into)
{
    const struct raster *raster = (struct raster *)file;
    if (raster->footprint.has_gaps) {
        footprint_paint(&raster->footprint, into);
        return status_ok();
    }
    GDALRasterBandH mask = gdal.GDALGetMaskBand(gdal.GDALGetRasterBand(raster->dataset, 1));
    int rows = (int)region_extent(&into->region, ROW_AXIS), columns = (int)region_extent(&into->region, LAST_AXIS);
    return gdal_outcome(gdal.GDALRasterIO(mask, GF_Read, (int)into->region.start[LAST_AXIS],
                                          (int)into->region.start[ROW_AXIS], columns, rows, into->data, columns, rows,
                                          GDT_Byte, 0, 0) == CE_None,
                        unreadable);
}
#else
static struct status open_raster(struct byte_source *source, const struct read_options *options,
                                 struct array_file **out)
{
    (void)source, (void)options, (void)out;
    return package_missing("a raster's place, masks and colours", "libgdal-dev");
}
#endif

const struct format gdal_reader = {
    .name = "raster",
    .open = open_raster,
#ifdef HALOD_HAS_GDAL
    .preload = preload_gdal,
    .read = read_raster,
    .read_chunk = read_raster_chunk,
    .read_mask = read_mask,
#endif
};
