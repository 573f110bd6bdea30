/* What a back end runs: cells stream from a source through stages, in one trip over memory. It is plain data, and
 * the server sends it to the workers as it is. */
#ifndef HALOD_CORE_PASS_H
#define HALOD_CORE_PASS_H

#include "core/numerics/boundary.h"
#include "core/numerics/convert.h"
#include "core/numerics/random.h"
#include "core/region.h"

enum source_kind {
    SOURCE_CELLS,  /* A task's input views: a resident array's blocks and halos, or part of a file. */
    SOURCE_RANDOM, /* Always float64; a stage converts it. */
    SOURCE_FILL,
};

struct source {
    enum source_kind kind;
    enum dtype dtype;
    struct random_source random;
    union cell fill;
};

enum stage_kind {
    STAGE_CONVERT, /* From `input_dtype` to `dtype`, as in numerics/convert.h. */
    STAGE_BOX,     /* The window's sum over `divisor`, as in numerics/box.h, in float32 or float64. */
    STAGE_KINDS,
};

struct stage {
    enum stage_kind kind;
    enum dtype input_dtype, dtype;
    /* The window of cell i is [i - before, i + after]. */
    int32_t before[MAX_AXES], after[MAX_AXES];
    enum boundary boundary[MAX_AXES];
    /* Results this close to the low or high end of an axis are replaced by `rim_value`. */
    int32_t rim_before[MAX_AXES], rim_after[MAX_AXES];
    double rim_value;
    double pad_value; /* Of the cells beyond a constant boundary. */
    double divisor;
};

enum reduction { REDUCTION_NONE, REDUCTION_STATS, REDUCTION_CHECKSUM };

enum { MAX_PASS_STAGES = 32 };

struct pass {
    struct shape shape;
    struct source source;
    enum reduction reduction; /* Over the last stage's results. */
    int32_t stage_count;
    struct stage stages[MAX_PASS_STAGES];
};

PORTABLE int32_t stage_size(const struct stage *stage, int axis)
{
    return stage->before[axis] + stage->after[axis] + 1;
}

/* The type of a pass's results. */
enum dtype pass_dtype(const struct pass *pass);

/* The size of the largest cell at any level. */
int64_t pass_widest_cell(const struct pass *pass);

/* Whether the stage is the plain mean of a 3 x 3 window on the last two axes, which has kernels of its own. */
bool stage_is_mean3x3(const struct stage *stage);

/* How many stages from number `first`, up to `most`, are one and the same such mean. */
int pass_mean3x3_repeats(const struct pass *pass, int first, int most);

/* The cells of `region` that lie on a stage's rim at the low (side 0) or high end of `axis`. Often empty. */
struct region stage_rim(const struct stage *stage, const struct shape *shape, const struct region *region, int axis,
                        int side);

/* `region` with the windows of all its cells. */
struct region stage_windows(const struct stage *stage, const struct region *region);

/* What one region of results takes. Level 0 is the source's cells, and level s + 1 the results of stage s.
 *
 * Stage s reads a buffer that covers held[s]. The level before makes made[s]; stage s's boundary gives the rest of
 * its windows, from cells of made[s]. A wrapping boundary is the exception: there made[s] runs past the ends of the
 * array, and the source supplies index i as cell i mod extent. The planner fuses only stages that this cannot upset. */
struct pass_trace {
    struct region made[MAX_PASS_STAGES + 1], held[MAX_PASS_STAGES + 1];
};

void pass_trace(const struct pass *pass, const struct region *results, struct pass_trace *trace);

/* The cells of the source that `results` depend on, as regions inside the array that do not overlap. */
struct pass_inputs {
    int count;
    struct region regions[1 << MAX_AXES];
};

void pass_inputs(const struct pass *pass, const struct region *results, struct pass_inputs *inputs);

/* No result depends on a cell farther than this along `axis`. */
int64_t pass_reach(const struct pass *pass, int axis);

/* Visits a region that may run past the ends of a wrapping array, in pieces that each map to one box inside it. */
struct wrap_walk {
    struct region piece, inside; /* The same cells, by their index in the region and in the array. */
    struct region region;
    struct shape shape;
    bool started;
};

struct wrap_walk wrap_walk_over(const struct shape *shape, const struct region *region);
bool wrap_walk_next(struct wrap_walk *walk);

#endif
