#include "core/ops/variables.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/base/fields.h"
#include "core/meaning/attributes.h"

static const char *name_at(const json_t *names, size_t index)
{
    return JSON_TEXT(json_array_get(names, index), NULL);
}

static size_t group_length(const char *path)
{
    return strrchr(path, '/') ? (size_t)(strrchr(path, '/') - path) : 0;
}

static void check_names(struct field names)
{
    size_t count = json_array_size(names.value);
    if (count == 0 || count > MOST_VARIABLES)
        field_fail(names, "variable lists %zu names; give 1 to %d", count, MOST_VARIABLES);
    for (size_t i = 0; i < count && !failed(names.owner->status); i++) {
        const char *name = name_at(names.value, i), *first = name_at(names.value, 0);
        if (!*name)
            field_fail(names, "variable is %s; each item must be a name", field_shown(names).text);
        if (group_length(name) != group_length(first) || strncmp(name, first, group_length(name)) != 0)
            field_fail(names, "\"%.100s\" and \"%.100s\" lie in two groups; run a job for each group", first, name);
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strcmp(name, name_at(names.value, earlier)) == 0)
                field_fail(names, "variable lists \"%.100s\" twice; list each once", name);
    }
}

static struct status check_request(const json_t *steps, const struct job_spec *spec)
{
    struct fields import = {.object = json_array_get(steps, 0), .path = "steps[0]."};
    struct field names = field_get(&import, "variable");
    const json_t *last = json_array_get(steps, json_array_size(steps) - 1);
    check_names(names);
    if (json_array_size(names.value) > 1 &&
        (spec->output[0] || strcmp(JSON_TEXT(last, "op"), "export") != 0 || *JSON_TEXT(last, "variable")))
        field_fail(names, "several variables go into one file under their own names; end the job with an export that "
                          "names no variable, and give it no output, or name one variable");
    return import.status;
}

/* Copies the request for one variable. The steps are copied too, since planning writes into them. */
static json_t *request_for(json_t *request, json_t *name)
{
    json_t *copy = json_copy(request), *steps = json_object_get(request, "steps"), *own = json_array();
    bool whole = json_object_set_new(copy, "steps", own) == 0;
    for (size_t i = 0; i < json_array_size(steps) && whole; i++)
        whole = json_array_append_new(own, json_copy(json_array_get(steps, i))) == 0;
    if (whole && json_equal(copy, request) && json_object_set(json_array_get(own, 0), "variable", name) == 0)
        return copy;
    json_decref(copy);
    return NULL;
}

/* Checks that two variables agree on the lengths of their axes, since a file has one length for each name. Axes without
 * names match by position. */
static struct status check_axes(const struct plan *earlier, const struct plan *plan)
{
    const struct array_info *own = &plan->result, *other = &earlier->result;
    for (int first = shape_first_axis(&own->shape), axis = first; axis < MAX_AXES; axis++) {
        int twin = array_has_dims(own) || array_has_dims(other) ? axis_named(other, own->dims[axis])
                                                                : shape_first_axis(&other->shape) + axis - first;
        if (twin >= 0 && twin < MAX_AXES && own->shape.extent[axis] != other->shape.extent[twin])
            return status_invalid("steps[0].variable",
                                  "its axis %d would have %" PRId64 " cells, and that of \"%.100s\" %" PRId64
                                  "; name the steps' axes, or run a job for each variable",
                                  axis - first, own->shape.extent[axis], earlier->import.variable,
                                  other->shape.extent[twin]);
    }
    return status_ok();
}

static struct status join_export(const struct plan *first, struct plan *plan)
{
    struct status status = status_ok();
    if (!plan->export.variable[0] || plan->export.as_ome)
        return status_invalid("steps[0].variable",
                              "the export holds one array; write NetCDF or plain Zarr, or name one variable");
    for (const struct plan *earlier = first; earlier != plan && !failed(status); earlier = earlier->next) {
        plan->export.number++;
        status = strcmp(earlier->export.variable, plan->export.variable) != 0
                     ? check_axes(earlier, plan)
                     : status_invalid("steps[0].variable", "it is the same as \"%.100s\"; list each once",
                                      earlier->import.variable);
    }
    /* The first variable's plan has chosen the version of Zarr that fits the target. */
    memmove(plan->export.format, first->export.format, sizeof plan->export.format);
    return status;
}

struct status job_spec_plan_variables(json_t *request, struct job_spec *spec, const struct job_array *arrays,
                                      const struct file_access *files, struct plan *plan)
{
    const json_t *steps = json_object_get(request, "steps"), *names = JSON_AT(json_array_get(steps, 0), "variable");
    if (!json_is_array(names) || strcmp(JSON_TEXT(json_array_get(steps, 0), "op"), "import") != 0) {
        struct status status = job_spec_plan(request, spec, arrays, files, plan);
        plan->split_axis = spec->split_axis;
        return status;
    }
    struct status status = check_request(steps, spec);
    struct plan *own = plan;
    for (size_t i = 0; i < json_array_size(names) && !failed(status); i++) {
        if (i > 0 && !(own = own->next = calloc(1, sizeof *own)))
            return status_no_memory();
        json_t *copy = request_for(request, json_array_get(names, i));
        status = copy ? job_spec_plan(copy, spec, arrays, files, own) : status_no_memory();
        own->split_axis = spec->split_axis;
        json_decref(copy);
        if (!failed(status) && json_array_size(names) > 1)
            status = join_export(plan, own);
        if (status.code == STATUS_INVALID_ARGUMENT)
            status = status_invalid(status.field, "for \"%.60s\", %s", name_at(names, i), status.message);
    }
    return status;
}
