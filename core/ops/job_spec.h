/* A job as its request states it. */
#ifndef HALOD_CORE_OPS_JOB_SPEC_H
#define HALOD_CORE_OPS_JOB_SPEC_H

#include <jansson.h>

#include "core/plan/plan.h"

enum { MAX_STEPS = 256, REQUEST_ID_SIZE = 257 };

struct job_spec {
    char input[ARRAY_ID_SIZE], output[ARRAY_ID_SIZE]; /* Empty where there is none. */
    bool overwrite, durable;
    int64_t priority;
    double timeout; /* Seconds; 0 for none. */
    double ttl;     /* The output's, in seconds; 0 for none. */
    int split_axis; /* Internal numbering; set by job_spec_plan. */
};

/* An array that a job reads. */
struct job_array {
    struct array_info info;
    json_t *attributes; /* May be NULL. Planning does not change it. */
};

/* core/ does no I/O, so the planner looks at files through these callbacks. */
struct file_access {
    const void *context;
    /* These fill in the plan's `import` and `export`. `inspect` also sets the plan's result to what the file holds. Its
     * `uri` is a string, or a list of them. */
    struct status (*inspect)(const void *context, const json_t *uri, struct plan *plan);
    struct status (*check_target)(const void *context, const char *uri, struct plan *plan);
};

struct status request_id_check(const char *request_id);
struct status ttl_check(double seconds);

/* Reads the fields that do not depend on the input. */
struct status job_spec_read(json_t *request, struct job_spec *spec);

/* An array that a step names besides its input. */
struct step_operand {
    const char *id;
    char field[sizeof((struct status){0}).field];
};

/* Lists the operands of step `index`, and returns their number. */
size_t job_step_operands(const json_t *request, size_t index, struct step_operand operands[MOST_OPERANDS]);

/* Lowers the steps, and writes the axes that each filter uses into `request`. `arrays` describes the array that
 * `spec->input` names, if any, and then each operand. On entry, `spec->split_axis` is the input's, and the plan is
 * empty but for the input's attributes. Free the plan even after an error. */
struct status job_spec_plan(json_t *request, struct job_spec *spec, const struct job_array *arrays,
                            const struct file_access *files, struct plan *plan);

#endif
