/* The `benchmark` step's fields. */
#include <inttypes.h>

#include "core/ops/operation.h"

enum { MOST_ITERATIONS = 1000000 };

static int64_t read_bytes(struct field field, int64_t fallback)
{
    if (!json_is_string(field.value))
        return field_integer(field, fallback, 1, MAX_ARRAY_BYTES);
    int64_t bytes = 0;
    if (parse_size(json_string_value(field.value), &bytes) && bytes >= 1 && bytes <= MAX_ARRAY_BYTES)
        return bytes;
    field_fail(field, "the size is %s; it must be from 1 byte to 256 TiB, as in 8, 64K or 8G", field_shown(field).text);
    return fallback;
}

void lower_benchmark(struct fields *step, struct planner *planner)
{
    struct field max_field = field_get(step, "max_bytes");
    int kind = field_choice(field_require(step, "kind", "\"sendrecv\""), 0, benchmark_kind_names);
    int64_t min_bytes = read_bytes(field_get(step, "min_bytes"), 0);
    int64_t max_bytes = read_bytes(max_field, max64(min_bytes, BENCHMARK_MAX_BYTES));
    struct benchmark benchmark = {
        .kind = kind,
        .min_bytes = min_bytes ? min_bytes : min64(BENCHMARK_MIN_BYTES, max_bytes),
        .factor = field_integer(field_get(step, "factor"), BENCHMARK_FACTOR, 2, MAX_ARRAY_BYTES),
        .rows = 1,
        .iterations = field_integer(field_get(step, "iterations"), -1, 1, MOST_ITERATIONS),
        .warmup = field_integer(field_get(step, "warmup"), -1, 0, MOST_ITERATIONS),
    };
    if (max_bytes < min_bytes)
        field_fail(max_field, "the sweep would end at %" PRId64 " bytes, below its start of %" PRId64 "; swap them",
                   max_bytes, min_bytes);
    for (int64_t bytes = benchmark.min_bytes; bytes <= max_bytes / benchmark.factor; bytes *= benchmark.factor)
        benchmark.rows++;
    planner->plan->benchmark = benchmark;
    planner->plan->result = (struct array_info){.shape = shape_make(1, &(int64_t){0}), .dtype = DTYPE_UINT8};
    planner->plan->source_shape = planner->plan->result.shape;
    planner->plan->source = (struct source){.kind = SOURCE_FILL, .dtype = DTYPE_UINT8};
}
