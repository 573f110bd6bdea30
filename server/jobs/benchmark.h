#ifndef HALOD_SERVER_JOBS_BENCHMARK_H
#define HALOD_SERVER_JOBS_BENCHMARK_H

#include "server/cluster/cluster.h"
#include "server/jobs/job.h"

/* Makes a row of the job's result from the workers' replies to `order`. */
struct status benchmark_add_row(const struct cluster *cluster, struct job *job, const struct benchmark_row *order);

#endif
