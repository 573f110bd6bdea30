/* The steps that make data from nothing. */
#include <errno.h>
#include <stdlib.h>

#include "core/ops/operation.h"

static struct array_info read_new_array(struct fields *step)
{
    struct field shape = field_require(step, "shape", "[1000, 1000]");
    size_t ndim = json_array_size(shape.value);
    if (ndim < 1 || ndim > MAX_AXES) {
        field_fail(shape, "shape is %s; it must list the lengths of 1 to %d axes", field_shown(shape).text, MAX_AXES);
        ndim = 1;
    }
    int64_t extents[MAX_AXES];
    for (size_t i = 0; i < ndim; i++)
        extents[i] = field_integer(field_item(shape, i), 0, 0, MAX_ARRAY_BYTES);
    struct array_info info = {.shape = shape_make((int)ndim, extents),
                              .dtype = field_choice(field_get(step, "dtype"), DTYPE_FLOAT64, dtype_names)};
    field_check(shape, array_size_check(&info.shape, info.dtype));
    return info;
}

static double greatest_below(enum dtype dtype, double limit)
{
    if (!dtype_is_float(dtype))
        return nextafter(limit, -INFINITY);
    union cell cell = {0};
    cell_store(dtype, &cell, 0, limit == 0 ? -0.0 : limit);
    /* Floats of one sign are in the order of their bits. */
    while (cell_load(dtype, &cell, 0) >= limit && cell_load(dtype, &cell, 0) > -INFINITY) {
        double value = cell_load(dtype, &cell, 0);
        cell.u64 += signbit(value) ? 1 : UINT64_MAX;
    }
    return cell_load(dtype, &cell, 0);
}

static void refuse_field_of(struct fields *step, const char *name, const char *distribution)
{
    struct field field = field_get(step, name);
    if (field.value)
        field_fail(field, "\"%s\" belongs to the %s distribution; remove it, or set \"distribution\": \"%s\"", name,
                   distribution, distribution);
}

static void read_uniform(struct fields *step, enum dtype dtype, struct random_source *random)
{
    refuse_field_of(step, "mean", "normal");
    refuse_field_of(step, "stddev", "normal");
    struct field high_field = field_get(step, "high");
    double low = field_finite(field_get(step, "low"), 0), high = field_finite(high_field, 1);
    if (high <= low || !isfinite(high - low))
        field_fail(high_field, "low is %g and high is %g; high must be above low, by a finite amount", low, high);
    random->offset = low;
    random->scale = high - low;
    random->ceiling = greatest_below(dtype, high);
    random->whole = !dtype_is_float(dtype);
}

static void read_normal(struct fields *step, struct random_source *random)
{
    refuse_field_of(step, "low", "uniform");
    refuse_field_of(step, "high", "uniform");
    struct field stddev = field_get(step, "stddev");
    random->offset = field_finite(field_get(step, "mean"), 0);
    random->scale = field_finite(stddev, 1);
    if (random->scale < 0)
        field_fail(stddev, "stddev is %g; it must not be negative", random->scale);
}

void lower_random(struct fields *step, struct planner *planner)
{
    static const char *const distributions[] = {"uniform", "normal", NULL};
    struct array_info info = read_new_array(step);
    struct random_source random = {
        .seed = (uint64_t)field_integer(field_get(step, "seed"), 0, INT64_MIN, INT64_MAX),
        .distribution = field_choice(field_get(step, "distribution"), DISTRIBUTION_UNIFORM, distributions),
    };
    if (random.distribution == DISTRIBUTION_NORMAL)
        read_normal(step, &random);
    else
        read_uniform(step, info.dtype, &random);
    planner->plan->source = (struct source){.kind = SOURCE_RANDOM, .dtype = DTYPE_FLOAT64, .random = random};
    planner->plan->result = (struct array_info){.shape = info.shape, .dtype = DTYPE_FLOAT64};
    planner->plan->source_shape = info.shape;
    planner_convert(planner, info.dtype);
}

/* A double cannot hold every 64-bit integer, so those are read as they are written. */
static bool read_wide_integer(json_t *value, enum dtype dtype, union cell *cell)
{
    if (json_is_integer(value) && (dtype == DTYPE_INT64 || json_integer_value(value) >= 0)) {
        cell->i64 = json_integer_value(value);
        return true;
    }
    const char *digits = json_string_value(value);
    if (dtype != DTYPE_UINT64 || !digits || !*digits || digits[strspn(digits, "0123456789")])
        return false;
    errno = 0;
    cell->u64 = strtoull(digits, NULL, 10);
    return errno == 0;
}

void lower_fill(struct fields *step, struct planner *planner)
{
    struct array_info info = read_new_array(step);
    struct source source = {.kind = SOURCE_FILL, .dtype = info.dtype};
    struct field field = field_require(step, "value", "0");
    if (dtype_fits_double(info.dtype) || !read_wide_integer(field.value, info.dtype, &source.fill)) {
        double value = json_is_boolean(field.value) ? json_is_true(field.value) : field_number(field, 0);
        if (!dtype_holds(info.dtype, value))
            field_fail(field, "%s cannot hold %s; change the value or the dtype", dtype_names[info.dtype],
                       field_shown(field).text);
        cell_store(info.dtype, &source.fill, 0, value);
    }
    planner->plan->source = source;
    planner->plan->source_shape = info.shape;
    planner->plan->result = info;
}
