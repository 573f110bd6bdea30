#include "core/numerics/dtype.h"

const char *const dtype_names[] = {"bool",  "int8",   "uint8",   "int16",   "uint16",  "int32", "uint32",
                                   "int64", "uint64", "float16", "float32", "float64", NULL};

char dtype_kind(enum dtype dtype)
{
    return dtype_names[dtype][0];
}

enum dtype dtype_linear_result(enum dtype dtype)
{
    if (dtype_is_float(dtype))
        return dtype;
    return dtype_size(dtype) <= 2 ? DTYPE_FLOAT32 : DTYPE_FLOAT64;
}
