#include "core/plan/benchmark.h"

#include <stddef.h>

#include "core/numerics/portable.h"

const char *const benchmark_kind_names[] = {"copy", "sendrecv", "halo", "all_reduce", "all_to_all", NULL};

static int64_t bytes_of_row(const struct benchmark *benchmark, int64_t row)
{
    int64_t bytes = benchmark->min_bytes;
    while (row-- > 0)
        bytes *= benchmark->factor;
    return bytes;
}

struct benchmark_row benchmark_row_at(const struct benchmark *benchmark, int64_t row)
{
    if (benchmark->rows == 0)
        return (struct benchmark_row){0};
    int64_t bytes = bytes_of_row(benchmark, row), iterations = benchmark->iterations;
    /* Enough to steady the mean, and few enough that a slow link's sweep ends in seconds. */
    if (iterations < 0)
        iterations = max64(min64((512 << 20) / bytes, 100), 3);
    return (struct benchmark_row){benchmark->kind, bytes, iterations,
                                  benchmark->warmup < 0 ? ceil_div(iterations, 10) : benchmark->warmup,
                                  bytes_of_row(benchmark, benchmark->rows - 1)};
}

double benchmark_bus_factor(enum benchmark_kind kind, int ranks)
{
    double others = (double)(ranks - 1) / ranks;
    const double factors[] = {[BENCHMARK_COPY] = 2,
                              [BENCHMARK_SENDRECV] = 1,
                              [BENCHMARK_HALO] = 2,
                              [BENCHMARK_ALL_REDUCE] = 2 * others,
                              [BENCHMARK_ALL_TO_ALL] = others};
    return factors[kind];
}
