/* One pass over this worker's slab. It starts the exchange, gives the device the interior, and then the edges once
 * their halos are in. A few batches are in flight at a time, so files stream through bounded memory. */
#ifndef HALOD_WORKER_PASS_SWEEP_H
#define HALOD_WORKER_PASS_SWEEP_H

#include "worker/pass/run.h"

/* Starts the run's present repeat. The run must outlive the sweep. Call sweep_end whatever this returns. */
struct status sweep_begin(struct run *run, struct sweep **out);

/* Goes on to the end, or to a pause. A paused sweep leaves its batches running, so the device is never idle. */
struct status sweep_continue(struct sweep *sweep, bool *paused);

/* Whether the server has asked for a pause, and the sweep has done the rounds that come before it. */
bool sweep_should_pause(const struct sweep *sweep);

/* For a paused sweep: takes back the batches that have finished. `done` says that it pins no memory any more. */
struct status sweep_unpin(struct sweep *sweep, bool *done);

/* Whether its batches in flight keep single blocks from moving. */
bool sweep_pins_blocks(const struct sweep *sweep);

/* How much of the whole run is done, from 0 to 1. */
double sweep_progress(const struct sweep *sweep);

/* Takes NULL too. */
void sweep_end(struct sweep *sweep);

#endif
