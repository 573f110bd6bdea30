/* The CPU's leaf functions: a table in plain C, and one for each instruction set. All give the same bits.
 * Lengths count cells, and strides bytes. */
#ifndef HALOD_CPU_KERNELS_H
#define HALOD_CPU_KERNELS_H

#include "core/numerics/random.h"
#include "core/status.h"
#include "core/summary.h"

/* Box sums along one axis for `width` adjacent cells. Sum i is over `size` rows from row i of `in`. */
struct box_rows {
    char *out;
    const char *in;
    int64_t out_stride, in_stride;
    int64_t count, width, size;
    int64_t phase;  /* The place of row 0 of `in` in its segment. */
    double divisor; /* 0 for none. */
};

/* Three lists of count + 2 pointers, from the row above the first result to the row below the last: to `length`
 * adjacent cells, and to the cell on either side of them, which may lie anywhere. */
struct stencil_rows {
    const char *const *left, *const *middle, *const *right;
    char *out;
    int64_t out_stride, count, length;
    bool stream; /* The results will not be read soon, so they may bypass the cache. */
};

struct real_kernels {
    /* out[i] is the sum of `terms` cells from in[i], `term_stride` apart, over `divisor` unless that is 0. */
    void (*box_direct)(void *out, const void *in, int64_t term_stride, int64_t terms, int64_t length, double divisor);
    void (*box_segmented)(const struct box_rows *rows);
    void (*mean3x3)(const struct stencil_rows *rows);
};

struct kernels {
    const char *name;
    struct real_kernels f32, f64;
    void (*convert)(void *out, enum dtype out_dtype, const void *in, enum dtype in_dtype, int64_t length);
    /* `first` is the C-order index of the first cell. */
    void (*random)(double *out, const struct random_source *source, int64_t first, int64_t length);
    uint64_t (*checksum)(const void *cells, enum dtype dtype, int64_t first, int64_t length);
    void (*summarize)(struct summary *summary, enum dtype dtype, const void *cells, int64_t length);
};

extern const struct kernels kernels_generic, kernels_avx2, kernels_avx512, kernels_neon;

/* The tables that this processor can run, slowest first, ended by NULL. */
const struct kernels *const *kernels_supported(void);

/* The named table, or the fastest if `name` is NULL or empty. */
struct status kernels_choose(const char *name, const struct kernels **kernels);

static inline const struct real_kernels *kernels_for(const struct kernels *kernels, enum dtype dtype)
{
    return dtype == DTYPE_FLOAT32 ? &kernels->f32 : &kernels->f64;
}

#endif
