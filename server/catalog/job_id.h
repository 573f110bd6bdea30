/* Jobs are numbered from 1, and job 42 is called "job-000042". */
#ifndef HALOD_SERVER_CATALOG_JOB_ID_H
#define HALOD_SERVER_CATALOG_JOB_ID_H

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/base/text.h"

struct job_id {
    char text[32];
};

static inline struct job_id job_id(int64_t number)
{
    struct job_id id;
    snprintf(id.text, sizeof id.text, "job-%06" PRId64, number);
    return id;
}

/* 0 if `id` is not a job's. */
static inline int64_t job_number(const char *id)
{
    int64_t number = 0;
    bool valid = strncmp(id, "job-", 4) == 0 && parse_integer(id + 4, &number) && number > 0;
    return valid && strcmp(job_id(number).text, id) == 0 ? number : 0;
}

#endif
