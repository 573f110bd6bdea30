#include "core/array/array_info.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "core/base/text.h"
#include "core/numerics/checksum.h"
#include "core/numerics/summary.h"

struct status array_id_check(const char *id)
{
    size_t length = 0;
    while (isalnum((unsigned char)id[length]) || (length > 0 && id[length] && strchr("._-", id[length])))
        length++;
    if (length > 0 && length < ARRAY_ID_SIZE && id[length] == '\0')
        return status_ok();
    return status_invalid("id",
                          "\"%.140s\" cannot name an array; use at most 128 letters, digits, dots, dashes and "
                          "underscores, and start with a letter or a digit",
                          id);
}

struct status array_size_check(const struct shape *shape, enum dtype dtype)
{
    double bytes = (double)dtype_size(dtype);
    FOR_EACH_AXIS (axis)
        bytes *= (double)max64(shape->extent[axis], 1);
    if (bytes <= (double)MAX_ARRAY_BYTES)
        return status_ok();
    return status_error(STATUS_INVALID_ARGUMENT, "this shape of %s takes %.3g bytes; the limit is 2^48 (281 TB)",
                        dtype_names[dtype], bytes);
}

struct short_text shape_text(const struct shape *shape)
{
    struct short_text text = {"["};
    for (int axis = shape_first_axis(shape); axis < MAX_AXES; axis++)
        text_append(text.text, sizeof text.text, "%" PRId64 "%s", shape->extent[axis], axis < LAST_AXIS ? ", " : "]");
    return text;
}

struct status array_set_dims(struct array_info *info, const char *names)
{
    struct array_info named = {.shape = info->shape, .dtype = info->dtype, .nodata = info->nodata};
    int first = shape_first_axis(&info->shape), axis = first;
    const char *name = names;
    for (; name && axis < MAX_AXES; axis++) {
        name += strspn(name, " ");
        size_t length = strcspn(name, ",");
        while (length > 0 && name[length - 1] == ' ')
            length--;
        if (length == 0 || length >= DIM_NAME_SIZE)
            return status_invalid("dims", "each name in \"%.200s\" must have 1 to %d bytes", names, DIM_NAME_SIZE - 1);
        text_copy(named.dims[axis], length + 1, name);
        text_make_utf8(named.dims[axis]);
        for (int earlier = first; earlier < axis; earlier++)
            if (strcmp(named.dims[earlier], named.dims[axis]) == 0)
                return status_invalid("dims", "\"%s\" names two axes; give each its own", named.dims[axis]);
        name = strchr(name, ',');
        name = name ? name + 1 : NULL;
    }
    if (name || axis < MAX_AXES)
        return status_invalid("dims", "the array has %d axes, so \"%.200s\" must have as many names",
                              (int)info->shape.ndim, names);
    *info = named;
    return status_ok();
}

int axis_named(const struct array_info *info, const char *name)
{
    for (int axis = shape_first_axis(&info->shape); name && *name && axis < MAX_AXES; axis++)
        if (strcmp(info->dims[axis], name) == 0)
            return axis;
    return -1;
}

struct status array_axis_by_number(const struct array_info *info, int64_t number, int *axis)
{
    int ndim = (int)info->shape.ndim;
    if (number < -ndim || number >= ndim)
        return status_error(STATUS_INVALID_ARGUMENT, "the array has no axis %" PRId64 "; use %d to %d", number, -ndim,
                            ndim - 1);
    *axis = shape_first_axis(&info->shape) + (int)floor_mod(number, ndim);
    return status_ok();
}

struct status array_axis_by_text(const struct array_info *info, const char *text, int *axis)
{
    const char *names[MAX_AXES + 1] = {NULL};
    int first = shape_first_axis(&info->shape);
    for (int a = first; a < MAX_AXES && array_has_dims(info); a++)
        names[a - first] = info->dims[a];
    int found = find_name(names, text);
    for (int i = 0; found < 0 && names[i]; i++)
        if (strcasecmp(names[i], text) == 0)
            found = i;
    int64_t number = found;
    if (found >= 0 || parse_integer(text, &number))
        return array_axis_by_number(info, number, axis);
    if (!array_has_dims(info))
        return status_error(STATUS_INVALID_ARGUMENT,
                            "the array's axes have no names, so give a number in place of \"%.60s\", or set dims",
                            text);
    return status_error(STATUS_INVALID_ARGUMENT, "the array has no axis \"%.60s\"; use %s", text,
                        format_choices(names).text);
}

uint64_t array_checksum(const struct summary *summary, const struct shape *shape, enum dtype dtype)
{
    uint64_t checksum = checksum_term(summary->checksum, dtype);
    for (int axis = shape_first_axis(shape); axis < MAX_AXES; axis++)
        checksum = checksum_term(checksum, (uint64_t)shape->extent[axis]);
    return checksum;
}
