/* A job's body, from its JSON to its passes. */
#include "core/base/json.h"
#include "core/ops/request_json.h"
#include "core/ops/variables.h"
#include "tests/fuzz/fuzzing.h"

enum { MOST_PASSES = 50 };

static struct array_info sample_array(void)
{
    struct array_info info = {.shape = shape_make(2, (int64_t[]){40, 50}), .dtype = DTYPE_INT16};
    array_set_dims(&info, "y,x");
    return info;
}

static struct status inspect(const void *context, const json_t *uri, struct plan *plan)
{
    (void)context;
    text_copy(plan->import.path, sizeof plan->import.path,
              json_string_value(json_is_array(uri) ? json_array_get(uri, 0) : uri));
    plan->result = sample_array();
    return status_ok();
}

static struct status check_target(const void *context, const char *uri, struct plan *plan)
{
    (void)context;
    text_copy(plan->export.path, sizeof plan->export.path, uri);
    return status_ok();
}

static struct status plan_job(json_t *request)
{
    static struct job_array arrays[MAX_STEPS + 1];
    for (size_t i = arrays[0].info.shape.ndim ? COUNT_OF(arrays) : 0; i < COUNT_OF(arrays); i++)
        arrays[i].info = sample_array();
    struct job_spec spec;
    struct plan plan = {0};
    struct file_access files = {.inspect = inspect, .check_target = check_target};
    struct status status = job_spec_read(request, &spec);
    if (!failed(status))
        status = job_spec_plan_variables(request, &spec, arrays, &files, &plan);
    struct plan_cursor cursor = {0};
    for (int i = 0; !failed(status) && i < MOST_PASSES && !plan_finished(&plan, &cursor); i++) {
        struct pass pass;
        assert(plan_next_pass(&plan, &cursor, 1000, &pass) >= 1);
        assert(plan_progress(&plan, &cursor) <= 1 && plan_peak_bytes(&plan, true) >= 0);
    }
    plan_free(&plan);
    return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_t *request = NULL, *again = NULL;
    struct status status = request_json_parse((const char *)data, size, &request);
    if (!failed(status)) {
        /* The catalog keeps the request as text, and a restart reads it back. */
        char *text = json_text_format(request);
        assert(!failed(request_json_parse(text, strlen(text), &again)) && json_equal(request, again));
        free(text);
        status = plan_job(request);
    }
    assert(status.code != STATUS_INTERNAL && (!failed(status) || status.message[0]));
    json_decref(again);
    json_decref(request);
    return 0;
}
