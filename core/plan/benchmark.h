/* The `benchmark` step: a sweep of sizes, of which each is one command to the workers. */
#ifndef HALOD_CORE_PLAN_BENCHMARK_H
#define HALOD_CORE_PLAN_BENCHMARK_H

#include <stdint.h>

enum benchmark_kind { BENCHMARK_COPY, BENCHMARK_SENDRECV, BENCHMARK_HALO, BENCHMARK_ALL_REDUCE, BENCHMARK_ALL_TO_ALL };

extern const char *const benchmark_kind_names[];

enum { BENCHMARK_MIN_BYTES = 8, BENCHMARK_MAX_BYTES = 128 << 20, BENCHMARK_FACTOR = 2 }; /* The defaults. */

/* All zero is no benchmark. */
struct benchmark {
    enum benchmark_kind kind;
    int64_t min_bytes, factor, rows;
    int64_t iterations, warmup; /* -1 chooses them by the row's size. */
};

/* One row, as the workers get it. `bytes` is 0 in a command that is no benchmark. */
struct benchmark_row {
    enum benchmark_kind kind;
    int64_t bytes, iterations, warmup;
    int64_t last_bytes; /* The sweep's largest size, so that a sweep that cannot finish fails at once. */
};

/* One worker's part of a row. */
struct benchmark_outcome {
    double seconds; /* For one iteration. */
    int64_t wrong;
};

struct benchmark_row benchmark_row_at(const struct benchmark *benchmark, int64_t row);

/* Bus bandwidth over algorithm bandwidth: the share of `bytes` that crosses one worker's link, or its memory bus. */
double benchmark_bus_factor(enum benchmark_kind kind, int ranks);

#endif
