/* Brings this worker the cells of other workers that a pass needs, and sends them theirs, round by round. */
#ifndef HALOD_EXECUTOR_EXCHANGE_H
#define HALOD_EXECUTOR_EXCHANGE_H

#include "core/transfer.h"
#include "executor/executor.h"

/* All zero is an exchange with nothing to do. */
struct exchange {
    const struct shard *input;
    struct remap remap;
    int64_t cell_size;
    struct transfer_list plan;
    size_t next; /* The first transfer that has not started. */
    bool in_flight;
    struct view_list ghosts;   /* The cells from other workers, unturned; whole once the exchange is done. */
    struct view_list packed;   /* What this round sends. */
    struct view_list arriving; /* What it receives; in pinned memory, only on its way to the device. */
    int64_t bytes_sent;
};

/* `input` may be NULL if this worker holds none of it. One exchange runs at a time, from its first exchange_progress.
 * Call exchange_end whatever this returns. */
struct status exchange_begin(struct executor *executor, struct exchange *exchange, const struct pass *pass,
                             const struct layout *input_layout, const struct shard *input,
                             const struct layout *results);

struct status exchange_progress(struct executor *executor, struct exchange *exchange);
bool exchange_done(const struct exchange *exchange);
void exchange_end(struct executor *executor, struct exchange *exchange);

#endif
