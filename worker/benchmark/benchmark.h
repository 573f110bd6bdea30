/* Times one pattern of traffic over a sweep of sizes, from device memory to device memory by the way that halos take,
 * so staging through pinned memory counts. With one worker, every kind is a copy. The buffers never spill.
 *
 * The algorithm bandwidth is bytes / seconds on the slowest worker. For N workers, the bus bandwidth is that times 2
 * for copy and halo, 1 for sendrecv, 2(N - 1) / N for all_reduce, and (N - 1) / N for all_to_all. After the timed
 * runs the target is overwritten, and one more run is checked in full. */
#ifndef HALOD_WORKER_BENCHMARK_BENCHMARK_H
#define HALOD_WORKER_BENCHMARK_BENCHMARK_H

#include "worker/state.h"

/* This worker's part in one row of a benchmark. */
struct status benchmark_run_row(struct worker *worker, const struct benchmark_row *row, struct reply *reply);

#endif
