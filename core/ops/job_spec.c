#include "core/ops/job_spec.h"

#include <stdio.h>

#include "core/array/layout.h"
#include "core/base/label_set.h"
#include "core/ops/operation.h"

struct status request_id_check(const char *request_id)
{
    size_t length = strlen(request_id);
    if (length > 0 && length < REQUEST_ID_SIZE)
        return status_ok();
    return status_invalid("request_id", "request_id has %zu bytes; use 1 to %d, such as a UUID", length,
                          REQUEST_ID_SIZE - 1);
}

struct status ttl_check(double seconds)
{
    enum { LONGEST_TTL_HOURS = 100000 };
    if (seconds <= LONGEST_TTL_HOURS * 3600.0)
        return status_ok();
    return status_invalid("ttl", "ttl is %g s; it must be at most %dh, or leave it out to keep the array", seconds,
                          LONGEST_TTL_HOURS);
}

static void read_array_id(struct fields *fields, const char *name, char id[ARRAY_ID_SIZE])
{
    struct field field = field_get(fields, name);
    const char *text = field_string(field, NULL);
    if (text) {
        field_check(field, array_id_check(text));
        text_copy(id, ARRAY_ID_SIZE, text);
    }
}

struct status job_spec_read(json_t *request, struct job_spec *spec)
{
    static const char *const known[] = {"steps",    "input",   "output",     "overwrite", "durable", "split_axis",
                                        "priority", "timeout", "request_id", "labels",    "ttl",     NULL};
    struct fields fields = {.object = request};
    *spec = (struct job_spec){0};
    fields_allow(&fields, known, NULL);
    read_array_id(&fields, "input", spec->input);
    read_array_id(&fields, "output", spec->output);
    spec->overwrite = field_boolean(field_get(&fields, "overwrite"), false);
    spec->durable = field_boolean(field_get(&fields, "durable"), true);
    spec->priority = field_integer(field_get(&fields, "priority"), 0, INT32_MIN, INT32_MAX);
    spec->timeout = field_duration(field_get(&fields, "timeout"), 0);
    field_string(field_get(&fields, "request_id"), NULL);
    struct field labels = field_get(&fields, "labels"), ttl = field_get(&fields, "ttl");
    field_check(labels, label_set_check(labels.value));
    spec->ttl = field_duration(ttl, 0);
    field_check(ttl, ttl_check(spec->ttl));
    if (spec->ttl > 0 && !spec->output[0])
        field_fail(ttl, "ttl is for the output, and the job has none; name an output, or use timeout to limit the job");
    struct field steps = field_require(&fields, "steps", "[{\"op\": \"mean\"}]");
    if (steps.value && !json_is_array(steps.value))
        field_fail(steps, "steps is %s; it must be a list, as in [{\"op\": \"mean\"}]", field_shown(steps).text);
    if (json_array_size(steps.value) > MAX_STEPS)
        field_fail(steps, "the job has %zu steps; the limit is %d, so use repeat or several jobs",
                   json_array_size(steps.value), MAX_STEPS);
    return fields.status;
}

static void check_place(struct fields *step, const struct operation *operation, bool has_source, bool is_last)
{
    struct field op = field_get(step, "op");
    if (operation->role == ROLE_ALONE) {
        if (has_source || !is_last)
            field_fail(op, "\"%s\" works on no array, so it must be the only step of a job without an input",
                       operation->name);
    } else if (operation->role == ROLE_SOURCE && has_source)
        field_fail(op, "\"%s\" makes data, so it must be the first step of a job without an input", operation->name);
    else if (operation->role != ROLE_SOURCE && !has_source)
        field_fail(op, "\"%s\" has nothing to work on; give the job an input, or start it with random, fill or import",
                   operation->name);
    else if (operation->role == ROLE_SINK && !is_last)
        field_fail(op, "\"%s\" ends a job, so it must be the last step", operation->name);
}

static struct status plan_step(json_t *steps, size_t index, bool has_source, struct planner *planner)
{
    struct fields step = {.object = json_array_get(steps, index)};
    snprintf(step.path, sizeof step.path, "steps[%d]", (int)index);
    if (!json_is_object(step.object))
        return status_invalid(step.path, "a step must be an object, as in {\"op\": \"mean\"}");
    text_append(step.path, sizeof step.path, ".");
    const struct operation *operation = operation_read(&step);
    if (operation)
        check_place(&step, operation, has_source, index + 1 == json_array_size(steps));
    if (!failed(step.status))
        operation_plan(operation, &step, planner);
    return step.status;
}

size_t job_step_operands(const json_t *request, size_t index, struct step_operand operands[MOST_OPERANDS])
{
    const json_t *step = json_array_get(json_object_get(request, "steps"), index);
    json_t *arrays = json_object_get(step, "arrays");
    const char *names[MOST_OPERANDS];
    size_t count = 0, named = sorted_array_names(arrays, names);
    for (size_t i = 0; i < (named ? named : 1); i++) {
        struct step_operand *operand = &operands[count];
        *operand = (struct step_operand){
            json_string_value(named ? json_object_get(arrays, names[i]) : json_object_get(step, "array")), ""};
        text_append(operand->field, sizeof operand->field, "steps[%zu].array%s%.60s", index, named ? "s." : "",
                    named ? names[i] : "");
        text_make_utf8(operand->field);
        count += operand->id != NULL;
    }
    return count;
}

/* A result is split along its input's axis, unless that would put it all on one worker, or the steps have made the axis
 * thin. */
static int inherited_axis(const struct shape *input, int axis, const struct shape *result)
{
    bool unchanged = result->extent[axis] == input->extent[axis] && input->extent[axis] > 1;
    return unchanged || !layout_axis_is_thin(result, axis) ? axis : layout_default_axis(result);
}

struct status job_spec_plan(json_t *request, struct job_spec *spec, const struct job_array *arrays,
                            const struct file_access *files, struct plan *plan)
{
    const struct array_info *input = spec->input[0] ? &arrays->info : NULL;
    *plan = (struct plan){.attributes = plan->attributes};
    if (input) {
        plan->source_shape = input->shape;
        plan->result = *input;
        plan->source = (struct source){.kind = SOURCE_CELLS, .dtype = input->dtype};
    }
    json_t *steps = json_object_get(request, "steps");
    if (!input && json_array_size(steps) == 0)
        return status_invalid("steps", "the job has no data; give it an input, or start with random, fill or import");
    struct planner planner = {.plan = plan,
                              .files = files,
                              .palette = input ? PALETTE_UNSET : default_palette(steps),
                              .has_output = spec->output[0],
                              .operands = arrays + (input != NULL)};
    for (size_t i = 0; i < json_array_size(steps); i++) {
        struct status status = plan_step(steps, i, input || i > 0, &planner);
        if (failed(status))
            return status;
    }
    if (plan->benchmark.rows && spec->output[0])
        return status_invalid("output", "a benchmark makes no array; remove the output");
    if (!plan->benchmark.rows && !spec->output[0] && plan->reduction == REDUCTION_NONE && !plan->export.path[0])
        return status_invalid("output", "the result would go nowhere; name an output, or end with stats, checksum or "
                                        "export");
    struct fields fields = {.object = request};
    int fallback = input ? inherited_axis(&input->shape, spec->split_axis, &plan->result.shape)
                         : layout_default_axis(&plan->result.shape);
    spec->split_axis = field_axis(field_get(&fields, "split_axis"), fallback, &plan->result);
    return fields.status;
}
