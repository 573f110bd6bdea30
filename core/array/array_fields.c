#include "core/array/array_fields.h"

bool field_nodata(struct fields *fields, enum dtype dtype, struct nodata *nodata)
{
    struct field field = field_get(fields, "nodata");
    *nodata = (struct nodata){0};
    if (field_readable(field))
        field_check(field,
                    nodata_parse(json_is_string(field.value) ? json_string_value(field.value) : field_shown(field).text,
                                 dtype, nodata));
    return json_object_get(fields->object, "nodata");
}

int field_axis(struct field field, int fallback, const struct array_info *info)
{
    if (!field_readable(field))
        return fallback;
    int axis = fallback;
    if (json_is_string(field.value))
        field_check(field, array_axis_by_text(info, json_string_value(field.value), &axis));
    else if (json_is_integer(field.value))
        field_check(field, array_axis_by_number(info, json_integer_value(field.value), &axis));
    else
        field_expected(field, "an axis's number or name");
    return axis;
}
