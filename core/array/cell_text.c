#include "core/array/cell_text.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/base/json.h"

struct short_text cell_text(enum dtype dtype, uint64_t bits)
{
    struct short_text text;
    if (dtype_is_float(dtype) && isfinite(cell_value(dtype, bits)))
        return format_number(cell_value(dtype, bits), false);
    if (dtype_is_float(dtype))
        snprintf(text.text, sizeof text.text, "%f", cell_value(dtype, bits));
    else if (dtype_is_signed_integer(dtype))
        snprintf(text.text, sizeof text.text, "%" PRId64, sign_extended(dtype, bits));
    else
        snprintf(text.text, sizeof text.text, "%" PRIu64, bits);
    return text;
}

json_t *json_from_cell(enum dtype dtype, uint64_t bits)
{
    if (dtype_is_float(dtype))
        return json_from_double(cell_value(dtype, bits));
    if (dtype_is_signed_integer(dtype))
        return json_integer(sign_extended(dtype, bits));
    return bits > INT64_MAX ? json_sprintf("%" PRIu64, bits) : json_integer((json_int_t)bits);
}

uint64_t json_to_cell(const json_t *value, enum dtype dtype)
{
    const char *text = json_string_value(value);
    if (dtype_is_float(dtype) || json_is_real(value))
        return cell_bits(dtype, text ? strtod(text, NULL) : json_number_value(value) + json_is_true(value));
    uint64_t bits = text ? strtoull(text, NULL, 10) : (uint64_t)json_integer_value(value) + json_is_true(value);
    return bits & dtype_all_ones(dtype);
}
