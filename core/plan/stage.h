/* A stage is one operation of a pass, and all that a back end knows of a step. core/ops lowers steps to stages. */
#ifndef HALOD_CORE_PLAN_STAGE_H
#define HALOD_CORE_PLAN_STAGE_H

#include "core/array/remap.h"
#include "core/array/tap.h"
#include "core/map/node.h"
#include "core/numerics/arithmetic.h"
#include "core/numerics/boundary.h"
#include "core/numerics/keys.h"
#include "core/numerics/missing.h"
#include "core/numerics/taps.h"
#include "core/plan/bins.h"
#include "core/plan/window_filters.h"

#define STAGE_KIND(kind, ...) kind,
enum stage_kind {
    /* These look at one cell. */
    STAGE_CONVERT,    /* By `conversion`, as in numerics/missing.h. */
    STAGE_CELL_MAP,   /* `code` without offsets, in float32 or float64. */
    STAGE_ARITHMETIC, /* With the operand and `value`, as in numerics/arithmetic.h. */
    STAGE_MASK,       /* Takes the operand's cells that `missing` says to put back. A missing key is the greatest. */
    STAGE_TO_KEYS,    /* By `keying`, as in numerics/keys.h. */
    STAGE_FROM_KEYS,
    /* These have a window, and work in float32 or float64. */
    STAGE_BOX,       /* The window's sum over `divisor`, as in numerics/box.h. */
    STAGE_SEPARABLE, /* The taps of one axis after another, outermost first, as in numerics/taps.h. */
    STAGE_CORRELATE, /* The window's taps, over `divisor`. */
    STAGE_MAP,       /* `code`, whose offsets all lie in the window. */
    /* These have a window, and work on keys. */
    STAGE_MINIMUM, /* Of the cells at the window's taps; without taps, of the whole box. */
    STAGE_RANK,    /* The `percentile` of the cells at the window's taps. */
    STAGE_REMAP,   /* In plans only: it becomes the source of a new pass. */
    /* One kind for each row of window_filters.h. */
    FLOAT_FILTERS(STAGE_KIND) KEY_FILTERS(STAGE_KIND) STAGE_KINDS
};
#undef STAGE_KIND

/* What the planner and both back ends need to know of a kind of stage. */
struct stage_facts {
    bool has_window;
    bool is_linear;    /* It skips missing cells by filtering their presence too: see `total_weight`. */
    bool is_separable; /* Without `taps`, it filters along one axis after another. */
    int tap_cost;      /* Roughly, the operations for each of `taps`. */
};

extern const struct stage_facts stage_facts[STAGE_KINDS];

/* Part of a pass's or a plan's taps. */
struct tap_span {
    int32_t first, count;
};

/* Part of a pass's or a plan's nodes. */
struct code {
    int32_t first, count;
    int32_t cost, parameter_count;
    unsigned indexed_axes; /* A bit for each axis whose index it reads. */
};

/* The values of an operand's `which`. A job's arrays are numbered from 1, in the order of their steps. The negative
 * ones are temporaries that an earlier stage has kept. */
enum { NO_OPERAND, KEPT_CELLS = -1, KEPT_WEIGHTS = -2, KEPT_SLOTS = 2 };

/* Another array that a stage reads. */
struct operand {
    int32_t which;
    enum dtype dtype;
    struct marker marker;
    unsigned broadcast_axes; /* A bit for each axis along which its one cell stands for all. */
    bool has_halo;           /* The stage reads its whole window there, and not one cell. */
};

struct stage {
    enum stage_kind kind;
    enum dtype input_dtype, dtype;
    /* The window of cell i is [i - before, i + after]. */
    int32_t before[MAX_AXES], after[MAX_AXES];
    enum boundary boundary[MAX_AXES];
    union cell pad; /* The cells beyond a constant boundary. */
    /* Results this close to the low or high end of an axis are replaced by `rim`. With `keeps_rim`, they are
     * the input's cells, or a mask's operand's. */
    int32_t rim_before[MAX_AXES], rim_after[MAX_AXES];
    union cell rim;
    bool keeps_rim;
    enum missing_policy missing;
    struct operand operands[MOST_OPERANDS];
    int32_t operand_count;
    struct code code;
    int32_t keep_as; /* In a plan: the pass ends here, and its results are kept as this operand. */
    union {
        struct conversion conversion;
        struct keying keying;
        struct {
            enum arithmetic arithmetic;
            double value;
        };
        struct {
            struct tap_span taps, axis_taps[MAX_AXES];
            double divisor, percentile;
            /* Unless missing cells propagate, a linear stage runs on the cells that are there and on their presence,
             * and ARITHMETIC_RESCALE puts the two together with this value. */
            double total_weight;
            bool can_miss; /* The greatest key stands for a missing cell, and not for a real one. */
        };
        struct {
            struct remap remap;
            struct shape remapped_shape;
            struct bins bins;
        };
    };
};

PORTABLE int32_t stage_size(const struct stage *stage, int axis)
{
    return stage->before[axis] + stage->after[axis] + 1;
}

static inline bool stage_has_window(const struct stage *stage)
{
    return stage_facts[stage->kind].has_window;
}

static inline bool stage_is_linear(const struct stage *stage)
{
    return stage_facts[stage->kind].is_linear;
}

/* Whether the stage is linear and leaves missing cells out of its sums. */
static inline bool stage_skips_in_sums(const struct stage *stage)
{
    return stage_is_linear(stage) && stage->missing != MISSING_PROPAGATE;
}

/* Whether the stage filters along one axis after another. */
static inline bool stage_is_separable(const struct stage *stage)
{
    return stage_facts[stage->kind].is_separable && stage->taps.count == 0;
}

static inline bool stage_is_map(const struct stage *stage)
{
    return stage->kind == STAGE_CELL_MAP || stage->kind == STAGE_MAP;
}

/* Whether the stage's policy for missing cells puts some of its input cells back in place of results. */
static inline bool stage_puts_back(const struct stage *stage)
{
    return stage->missing >= MISSING_PRESERVE;
}

/* The cellwise stage that puts those cells back. Its operand is the input of `stage`. */
struct stage stage_of_mask(const struct stage *stage);

/* Whether the stage is the plain mean of a 3 x 3 window on the last two axes, which has kernels of its own. */
bool stage_is_mean3x3(const struct stage *stage);

/* Whether it is a box with that window, whatever its divisor and its policy for missing cells. */
bool stage_is_box3x3(const struct stage *stage);

/* A bit for each axis along which the window is longer than one cell. */
unsigned stage_axes(const struct stage *stage);

/* Roughly, the operations for each result. */
int64_t stage_cost(const struct stage *stage);

/* The cells of `region` that lie on a stage's rim at the low (side 0) or high end of `axis`. Often empty. */
struct region stage_rim(const struct stage *stage, const struct shape *shape, const struct region *region, int axis,
                        int side);

/* `region` with the windows of all its cells. */
struct region stage_windows(const struct stage *stage, const struct region *region);

/* The cells from which a stage's boundary rule can fill all of `windows`. */
struct region stage_cells_behind(const struct stage *stage, const struct shape *shape, const struct region *windows);

/* The cellwise stage that does `arithmetic` in the type of `stage`. */
struct stage stage_of_arithmetic(const struct stage *stage, enum arithmetic arithmetic, double value);

#endif
