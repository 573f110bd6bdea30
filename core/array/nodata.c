#include "core/array/nodata.h"

#include <errno.h>
#include <stdlib.h>

#include "core/base/json.h"
#include "core/base/text.h"

bool dtype_holds(enum dtype dtype, double value)
{
    double held = cell_value(dtype, cell_bits(dtype, value));
    return dtype_is_float(dtype) ? !isinf(held) || isinf(value) : held == value;
}

/* A double cannot hold every 64-bit integer, so those are read as they are written. */
static bool parse_wide(const char *text, enum dtype dtype, union cell *cell)
{
    if (dtype == DTYPE_INT64)
        return parse_integer(text, &cell->i64);
    if (dtype != DTYPE_UINT64 || !*text || text[strspn(text, "0123456789")])
        return false;
    errno = 0;
    cell->u64 = strtoull(text, NULL, 10);
    return errno == 0;
}

struct status nodata_parse(const char *text, enum dtype dtype, struct nodata *nodata)
{
    double value;
    *nodata = (struct nodata){.set = true, .origin_dtype = dtype};
    if (!parse_number(text, &value))
        return status_invalid("nodata", "nodata is \"%.60s\"; it must be a number or NaN", text);
    if (dtype == DTYPE_BOOL || !dtype_holds(dtype, value))
        return status_invalid("nodata",
                              "%s cannot have %.60s as its nodata; give a value that the type holds, or cast "
                              "to another",
                              dtype_names[dtype], text);
    nodata->marker.set = !isnan(value);
    if (nodata->marker.set && !parse_wide(text, dtype, &nodata->marker.cell))
        nodata->marker.cell.u64 = cell_bits(dtype, value);
    nodata->origin = nodata->marker;
    return status_ok();
}

struct marker nodata_origin_as(const struct nodata *nodata, enum dtype dtype)
{
    int64_t unmarked = 0;
    struct conversion there = {.from = nodata->origin_dtype, .to = dtype}, back = {.from = dtype, .to = there.from};
    struct marker marker = {.cell.u64 = convert_cell(&there, nodata->origin.cell.u64, &unmarked)};
    marker.set = nodata->origin.set && dtype != DTYPE_BOOL &&
                 convert_cell(&back, marker.cell.u64, &unmarked) == nodata->origin.cell.u64;
    return marker.set ? marker : (struct marker){0};
}

struct nodata nodata_of_result(const struct nodata *nodata, enum dtype dtype)
{
    struct nodata result = *nodata;
    result.marker = dtype_is_float(dtype) ? (struct marker){0} : nodata_origin_as(nodata, dtype);
    return dtype_is_float(dtype) || result.marker.set ? result : (struct nodata){0};
}

struct conversion conversion_between(enum dtype from, struct marker from_marker, enum dtype to, struct marker to_marker)
{
    bool displaces = to_marker.set && !dtype_is_float(to) && (dtype_is_float(from) || from_marker.set);
    return (struct conversion){from, to, from_marker, to_marker, displaces};
}

bool conversion_changes_cells(const struct conversion *conversion)
{
    const struct marker *from = &conversion->from_marker, *to = &conversion->to_marker;
    if (conversion->from != conversion->to)
        return true;
    return from->set ? !to->set || to->cell.u64 != from->cell.u64 : to->set && dtype_is_float(conversion->to);
}

json_t *nodata_describe(const struct nodata *nodata, enum dtype dtype)
{
    if (!nodata->marker.set)
        return nodata->set ? json_from_double(NAN) : json_null();
    return json_from_cell(dtype, nodata->marker.cell.u64);
}
