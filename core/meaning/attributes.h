/* An array's `attributes`: the one description of what its cells mean. Every reader fills it, every step keeps it true,
 * and every writer takes what its format can hold. It is a JSON object with any of these keys:
 *
 *   variable      The name that the array had in its file.
 *   attrs         Its own attributes. They have scale_factor and add_offset only if the cells are stored values.
 *   global_attrs  Those of the file or group.
 *   coordinates   By name: see core/meaning/coordinates.h. Those named band_... describe bands and channels.
 *   geotiff       Its place on the map, from any format: see core/meaning/place.h.
 *   tiff          "spacing", the size of a cell by the name of its axis, and "unit", from any format.
 *   ome           OME-Zarr's "name", its "axes" by name with "type", "unit", "scale" and "translation", and the "rest".
 *   fits          "cards", as strings of up to 80 characters, and the "extensions" that they name, in hexadecimal.
 *   bits          The depth of a picture, whose white is 2^bits - 1.
 *   palette       [red, green, blue, alpha] for each value of a cell.
 *   widened       The cells are whole numbers of `bits`, which became floats only to have holes.
 *   default_fill  The marker is NetCDF's default, which its file did not name.
 *   compressed    Its NetCDF variable was compressed, so one that is made from it is too.
 *   xarray        What a Python client needs to give an xarray array back as it came: the names of the coordinates
 *                 that were "undecoded", and the "attrs" that describe stored cells.
 *
 * Numbers that JSON cannot hold are spelt as json_from_cell spells them. */
#ifndef HALOD_CORE_MEANING_ATTRIBUTES_H
#define HALOD_CORE_MEANING_ATTRIBUTES_H

#include <jansson.h>

#include "core/array/array_info.h"
#include "core/array/remap.h"
#include "core/base/json.h"

/* What a slice, a transposition or a merge does to one axis of its input. */
struct axis_change {
    int64_t start, step, extent;
    bool kept;
    double centre; /* The distance from a merged bin's first cell to its middle. */
};

/* What a step does to the values. Each leaves less of the description true than the one before. */
enum effect { EFFECT_MOVES, EFFECT_PICKS, EFFECT_AVERAGES, EFFECT_SHIFTS, EFFECT_DERIVES, EFFECT_SCALES };

/* The functions below change `attributes`, which may be NULL and must not be shared. They return false if memory ran
 * out. */

/* Keeps each cell's place in the world through a slice or a transposition, and drops what it cannot keep true. */
bool attributes_remap(json_t *attributes, const struct array_info *before, const struct remap *remap,
                      const struct array_info *after);

/* As attributes_remap, but it leaves the coordinates to the caller. */
bool attributes_follow(json_t *attributes, const struct array_info *before, const struct axis_change *axis_changes,
                       bool only_shifted);

/* Renames the axes in the attributes after a change of `dims`. */
bool attributes_rename(json_t *attributes, const struct array_info *before, const struct array_info *after);

/* Drops what a step makes untrue. */
void attributes_drop_stale(json_t *attributes, enum effect effect);

/* A copy for the API, without the parts that are in hexadecimal. */
json_t *attributes_shown(const json_t *attributes);

#endif
