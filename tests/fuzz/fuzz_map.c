/* A map's code, from its text to its passes. The input's first byte chooses the array and the other fields. */
#include "core/base/json.h"
#include "core/base/text.h"
#include "core/ops/job_spec.h"
#include "tests/fuzz/fuzzing.h"

enum { MOST_PASSES = 20 };

static json_t *request_for(const char *code, unsigned choices)
{
    static const char *const boundaries[] = {"reflect", "wrap", "rim", "keep"};
    json_t *step = json_pack("{ss so s{sf si} ss si}", "op", "map", "code", json_from_text(code), "params", "k", 0.25,
                             "n", 3, "boundary", boundaries[choices & 3], "repeat", choices & 4 ? 13 : 1);
    if (choices & 8)
        json_object_set_new(step, "arrays", json_pack("{ss ss}", "g", "guide", "m", "mask"));
    return json_pack("{ss ss s[o]}", "input", "a", "output", "b", "steps", step);
}

static struct status plan_map(json_t *request, unsigned choices)
{
    static const int64_t extents[] = {7, 40, 50};
    int axis_count = choices & 16 ? 3 : 2;
    struct shape shape = shape_make(axis_count, extents + 3 - axis_count);
    struct job_array arrays[] = {{.info = {.shape = shape, .dtype = choices & 32 ? DTYPE_FLOAT64 : DTYPE_INT16}},
                                 {.info = {.shape = shape, .dtype = DTYPE_FLOAT32}},
                                 {.info = {.shape = shape_make(1, extents + 2), .dtype = DTYPE_BOOL}}};
    struct job_spec spec;
    struct plan plan = {0};
    assert(!failed(job_spec_read(request, &spec)));
    struct status status = job_spec_plan(request, &spec, arrays, &(struct file_access){0}, &plan);
    struct plan_cursor cursor = {0};
    for (int i = 0; !failed(status) && i < MOST_PASSES && !plan_finished(&plan, &cursor); i++) {
        struct pass pass;
        assert(shape_equal(&plan.result.shape, &shape) && plan_next_pass(&plan, &cursor, 1000, &pass) >= 1);
    }
    plan_free(&plan);
    return status;
}

/* An error names a line that the code has, unless it is about the window of the whole code. */
static void check_place(const char *message, const char *code)
{
    long lines = 1;
    for (const char *letter = code; *letter; letter++)
        lines += *letter == '\n' || *letter == '\r';
    if (strncmp(message, "line ", strlen("line ")) != 0) {
        assert(strstr(message, "window"));
        return;
    }
    long line = strtol(message + strlen("line "), NULL, 10);
    assert(line >= 1 && line <= lines && strstr(message, ", column "));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    char *code = input_as_text(data + 1, size - 1);
    json_t *request = request_for(code, data[0]);
    struct status status = plan_map(request, data[0]);
    if (failed(status)) {
        assert(status.code == STATUS_INVALID_ARGUMENT && strcmp(status.field, "steps[0].code") == 0);
        check_place(status.message, code);
    }
    json_decref(request);
    free(code);
    return 0;
}
