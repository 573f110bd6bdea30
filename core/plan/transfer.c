#include "core/plan/transfer.h"

#include <stdlib.h>

enum { ROUND_BYTES = BLOCK_BYTES, ALIGNED_CELLS = 16 };

/* Adds the part of `wanted` that `owner` holds. */
static bool add_transfers(struct transfer_list *out, const struct remap *remap, const struct layout *input, int owner,
                          const struct pass_inputs *wanted, struct transfer transfer)
{
    struct region slab = layout_slab(input, owner);
    struct grid blocks = layout_blocks(input);
    int64_t bytes_in_round = 0;
    for (int i = 0; i < wanted->count; i++) {
        struct region bounds = remap_to_input(remap, &wanted->regions[i]), owned = region_intersect(&bounds, &slab);
        /* A halo is one message. Anything larger goes block by block, so that a slab that has spilled is read once. */
        bool is_small = region_cells(&owned) * dtype_size(input->dtype) <= ROUND_BYTES;
        struct grid parts = is_small ? grid_of_chunks(&owned, ROUND_BYTES) : blocks;
        struct grid_walk walk = grid_walk_over(&parts, &owned);
        while (grid_walk_next(&walk)) {
            transfer.region = remap_from_input(remap, &walk.part, &wanted->regions[i]);
            int64_t bytes = region_cells(&transfer.region) * dtype_size(input->dtype);
            if (bytes_in_round + bytes > ROUND_BYTES) {
                transfer.round++;
                bytes_in_round = 0;
            }
            bytes_in_round += bytes;
            if (bytes > 0 && !LIST_APPEND(out->transfers, transfer))
                return false;
        }
    }
    return true;
}

/* Transfers never overlap, so their first cells put them in an order that both ends can work out. */
static int compare_transfers(const void *left, const void *right)
{
    const struct transfer *a = left, *b = right;
    if (a->round != b->round)
        return a->round < b->round ? -1 : 1;
    if (a->pairing != b->pairing)
        return a->pairing < b->pairing ? -1 : 1;
    FOR_EACH_AXIS (axis)
        if (a->region.start[axis] != b->region.start[axis])
            return a->region.start[axis] < b->region.start[axis] ? -1 : 1;
    return 0;
}

/* A pairing moves up to ROUND_BYTES each way, so memory limits how many are posted together. Halos between neighbours
 * take only two pairings, whatever their numbers, so they all share a group. */
static int64_t pairings_in_group(const struct pass *pass, const struct layout *input, const struct layout *results,
                                 int64_t memory)
{
    int axis = results->split_axis;
    bool between_neighbours = !pass->source.remap.active && !pass->source.bins.active && !pass->source.broadcast_axes &&
                              input->split_axis == axis && input->ranks == results->ranks &&
                              pass_reach(pass, axis) <= pass->shape.extent[axis] / results->ranks;
    int64_t pairing_bytes = 2 * (int64_t)ROUND_BYTES;
    return between_neighbours && memory >= 16 * pairing_bytes ? INT64_MAX : max64(memory / 32 / pairing_bytes, 1);
}

struct status plan_transfers(const struct pass *pass, const struct layout *input, const struct layout *results,
                             int rank, int64_t memory, struct transfer_list *out)
{
    *out = (struct transfer_list){0};
    struct pass_inputs ours, theirs;
    struct region slab = layout_slab(results, rank);
    pass_inputs(pass, &slab, &ours);
    int64_t ranks = max64(input->ranks, results->ranks);
    for (int peer = 0; peer < ranks; peer++) {
        int64_t pairing = (rank + peer) % ranks, group = pairing / pairings_in_group(pass, input, results, memory);
        if (peer == rank)
            continue;
        slab = layout_slab(results, peer);
        pass_inputs(pass, &slab, &theirs);
        if (!add_transfers(out, &pass->source.remap, input, peer, &ours,
                           (struct transfer){.peer = peer, .incoming = true, .pairing = pairing, .group = group}) ||
            !add_transfers(out, &pass->source.remap, input, rank, &theirs,
                           (struct transfer){.peer = peer, .pairing = pairing, .group = group}))
            return status_no_memory();
    }
    if (out->transfers.count)
        qsort(out->transfers.items, out->transfers.count, sizeof(struct transfer), compare_transfers);
    return status_ok();
}

void transfer_list_free(struct transfer_list *list)
{
    free(list->transfers.items);
    *list = (struct transfer_list){0};
}

static bool needs_only(const struct pass *pass, const struct region *results, const struct region *owned)
{
    struct pass_inputs inputs;
    pass_inputs(pass, results, &inputs);
    for (int i = 0; i < inputs.count; i++) {
        struct region bounds = remap_to_input(&pass->source.remap, &inputs.regions[i]);
        if (!region_contains(owned, &bounds))
            return false;
    }
    return true;
}

struct region plan_interior(const struct pass *pass, const struct layout *input, const struct layout *results, int rank)
{
    int axis = results->split_axis;
    struct region slab = layout_slab(results, rank), owned = layout_slab(input, rank);
    int64_t start = slab.start[axis], stop = slab.stop[axis], reach = pass_reach(pass, axis);
    /* The results' slabs and the input's may end a bin or two apart. */
    if (pass->source.bins.active)
        reach = 2;
    /* Rows that start on a cache line can be written with streaming stores. */
    if (axis == LAST_AXIS)
        reach = round_up(reach, ALIGNED_CELLS);
    for (int sides = 0; sides < 4; sides++) {
        struct region interior = region_with(&slab, axis, start + (sides & 1) * reach, stop - (sides >> 1) * reach);
        if (!region_empty(&interior) && needs_only(pass, &interior, &owned))
            return interior;
    }
    return region_with(&slab, axis, start, start);
}
