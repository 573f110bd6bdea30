/* What a command's job would cost, from its plan alone, before any worker has started. */
#ifndef HALOD_CLI_JOB_ESTIMATE_H
#define HALOD_CLI_JOB_ESTIMATE_H

#include <jansson.h>

#include "core/base/status.h"

struct job_estimate {
    double cpu_seconds; /* Of arithmetic on one CPU. Decoding and encoding cost the same with a GPU. */
    double moved_bytes; /* Between the host and a GPU. */
    bool is_benchmark;
};

/* Reads the headers of the job's files. Fails as its submission would. */
struct status job_estimate(const json_t *request, struct job_estimate *estimate);

#endif
