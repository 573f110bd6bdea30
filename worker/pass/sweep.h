/* One pass over this worker's slab. It starts the exchange, gives the device the interior, and then the edges once
 * their halos are in. A few batches are in flight at a time, so files stream through bounded memory. */
#ifndef HALOD_WORKER_PASS_SWEEP_H
#define HALOD_WORKER_PASS_SWEEP_H

#include "worker/pass/file_cells.h"
#include "worker/state.h"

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
    int64_t time, times; /* Which of the command's repeats this is, from 0. */
};

struct sweep;

/* The sweep adds to the metrics and the summary of `reply`, which must outlive it, as `order` must. Call sweep_end
 * whatever this returns. */
struct status sweep_begin(struct executor *executor, const struct sweep_order *order, struct reply *reply,
                          struct sweep **out);

/* Goes on to the end, or to a pause. A paused sweep leaves its batches with the device, which so is never idle. */
struct status sweep_continue(struct sweep *sweep, bool *paused);

/* Whether the server has asked for a pause, and the sweep has done the rounds that come before it. */
bool sweep_should_pause(const struct sweep *sweep);

/* For a paused sweep: takes back the batches that have finished. `done` says that it pins no memory any more. */
struct status sweep_unpin(struct sweep *sweep, bool *done);

/* Whether its batches in flight keep single blocks from moving. */
bool sweep_pins_blocks(const struct sweep *sweep);

/* Of the whole command, from 0 to 1. */
double sweep_progress(const struct sweep *sweep);

/* Takes NULL too. */
void sweep_end(struct sweep *sweep);

#endif
