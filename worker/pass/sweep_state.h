/* What sweep.c, tasks.c and batches.c share. */
#ifndef HALOD_WORKER_PASS_SWEEP_STATE_H
#define HALOD_WORKER_PASS_SWEEP_STATE_H

#include "worker/pass/exchange.h"
#include "worker/pass/run.h"
#include "worker/pass/sections.h"

enum {
    MOST_BATCHES = 2, /* One runs while the next is put together. */
    ZONES = 3,        /* The interior, which needs no halo, and the edge on either side of it. */
};

/* A batch, with the memory that it points to. */
struct batch_in_flight {
    struct batch submitted;
    LIST(struct task) tasks;
    struct input_views inputs;
    struct leases leases;
    int64_t cells;
};

struct sweep {
    struct worker *worker;
    const struct run *run;
    const struct pass *pass;
    const struct layout *results;
    struct reply *reply;
    struct exchange exchange, operand_exchanges[MOST_OPERANDS];
    int operand_count;

    struct slab *held[MOST_HELD_SLABS]; /* The slabs that are pinned in their ranges. */
    size_t held_count;
    bool unpinned;  /* The sweep let go of them during a pause. */
    bool by_blocks; /* Some array or file has to be taken a block at a time. */

    /* The position of the next task. Each walk goes through the present part of the one before. */
    struct region zones[ZONES];
    int zone;
    struct section_walk sections;
    struct grid_walk blocks, tasks;
    struct grid_walk blocks_ahead; /* A few blocks in front of `blocks`, for the disk to read early. */
    LIST(struct region) leftovers; /* What sweep_recut_tasks has put back. */

    int64_t most_cells; /* In one batch, so that the device finishes it in a moment. */
    bool has_short_batches;
    struct batch_in_flight batches[MOST_BATCHES];
    int64_t submitted, completed; /* In batches. */
    int64_t cells, cells_done;
};

/* All of the shard's cells, if the sweep holds them in a range; else NULL. */
static inline const struct view *sweep_held_cells(const struct sweep *sweep, const struct shard *shard)
{
    for (size_t i = 0; shard && i < sweep->held_count; i++)
        if (sweep->held[i] == &shard->slab)
            return slab_cells(&shard->slab);
    return NULL;
}

/* Whether the operands' cells have all come from the other workers. */
static inline bool sweep_has_operands(const struct sweep *sweep)
{
    for (int i = 0; i < sweep->operand_count; i++)
        if (!exchange_done(&sweep->operand_exchanges[i]))
            return false;
    return true;
}

/* tasks.c */

void sweep_begin_zone(struct sweep *sweep, int zone);

/* Moves `tasks.part` to the next task's region. False if none is left, or if it must wait for an exchange. */
bool sweep_next_task(struct sweep *sweep);

/* Whether this zone's tasks may be of any size, since none has to bring much to the device. */
bool sweep_takes_whole_slabs(const struct sweep *sweep);

/* Puts back the tasks that have been cut and not yet taken. After a pause they may be too large, or may have to follow
 * the blocks. */
struct status sweep_recut_tasks(struct sweep *sweep);

/* batches.c */

/* Submits a batch, if there is room for one and work to put in it. */
struct status sweep_submit_batch(struct sweep *sweep, bool *submitted);

/* Takes the oldest batch back from the device, if it has finished. */
struct status sweep_complete_batch(struct sweep *sweep, bool keep_results, bool *completed);

#endif
