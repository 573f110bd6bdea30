/* The CF conventions, by which NetCDF and Zarr say what an array means. The two formats only read and write the
 * attributes and coordinates that these functions interpret. */
#ifndef HALOD_FORMATS_CF_CF_H
#define HALOD_FORMATS_CF_CF_H

#include "core/meaning/coordinates.h"
#include "formats/format.h"

/* The types of a variable's attributes, where they matter and JSON does not keep them. */
struct cf_types {
    bool single_scale, single_offset; /* Whether scale_factor and add_offset are float32. */
};

/* Reads scale_factor, add_offset, _Unsigned, the markers and the valid range, and takes them out of `attrs`. */
struct status cf_take_packing(json_t *attrs, enum dtype stored, struct cf_types types, struct packing *packing);

/* Adds to `names`, as keys, the variables that `attrs` gives as coordinates, bounds or a grid mapping. */
void cf_add_auxiliaries(const json_t *attrs, json_t *names);

/* Reads the variables beside an array. Each format implements it. */
struct cf_reader {
    /* Sets `dims`, `extent`, `ndim`, `is_text` and `dtype`, which last until the next call. `*attrs` is the caller's,
     * and stays NULL if there is no such variable, or none that halod can hold. */
    struct status (*find)(struct cf_reader *reader, const char *name, struct coordinate *form, json_t **attrs);
    /* Reads the variable that was found last, as dense cells or as texts. With too few texts, the coordinate is left
     * out. */
    struct status (*read)(struct cf_reader *reader, void *cells, json_t *texts);
};

/* Completes `attributes`, which has the variable's name, its attrs and the global ones. `reader` may be NULL. */
struct status cf_describe(struct cf_reader *reader, const struct array_info *info, json_t *attributes);

/* Returns what a writer should store: an object with "attrs", "global_attrs" and "coordinates". coordinate_parse
 * accepts each of the coordinates. */
json_t *cf_dataset(const struct file_plan *plan, bool has_coordinates, bool lists_mapping);

/* Like cf_dataset, for a client that builds an xarray array. An attribute may then name bounds that are not there. */
json_t *cf_labels(const struct array_info *info, const json_t *attributes);

/* Adds a line, which may be NULL, to the end of a dataset's "history". */
void cf_add_history(json_t *global_attrs, const char *line);

/* The array's place as core/meaning/place.h has it, from its coordinates if need be; NULL if it has none. In place of
 * "crs" it may have "mapping", the attributes of a grid mapping. The caller releases it. */
json_t *cf_place(const json_t *attributes, const struct array_info *info);

/* The attribute in which halod keeps, as JSON, what CF cannot express; and the keys that it may have. */
#define CF_OWN_ATTRIBUTE "halod"
#define CF_OWN_KEYS NAMES("geotiff", "tiff", "fits", "png", "bits", "palette", "coordinates")

/* The grid mapping's name, which may be empty. */
struct short_text cf_mapping_name(const json_t *attributes);

/* Reads a grid mapping's GeoTransform, which has GDAL's order. */
bool cf_mapping_transform(const json_t *attributes, double transform[6]);

#endif
