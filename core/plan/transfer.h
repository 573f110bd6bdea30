/* Which cells workers send each other before a pass: halos, the far end of a wrapping axis, or whole slabs where the
 * results are cut differently from the input. */
#ifndef HALOD_CORE_PLAN_TRANSFER_H
#define HALOD_CORE_PLAN_TRANSFER_H

#include "core/array/layout.h"
#include "core/base/list.h"
#include "core/base/status.h"
#include "core/plan/pass.h"

struct transfer {
    struct region region; /* Indexed as the pass is, and no larger than a block. */
    int32_t peer;
    bool incoming;
    int64_t round; /* A round moves a bounded number of bytes each way between two workers. */
    /* A round has several pairings. In each, a worker has one peer, and that peer has the same worker. */
    int64_t pairing;
    /* The pairings that are posted together. NCCL orders a group's transfers as it likes, so both ends of a transfer
     * must put it in the same group, or they could wait for each other. */
    int64_t group;
};

struct transfer_list {
    LIST(struct transfer) transfers; /* Sorted by round and pairing. */
};

/* Lists what `rank` sends and receives so that every rank can make its slab of `results` from an array laid out as
 * `input`. Both ends of a transfer give it the same round and the same place among their others, so sends and receives
 * match without talking. `memory` is the least that any rank has. The caller frees `out` with transfer_list_free, even
 * after an error. */
struct status plan_transfers(const struct pass *pass, const struct layout *input, const struct layout *results,
                             int rank, int64_t memory, struct transfer_list *out);

void transfer_list_free(struct transfer_list *list);

/* A part of the rank's slab of `results` that needs no transfer, such that the rest is at most one layer on each
 * side of the split axis. Its range along that axis is valid even when it is empty. */
struct region plan_interior(const struct pass *pass, const struct layout *input, const struct layout *results,
                            int rank);

#endif
