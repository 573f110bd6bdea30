#include "core/array/file_ref.h"

static const double least_float_marker = 999;

void file_ref_describe(struct file_ref *target, const struct array_info *array, const struct nodata *given)
{
    struct nodata nodata = given ? *given : array->nodata;
    bool holes_are_nan = dtype_is_float(array->dtype) && array->nodata.set && !array->nodata.marker.set;
    if (!given)
        nodata.marker = nodata_origin_as(&array->nodata, array->dtype);
    if (!given && holes_are_nan && fabs(cell_value(array->dtype, nodata.marker.cell.u64)) < least_float_marker)
        nodata.marker = (struct marker){0};
    target->nodata = nodata;
    memcpy(target->dims, array->dims, sizeof target->dims);
    if (nodata.set)
        target->marker_conversion = conversion_between(array->dtype, array->nodata.marker, array->dtype, nodata.marker);
    target->marker_conversion.displaces |= nodata.marker.set && dtype_is_float(array->dtype) && array->nodata.set;
}

struct shape pyramid_shape(const struct pyramid *pyramid, const struct shape *full, int level)
{
    struct shape shape = *full;
    for (int axis = pyramid->row_axis; level > 0 && axis <= pyramid->row_axis + 1; axis++)
        shape.extent[axis] = ceil_div(shape.extent[axis], INT64_C(1) << level);
    return shape;
}
