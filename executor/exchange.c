#include "executor/exchange.h"

#include <stdlib.h>

static struct status start_round(struct executor *executor, struct exchange *exchange)
{
    const struct transfer *transfers = exchange->plan.transfers.items + exchange->next;
    size_t count = 1, pack_count = 0;
    while (exchange->next + count < exchange->plan.transfers.count && transfers[count].round == transfers->round)
        count++;
    struct parcel *parcels = calloc(count, sizeof *parcels);
    struct copy *packs = calloc(count, sizeof *packs);
    struct status status = parcels && packs ? status_ok() : status_no_memory();
    for (size_t i = 0; parcels && packs && i < count && !failed(status); i++) {
        const struct transfer *transfer = &transfers[i];
        struct region unturned = remap_unturned(&exchange->remap, &transfer->region);
        struct view buffer = view_dense(NULL, &unturned, exchange->cell_size);
        status = memory_take_listed(&executor->memory, transfer->incoming ? &exchange->arriving : &exchange->packed,
                                    &buffer);
        parcels[i] = executor_parcel(executor, &buffer, transfer->peer, transfer->incoming);
        if (!transfer->incoming) {
            struct region bounds = remap_to_input(&exchange->remap, &transfer->region);
            struct grid_walk walk = shard_walk(exchange->input, &bounds);
            grid_walk_next(&walk);
            struct view block = shard_piece(exchange->input, &walk);
            packs[pack_count++] = (struct copy){buffer, remap_select(&exchange->remap, &block, &transfer->region)};
            exchange->bytes_sent += view_bytes(&buffer);
        }
    }
    if (!failed(status))
        status = executor->device->ops->copy(executor->device, COPY_WITHIN_DEVICE, packs, pack_count);
    if (!failed(status)) {
        exchange->next += count;
        exchange->in_flight = true;
        status = executor->transport->ops->start(executor->transport, parcels, count);
    }
    free(parcels);
    free(packs);
    return status;
}

/* Makes ghosts of what has arrived. */
static struct status end_round(struct executor *executor, struct exchange *exchange)
{
    struct view_list *arrived = &exchange->arriving, *ghosts = &exchange->ghosts;
    size_t count = arrived->views.count;
    exchange->in_flight = false;
    memory_give_back_list(&executor->memory, &exchange->packed);
    if (count == 0)
        return status_ok();
    if (!LIST_RESERVE(ghosts->views, count))
        return status_no_memory();
    if (arrived->place == IN_DEVICE) {
        memcpy(ghosts->views.items + ghosts->views.count, arrived->views.items, count * sizeof(struct view));
        ghosts->views.count += count;
        arrived->views.count = 0;
        return status_ok();
    }
    struct copy *copies = calloc(count, sizeof *copies);
    struct status status = copies ? status_ok() : status_no_memory();
    for (size_t i = 0; copies && i < count && !failed(status); i++) {
        copies[i].to = copies[i].from = arrived->views.items[i];
        status = memory_take_listed(&executor->memory, ghosts, &copies[i].to);
    }
    if (!failed(status))
        status = executor->device->ops->copy(executor->device, COPY_WITHIN_DEVICE, copies, count);
    free(copies);
    memory_give_back_list(&executor->memory, arrived);
    return status;
}

struct status exchange_begin(struct executor *executor, struct exchange *exchange, const struct pass *pass,
                             const struct layout *input_layout, const struct shard *input, const struct layout *results)
{
    *exchange =
        (struct exchange){.input = input, .remap = pass->source.remap, .cell_size = dtype_size(input_layout->dtype)};
    exchange->packed.place = exchange->arriving.place = executor->link_place;
    return plan_transfers(pass, input_layout, results, executor->rank, &exchange->plan);
}

struct status exchange_progress(struct executor *executor, struct exchange *exchange)
{
    for (;;) {
        bool round_done;
        struct status status = executor_progress(executor, &round_done);
        if (failed(status) || !round_done)
            return status;
        status = end_round(executor, exchange);
        if (failed(status) || exchange_done(exchange))
            return status;
        status = start_round(executor, exchange);
        if (failed(status))
            return status;
    }
}

bool exchange_done(const struct exchange *exchange)
{
    return !exchange->in_flight && exchange->next == exchange->plan.transfers.count;
}

static void quarantine(struct executor *executor, struct view_list *buffers)
{
    /* Without memory for the list they stay taken for ever, which is safe. */
    for (size_t i = 0; i < buffers->views.count; i++)
        (void)LIST_APPEND(executor->quarantine[buffers->place].views, buffers->views.items[i]);
    buffers->views.count = 0;
}

void exchange_end(struct executor *executor, struct exchange *exchange)
{
    if (exchange->in_flight) {
        quarantine(executor, &exchange->arriving);
        quarantine(executor, &exchange->packed);
    }
    memory_give_back_list(&executor->memory, &exchange->ghosts);
    memory_give_back_list(&executor->memory, &exchange->arriving);
    memory_give_back_list(&executor->memory, &exchange->packed);
    transfer_list_free(&exchange->plan);
}
