/* The types of cells. */
#ifndef HALOD_CORE_NUMERICS_DTYPE_H
#define HALOD_CORE_NUMERICS_DTYPE_H

#include "core/numerics/portable.h"

/* Checksums depend on these numbers: only append. */
enum dtype {
    DTYPE_BOOL,
    DTYPE_INT8,
    DTYPE_UINT8,
    DTYPE_INT16,
    DTYPE_UINT16,
    DTYPE_INT32,
    DTYPE_UINT32,
    DTYPE_INT64,
    DTYPE_UINT64,
    DTYPE_FLOAT16,
    DTYPE_FLOAT32,
    DTYPE_FLOAT64,
    DTYPE_COUNT,
};

/* NumPy's names, in the order above, ended by NULL. */
extern const char *const dtype_names[];

/* NumPy's letter for the kind of type: b, i, u or f. */
char dtype_kind(enum dtype dtype);

/* The float type that a linear filter gives for cells of `dtype`, unless it is told otherwise. */
enum dtype dtype_linear_result(enum dtype dtype);

PORTABLE int64_t dtype_size(enum dtype dtype)
{
    if (dtype >= DTYPE_FLOAT16)
        return dtype == DTYPE_FLOAT16 ? 2 : dtype == DTYPE_FLOAT32 ? 4 : 8;
    return dtype <= DTYPE_UINT8 ? 1 : dtype <= DTYPE_UINT16 ? 2 : dtype <= DTYPE_UINT32 ? 4 : 8;
}

PORTABLE bool dtype_is_float(enum dtype dtype)
{
    return dtype >= DTYPE_FLOAT16;
}

/* Whether a double holds every value of the type. */
PORTABLE bool dtype_fits_double(enum dtype dtype)
{
    return dtype != DTYPE_INT64 && dtype != DTYPE_UINT64;
}

#endif
