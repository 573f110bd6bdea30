/* The steps that look at one cell at a time. */
#include "core/ops/filter.h"

static void read_operand(struct field field, struct planner *planner, struct stage *stage, struct nodata *nodata)
{
    struct array_info *own = &planner->plan->result;
    const struct array_info *other = &planner->operands[planner->operands_used];
    stage->operand = (struct operand){++planner->operands_used, other->dtype, other->nodata.marker};
    if (!shape_equal(&own->shape, &other->shape))
        field_fail(field, "%s has the shape %s, and the cells here have %s; slice or transpose one to match",
                   field_shown(field).text, shape_text(&other->shape).text, shape_text(&own->shape).text);
    if (!array_has_dims(own))
        memcpy(own->dims, other->dims, sizeof own->dims);
    *nodata = other->nodata;
}

static void lower_arithmetic(struct fields *step, struct planner *planner, enum arithmetic arithmetic)
{
    struct array_info *result = &planner->plan->result;
    struct field array = field_get(step, "array"), value = field_get(step, "value");
    struct stage stage = {.kind = STAGE_ARITHMETIC, .arithmetic = arithmetic, .value = field_number(value, 0)};
    struct nodata operand_nodata = {0};
    enum dtype widest = dtype_linear_result(result->dtype);
    if (!array.value == !value.value)
        field_fail(array.value ? array : value, "give either \"value\", a number, or \"array\", the id of one");
    if (field_string(array, NULL)) {
        read_operand(array, planner, &stage, &operand_nodata);
        widest = (enum dtype)max64(widest, dtype_linear_result(stage.operand.dtype));
    }
    enum dtype dtype = field_choice(field_get(step, "dtype"), widest, dtype_names);
    planner_convert(planner, stage.dtype = working_dtype(widest, dtype));
    planner_add(planner, stage);
    if (!result->nodata.set)
        result->nodata = nodata_of_result(&operand_nodata, stage.dtype);
    planner_convert(planner, dtype);
}

void lower_add(struct fields *step, struct planner *planner)
{
    lower_arithmetic(step, planner, ARITHMETIC_ADD);
}

void lower_subtract(struct fields *step, struct planner *planner)
{
    lower_arithmetic(step, planner, ARITHMETIC_SUBTRACT);
}

void lower_multiply(struct fields *step, struct planner *planner)
{
    lower_arithmetic(step, planner, ARITHMETIC_MULTIPLY);
}

void lower_divide(struct fields *step, struct planner *planner)
{
    lower_arithmetic(step, planner, ARITHMETIC_DIVIDE);
}

void lower_cast(struct fields *step, struct planner *planner)
{
    struct array_info *result = &planner->plan->result;
    struct nodata nodata;
    enum dtype dtype = field_choice(field_get(step, "dtype"), result->dtype, dtype_names);
    if (!field_nodata(step, dtype, &nodata)) {
        field_require(step, "dtype", "\"float32\"");
        planner_convert(planner, dtype);
        return;
    }
    if (!nodata.set)
        result->nodata = nodata;
    planner_convert_marked(planner, dtype, &nodata);
}
