/* The CPU's leaf functions: a table in plain C, and one for each instruction set. All give the same bits.
 * Lengths count cells, and strides bytes. */
#ifndef HALOD_CPU_KERNELS_H
#define HALOD_CPU_KERNELS_H

#include "core/base/status.h"
#include "core/numerics/random.h"
#include "core/numerics/summary.h"
#include "core/plan/stage.h"
#include "cpu/map/interpreter.h"

/* Windows along one axis, for `width` adjacent cells. Result i covers `size` rows, from row i of `in`. */
struct box_rows {
    char *out;
    const char *in;
    int64_t out_stride, in_stride;
    int64_t count, width, size;
    int64_t phase;  /* The place of row 0 of `in` in its segment. */
    double divisor; /* 0 for none. */
    struct prefetcher *prefetcher;
};

/* The input of a 3 x 3 mean, as three lists of count + 2 pointers, from the row above the first result to the row below
 * the last. `middle` points to `length` adjacent cells. `left` and `right` point to the cell on either side of those,
 * which may lie anywhere. */
struct stencil_rows {
    const char *const *left, *const *middle, *const *right;
    char *out;
    int64_t out_stride, count, length;
    bool stream; /* The results will not be read soon, so they may bypass the cache. */
};

/* Each result is made of the cells at `count` offsets, in bytes, from its own place in `in`. */
struct tap_rows {
    char *out;
    const char *in;
    int64_t out_stride, in_stride, rows, length;
    const int64_t *offsets;
    const void *weights; /* In the cells' type. */
    int64_t count;
    double divisor; /* 0 for none. */
    const struct stage *stage;
    /* For each tap: how many taps, from it on, are of adjacent cells. Only `correlate` needs it. */
    const int32_t *adjacent;
    struct prefetcher *prefetcher;
    bool stream;
    bool complete; /* No cell is missing. Only `rank` needs it. */
};

enum { MEANS_STRIP_BYTES = 1024, MOST_MEANS = 16, MEANS_OVERREAD_BYTES = 128 };

/* The 3 x 3 mean `steps` times over, for `count` rows of at most MEANS_STRIP_BYTES that no boundary comes near. `in`
 * has count + 2 * steps pointers, each to the cell `steps` before the first result's. Those rows can be read for
 * MEANS_OVERREAD_BYTES past their last needed cell. */
struct means_strip {
    const char *const *in;
    char *out;
    int64_t out_stride, count, length, steps;
    bool stream;
};

/* Cell x of row y of `out` becomes cell y of row x of `in`. */
struct transposition {
    char *out;
    const char *in;
    int64_t out_stride, in_stride, rows, length;
    struct prefetcher *prefetcher;
};

/* Square windows of 3, 5 or 7 cells a side in which no cell is missing, for rows of at least SLOT_BYTES. `in` is the
 * first window's first cell. One side runs down the rows, and the other has its cells `across_stride` apart. */
struct square_rows {
    char *out;
    const char *in;
    int64_t out_stride, in_stride, across_stride, rows, length, side;
    struct prefetcher *prefetcher;
};

/* A slot is one wire of a selection network. It holds a line of adjacent keys, which are all compared at once. */
enum { SLOT_BYTES = 64 };

/* Reads two slots, and then writes two. */
struct comparator {
    uint16_t a, b, lesser, greater;
};

/* Slot i is loaded from `offsets[i]` bytes after `in`, and then the comparators run in order. */
struct network_line {
    char *slots;
    const char *in;
    const int64_t *offsets;
    const struct comparator *comparators;
    int64_t input_count, comparator_count;
    struct prefetcher *prefetcher;
};

enum { BIN_STRIP = 512, MOMENT_ROWS = 4 };

/* The moments of a strip of bins, or of a bin's lanes. `squares` and `centre` are used only for a standard deviation,
 * where the moments are `centred`. */
struct moment_strip {
    double count[BIN_STRIP], sum[BIN_STRIP], squares[BIN_STRIP], centre[BIN_STRIP];
};

PORTABLE struct moments moment_strip_get(const struct moment_strip *strip, int64_t i, bool centred)
{
    return (struct moments){strip->count[i], strip->sum[i], centred ? strip->squares[i] : 0,
                            centred ? strip->centre[i] : 0};
}

PORTABLE void moment_strip_set(struct moment_strip *strip, int64_t i, struct moments moments, bool centred)
{
    strip->count[i] = moments.count;
    strip->sum[i] = moments.sum;
    if (centred) {
        strip->squares[i] = moments.squares;
        strip->centre[i] = moments.centre;
    }
}

typedef void box_kernel(const struct box_rows *rows);
typedef void tap_kernel(const struct tap_rows *rows);

