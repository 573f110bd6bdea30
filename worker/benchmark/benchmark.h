#ifndef HALOD_WORKER_BENCHMARK_BENCHMARK_H
#define HALOD_WORKER_BENCHMARK_BENCHMARK_H

#include "worker/state.h"

/* This worker's part in one row of a benchmark. */
struct status benchmark_run_row(struct worker *worker, const struct benchmark_row *row, struct reply *reply);

#endif
