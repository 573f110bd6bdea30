/* Builds a job of an import, one step and an export, from the operands IN and OUT and from flags that are named after
 * the job's fields. */
#ifndef HALOD_CLI_FILE_JOB_H
#define HALOD_CLI_FILE_JOB_H

#include <jansson.h>

#include "cli/settings.h"

/* Of the first `file_count` operands, the last is OUT. The caller releases `*request`. Its middle step is empty. */
struct status file_job_new(const struct arguments *arguments, size_t file_count, json_t **request);

/* The middle step. */
json_t *file_job_step(const json_t *request);

/* Sets the flag's field in whichever part of the job has it. */
struct status file_job_take_flag(json_t *request, const struct flag *flag);

/* Rewrites a job's error to name the flag or the operand in place of the field. */
struct status file_job_blame(struct status status);

#endif
