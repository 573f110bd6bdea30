/* Brings this worker the cells of other workers that a pass needs, and sends them theirs, round by round. */
#ifndef HALOD_WORKER_PASS_EXCHANGE_H
#define HALOD_WORKER_PASS_EXCHANGE_H

#include "core/plan/transfer.h"
#include "worker/links.h"
#include "worker/memory/leases.h"

/* All zero is an exchange with nothing to do. */
struct exchange {
    struct shard *input;
    const struct view *whole; /* All of this worker's cells, if the caller holds them in a range; else NULL. */
    struct remap remap;
    struct region results; /* All that the pass could read, indexed as it reads. */
    unsigned broadcast_axes;
    int64_t cell_size;
    struct transfer_list plan;
    size_t next;            /* The first transfer that has not started. */
    int64_t repeat, number; /* As in struct exchange_round. The caller sets them. */
    bool in_flight;
    struct slab ghost_slab;
    struct block *ghosts; /* The cells from other workers, not yet transposed. They spill as any blocks do. */
    size_t ghost_count;
    struct view_list packed;   /* What this round sends. */
    struct view_list arriving; /* What it receives; in pinned memory, only on its way to the device. */
    int64_t bytes_sent, bytes_expected;
};

/* `input` may be NULL if this worker holds none of it. One exchange runs at a time, from its first exchange_progress.
 * Call exchange_end whatever this returns. */
struct status exchange_begin(struct worker *worker, struct exchange *exchange, const struct pass *pass,
                             const struct layout *input_layout, struct shard *input, const struct layout *results);

struct status exchange_progress(struct worker *worker, struct exchange *exchange);
bool exchange_done(const struct exchange *exchange);

/* The first round that has not started, of an exchange that has one. */
struct exchange_round exchange_next_round(const struct exchange *exchange);

struct input_views {
    LIST(struct view) views;
};

/* Adds views of what the array has in the `needed` regions, indexed as the pass is: among this worker's cells, and the
 * ghosts that have come. Along an axis that broadcasts, they span the whole shape. */
struct status exchange_lease(struct worker *worker, const struct exchange *exchange, const struct pass_inputs *needed,
                             struct leases *leases, struct input_views *inputs);

/* Starts reading from the disk this worker's blocks in `region`. */
void exchange_read_ahead(struct worker *worker, const struct exchange *exchange, const struct region *region);

void exchange_end(struct worker *worker, struct exchange *exchange);

#endif
