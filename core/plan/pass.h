/* What a back end runs: cells stream from a source through stages, in one trip over memory. It is plain data but
 * for its taps and nodes, and the server sends it to the workers as it is. */
#ifndef HALOD_CORE_PLAN_PASS_H
#define HALOD_CORE_PLAN_PASS_H

#include "core/numerics/random.h"
#include "core/plan/stage.h"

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
    struct remap remap;      /* If active, a task's inputs are indexed as the pass is, and have any strides. */
    struct bins bins;        /* If active, the inputs have a shape and a type of their own. */
    unsigned broadcast_axes; /* Only in pass_of_operand. */
};

enum reduction { REDUCTION_NONE, REDUCTION_STATS, REDUCTION_CHECKSUM };

enum { MAX_PASS_STAGES = 32 };

struct pass {
    struct shape shape;
    struct source source;
    enum reduction reduction; /* Over the last stage's results. */
    struct marker marker;     /* Of the last stage's results. */
    const struct tap *taps;
    const struct node *nodes;
    int32_t tap_count, node_count, stage_count;
    /* The stages have at most MOST_OPERANDS in all. No stage with a window follows one with an operand. */
    struct stage stages[MAX_PASS_STAGES];
};

/* The type of a pass's results. */
enum dtype pass_dtype(const struct pass *pass);

/* The most bytes that a result takes at any level, without halos. */
int64_t pass_widest_cell(const struct pass *pass);

/* Roughly, the operations for each result. */
int64_t pass_cost(const struct pass *pass);

/* The shape of the array that the source reads. */
const struct shape *pass_input_shape(const struct pass *pass);

/* Counts the operands of the stages before `stop`. Operands are numbered through the pass, in the order of its
 * stages. */
int pass_operand_count(const struct pass *pass, int stop);

const struct operand *pass_operand(const struct pass *pass, int number);
const struct stage *pass_operand_reader(const struct pass *pass, int number);

/* Makes a pass, `reading`, whose inputs are the cells that `pass` needs of an operand. It serves to plan their
 * transfers. */
void pass_of_operand(const struct pass *pass, int number, struct pass *reading);

/* How many stages from number `first`, up to `most`, are one and the same 3 x 3 mean. */
int pass_mean3x3_repeats(const struct pass *pass, int first, int most);

/* The regions that each level of a pass needs, to make one region of results. Level 0 is the source's cells, and level
 * s + 1 the results of stage s.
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

/* Visits a region that may run past the ends of a wrapping array, in parts that each map to one box inside it. */
struct wrap_walk {
    struct region part, inside; /* The same cells, by their index in the region and in the array. */
    struct region region;
    struct shape shape;
    bool started;
};

struct wrap_walk wrap_walk_over(const struct shape *shape, const struct region *region);
bool wrap_walk_next(struct wrap_walk *walk);

#endif