/* The entry of a table of `filters` for a row of core/plan/window_filters.h. NAME adds the cells' type. */
#define AS_FILTER(kind, name, ...) [kind] = NAME(name),

enum { SKIP3X3_BYTES = 2048 };

struct real_kernels {
    box_kernel *box_segmented;
    void (*mean3x3)(const struct stencil_rows *rows);
    void (*means)(const struct means_strip *strip);
    tap_kernel *correlate;
    tap_kernel *const *filters; /* By the kind of stage; NULL for those that do not filter floats over taps. */
    /* `operand` may be NULL. */
    void (*arithmetic)(void *out, const void *cells, const void *operand, const struct stage *stage, int64_t length);
    /* At most SKIP3X3_BYTES of a 3 x 3 box that leaves missing cells out. `in` is the first window's first cell. */
    void (*skip3x3)(void *out, const char *in, int64_t in_stride, const struct stage *stage, int64_t length);
    void (*map)(const struct map_row *row);
    /* Adds cell i of each of at most MOMENT_ROWS rows to the strip's entry i. With `in_lanes` there is one row, and
     * cell i goes to entry i mod BIN_LANES. */
    void (*take_moments)(struct moment_strip *strip, const void *const *rows, int count, int64_t length, bool centred,
                         bool in_lanes);
};

/* For cells of one width. */
struct key_kernels {
    /* Returns whether any result is the greatest key. */
    bool (*rekey)(void *out, const void *in, const struct stage *stage, int64_t length);
    /* For floats and for keys. */
    void (*mask)(void *out, const void *cells, const void *operand, const struct stage *stage, int64_t length);
    /* By the kind of stage; NULL for those that do not filter keys over taps. A rank has at most NETWORK_MOST taps. */
    tap_kernel *const *filters;
    box_kernel *minimum_segmented;
    /* For windows of at most LONGEST_MINIMUM_ALONG cells that lie along each of the `count` rows. */
    box_kernel *minimum_along;
    void (*median_squares)(const struct square_rows *rows);
    void (*select)(const struct network_line *line);
    /* Adds `sign` to counts[i] for each missing key at the offsets from key i of the line at `in`. */
    void (*count_missing)(uint16_t *counts, const char *in, const int64_t *offsets, int64_t count, int sign);
    /* Sets minima[i] to the lesser of itself and keys[i]. With `into_one`, minima[0] takes all the keys. */
    void (*take_minimum)(void *minima, const void *keys, int64_t length, bool into_one);
    /* Puts cells that are `stride` apart side by side. */
    void (*gather_strided)(void *out, const void *in, int64_t stride, int64_t length);
};

enum { CELL_WIDTHS = 4, LONGEST_MINIMUM_ALONG = 256 };

struct kernels {
    const char *name;
    struct real_kernels f32, f64;
    const struct key_kernels *keys;
    void (*transpose[CELL_WIDTHS])(const struct transposition *matrix);
    /* Copies with stores that bypass the cache where it can. Other threads may read the copy only after
     * `end_streaming`. */
    void (*stream)(void *out, const void *in, int64_t bytes);
    void (*end_streaming)(void);
    /* Returns the number of missing cells that had no marker. */
    int64_t (*convert)(void *out, const void *in, const struct conversion *conversion, int64_t length);
    /* `first` is the C-order index of the first cell. */
    void (*random)(double *out, const struct random_source *source, int64_t first, int64_t length);
    uint64_t (*checksum)(const void *cells, enum dtype dtype, int64_t first, int64_t length);
    void (*summarize)(struct summary *summary, enum dtype dtype, const void *cells, int64_t length);
    void (*finish_moments)(double *out, const struct moment_strip *strip, enum statistic statistic, int64_t length);
};

extern const struct kernels kernels_generic, kernels_avx2, kernels_avx512, kernels_neon;
extern const struct key_kernels key_kernels_generic[], key_kernels_avx2[], key_kernels_avx512[], key_kernels_neon[];

/* The tables that this processor can run, slowest first, ended by NULL. */
const struct kernels *const *kernels_supported(void);

/* The named table, or the fastest if `name` is NULL or empty. */
struct status kernels_choose(const char *name, const struct kernels **kernels);

static inline const struct real_kernels *kernels_for(const struct kernels *kernels, enum dtype dtype)
{
    return dtype == DTYPE_FLOAT32 ? &kernels->f32 : &kernels->f64;
}

static inline const struct key_kernels *kernels_for_keys(const struct kernels *kernels, int64_t cell_size)
{
    return &kernels->keys[__builtin_ctzll((uint64_t)cell_size)];
}

#endif
