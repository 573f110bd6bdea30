/* The step `map`, which runs the user's code, and the arithmetic steps, which are lowered to short maps. */
#include <stdlib.h>

#include "core/map/parser.h"
#include "core/map/schedule.h"
#include "core/meaning/adoption.h"
#include "core/ops/filter.h"

enum { MOST_NODES_IN_JOB = 1 << 20, MOST_GIVEN_PARAMETERS = 1024 };

struct map {
    struct stage stage;
    struct graph graph;
    enum dtype widest;    /* The default type of the result. */
    struct nodata nodata; /* That of the first operand that has one. */
};

static struct map map_on(const struct array_info *input)
{
    return (struct map){.widest = dtype_linear_result(input->dtype)};
}

/* Takes the next of the job's arrays, which `field` names. */
static void add_operand(struct field field, struct planner *planner, struct map *map)
{
    if (!field.value)
        field_fail(field, "this is null; it must be the id of an array");
    if (!field_string(field, NULL))
        return;
    struct array_info *own = &planner->plan->result;
    const struct job_array *array = &planner->operands[planner->operands_used];
    const struct array_info *other = &array->info;
    struct operand operand = {.which = ++planner->operands_used, .dtype = other->dtype, .marker = other->nodata.marker};
    FOR_EACH_AXIS (axis) {
        bool differs = other->shape.extent[axis] != own->shape.extent[axis];
        operand.broadcast_axes |= (unsigned)differs << axis;
        if (differs && other->shape.extent[axis] != 1)
            field_fail(field,
                       "%s has the shape %s, which does not broadcast to the shape here, %s; slice or transpose "
                       "one to match",
                       field_shown(field).text, shape_text(&other->shape).text, shape_text(&own->shape).text);
    }
    if (!array_has_dims(own) && own->shape.ndim == other->shape.ndim)
        memcpy(own->dims, other->dims, sizeof own->dims);
    if (!failed(field.owner->status))
        planner->out_of_memory |= !attributes_adopt_place(&planner->plan->attributes, own, array->attributes, other);
    map->stage.operands[map->stage.operand_count++] = operand;
    map->widest = (enum dtype)max64(map->widest, dtype_linear_result(other->dtype));
    map->nodata = map->nodata.set ? map->nodata : other->nodata;
}

/* Adds the nodes that `result` needs to the plan, and finds the filter's window. */
static void schedule_code(struct map *map, struct filter *filter, int32_t result)
{
    struct plan *plan = filter->planner->plan;
    struct code *code = &map->stage.code;
    if (!map->graph.out_of_memory && LIST_RESERVE(plan->nodes, map->graph.nodes.count)) {
        code->first = (int32_t)plan->nodes.count;
        code->count = graph_schedule(&map->graph, result, plan->nodes.items + code->first);
        plan->nodes.count += (size_t)code->count;
    }
    filter->planner->out_of_memory |= code->count == 0;
    for (int32_t n = 0; n < code->count; n++) {
        const struct node *node = &plan->nodes.items[code->first + n];
        code->cost += node_info[node->kind].cost;
        code->parameter_count += node->kind == NODE_PARAMETER;
        code->indexed_axes |= node->kind == NODE_INDEX ? 1U << node->which : 0;
        if (node->kind == NODE_CELL && node->which > 0)
            map->stage.operands[node->which - 1].has_halo |= node_has_offset(node);
        FOR_EACH_AXIS (axis) {
            filter->before[axis] = (int32_t)max64(filter->before[axis], -node->offset[axis]);
            filter->after[axis] = (int32_t)max64(filter->after[axis], node->offset[axis]);
        }
    }
    if (plan->nodes.count > MOST_NODES_IN_JOB)
        field_fail(field_get(filter->step, "code"), "the job's maps have over a million operations; use several jobs");
}

static void add_map(struct map *map, struct filter *filter, int32_t result)
{
    struct planner *planner = filter->planner;
    struct array_info *array = &planner->plan->result;
    schedule_code(map, filter, result);
    if (!filter_fits_taps(filter, field_get(filter->step, "code")))
        return;
    planner_convert(planner, working_dtype(map->widest, filter->dtype));
    struct stage stage = filter_stage(filter, STAGE_MAP);
    stage.kind = stage_axes(&stage) ? STAGE_MAP : STAGE_CELL_MAP;
    stage.missing = MISSING_PROPAGATE;
    stage.code = map->stage.code;
    stage.operand_count = map->stage.operand_count;
    memcpy(stage.operands, map->stage.operands, sizeof stage.operands);
    filter_set_rim(filter, &stage, BOUNDARY_RIM);
    filter_set_rim(filter, &stage, BOUNDARY_KEEP);
    planner_add(planner, stage);
    if (!array->nodata.set)
        array->nodata = nodata_of_result(&map->nodata, stage.dtype);
    planner_convert(planner, filter->dtype);
}

