/* One pass over this worker's slab. It starts the exchange, gives the device the interior, and then the edges once
 * their halos are in. A few batches are in flight at a time, so files stream through bounded memory. */
#ifndef HALOD_EXECUTOR_SWEEP_H
#define HALOD_EXECUTOR_SWEEP_H

#include "executor/executor.h"
#include "executor/file_cells.h"

struct sweep_order {
    const struct pass *pass;
    struct program *program;
    const struct layout *results;
    /* Cells come from a resident array, from a file, or from the pass itself. */
    const struct layout *input_layout;
    struct shard *input;
    struct reader *import;
    const struct layout *operand_layouts[MOST_OPERANDS];
    struct shard *operands[MOST_OPERANDS];
    /* Results go to any of these, and to the pass's reduction. */
    struct shard *output;
    struct writer *export;
    /* The share of the command's progress that this sweep stands for. */
    double progress_before, progress_worth;
};

/* Adds to the metrics and the summary of `reply`. */
struct status sweep_run(struct executor *executor, const struct sweep_order *order, struct reply *reply);

#endif
