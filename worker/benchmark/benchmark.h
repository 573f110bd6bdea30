#ifndef HALOD_WORKER_BENCHMARK_BENCHMARK_H
#define HALOD_WORKER_BENCHMARK_BENCHMARK_H

#include "worker/state.h"

/* This worker's part in one row of a benchmark. */
struct status executor_benchmark(struct executor *executor, const struct benchmark_row *order, struct reply *reply);

#endif