static struct field object_member(struct field object, const char *name)
{
    object.value = json_object_get(object.value, name);
    text_append(object.path, sizeof object.path, ".%.60s", name);
    text_make_utf8(object.path);
    if (code_name_error(name))
        field_fail(object, "the code cannot use the name \"%.60s\"; %s", name, code_name_error(name));
    return object;
}

static struct field read_names(struct fields *step, const char *name, size_t most, const char *example)
{
    struct field field = field_get(step, name);
    if (field.value && !json_is_object(field.value))
        field_fail(field, "%s is %s; it must be an object, as in %s", name, field_shown(field).text, example);
    if (json_object_size(field.value) > most)
        field_fail(field, "%s has %zu names; the limit is %zu, so use several steps", name,
                   json_object_size(field.value), most);
    return field;
}

/* Lists the names that the code may use: x, the arrays and the params. Returns their number. */
static size_t read_given_names(struct fields *step, struct planner *planner, struct map *map, struct code_input *names)
{
    struct field arrays = read_names(step, "arrays", MOST_OPERANDS, "{\"red\": \"band4\"}");
    struct field params = read_names(step, "params", MOST_GIVEN_PARAMETERS, "{\"k\": 0.2}");
    const char *keys[MOST_OPERANDS], *key;
    size_t count = 0, array_count = sorted_array_names(arrays.value, keys);
    names[count++] = (struct code_input){"x", 0, planner->holds_truth || planner->plan->result.dtype == DTYPE_BOOL, 0};
    for (size_t i = 0; i < array_count && !failed(step->status); i++) {
        add_operand(object_member(arrays, keys[i]), planner, map);
        names[count++] = (struct code_input){keys[i], (int)i + 1, map->stage.operands[i].dtype == DTYPE_BOOL, 0};
    }
    json_t *value;
    json_object_foreach (params.value, key, value) {
        struct field param = object_member(params, key);
        if (json_object_get(arrays.value, key))
            field_fail(param, "\"%.60s\" names an array too; rename one", key);
        double number = json_is_boolean(value) ? json_is_true(value) : field_number(param, 0);
        if (!failed(step->status))
            names[count++] = (struct code_input){key, -1, json_is_boolean(value), number};
    }
    return count;
}

void lower_map(struct fields *step, struct planner *planner)
{
    struct map map = map_on(&planner->plan->result);
    struct field field = field_require(step, "code", "\"(x[0, -1] + x[0, 1]) / 2\"");
    const char *code = field_string(field, "");
    struct code_input names[1 + MOST_OPERANDS + MOST_GIVEN_PARAMETERS];
    size_t name_count = read_given_names(step, planner, &map, names);
    struct filter filter = {.step = step, .planner = planner};
    /* Code without offsets needs no axes, so it also runs on an array that has none to filter. */
    if (strchr(code, '[') || field_get(step, "axes").value || field_get(step, "boundary").value)
        filter_read_axes(&filter);
    filter_read_options(&filter, map.widest);
    struct code_context setting = {names, name_count, filter.axes, filter.axis_count,
                                   (int)planner->plan->result.shape.ndim};
    struct value result = {0};
    if (!failed(step->status))
        field_check(field, code_parse(code, &setting, &map.graph, &result));
    if (!failed(step->status))
        add_map(&map, &filter, result.node);
    planner->made_truth = result.is_truth && (!filter_has(&filter, BOUNDARY_KEEP) || names[0].is_truth) &&
                          (filter.cval == 0 || filter.cval == 1);
    free(map.graph.nodes.items);
}

static void lower_arithmetic(struct fields *step, struct planner *planner, enum node_kind kind)
{
    struct map map = map_on(&planner->plan->result);
    struct field array = field_get(step, "array"), value = field_get(step, "value");
    double number = field_number(value, 0);
    if (!array.value == !value.value)
        field_fail(array.value ? array : value, "give either \"value\", a number, or \"array\", the id of one");
    if (array.value)
        add_operand(array, planner, &map);
    struct filter filter = {.step = step, .planner = planner};
    filter_read_options(&filter, map.widest);
    struct value own = graph_leaf(&map.graph, (struct node){.kind = NODE_CELL});
    struct value other = array.value ? graph_leaf(&map.graph, (struct node){.kind = NODE_CELL, .which = 1})
                                     : graph_parameter(&map.graph, 0, number);
    if (!failed(step->status))
        add_map(&map, &filter, graph_pair(&map.graph, kind, own, other).node);
    free(map.graph.nodes.items);
}

void lower_add(struct fields *step, struct planner *planner)
{
    lower_arithmetic(step, planner, NODE_ADD);
}

void lower_subtract(struct fields *step, struct planner *planner)
{
    lower_arithmetic(step, planner, NODE_SUBTRACT);
}

void lower_multiply(struct fields *step, struct planner *planner)
{
    lower_arithmetic(step, planner, NODE_MULTIPLY);
}

void lower_divide(struct fields *step, struct planner *planner)
{
    lower_arithmetic(step, planner, NODE_DIVIDE);
}
