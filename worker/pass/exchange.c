#include "worker/pass/exchange.h"

#include <stdlib.h>

static size_t count_group(const struct exchange *exchange)
{
    const struct transfer *transfers = exchange->plan.transfers.items + exchange->next;
    size_t count = 1;
    while (exchange->next + count < exchange->plan.transfers.count && transfers[count].round == transfers->round &&
           transfers[count].group == transfers->group)
        count++;
    return count;
}

/* Copies on their way into the buffers that are sent. They go in one call of the device unless memory is short. */
struct packing {
    LIST(struct copy) copies;
    struct leases leases;
};

static struct status finish_packing(struct worker *worker, struct packing *packing, struct status status)
{
    if (!failed(status))
        status =
            worker->device->ops->copy(worker->device, COPY_WITHIN_DEVICE, packing->copies.items, packing->copies.count);
    leases_end(&worker->memory, &packing->leases);
    packing->copies.count = 0;
    return status;
}

static struct status pack_one(struct worker *worker, const struct exchange *exchange, struct packing *packing,
                              const struct selection *selection, const struct view *buffer)
{
    if (exchange->whole)
        return LIST_APPEND(packing->copies, ((struct copy){*buffer, selection_view(selection, exchange->whole)}))
                   ? status_ok()
                   : status_no_memory();
    struct region bounds = selection_bounds(selection);
    struct status status = status_ok();
    for (struct grid_walk walk = shard_walk(exchange->input, &bounds); !failed(status) && grid_walk_next(&walk);) {
        struct selection part = *selection;
        part.cells = selection_within(selection, &walk.part);
        if (region_empty(&part.cells))
            continue;
        struct copy copy = {.to = view_part(buffer, &part.cells)};
        status = lease_cells(&worker->memory, &packing->leases, shard_block(exchange->input, &walk), &part, &copy.from);
        if (!failed(status) && !LIST_APPEND(packing->copies, copy))
            status = status_no_memory();
        if (!memory_within(&worker->memory, 0.5, 0))
            status = finish_packing(worker, packing, status);
    }
    return status;
}

static struct status pack(struct worker *worker, struct exchange *exchange, const struct transfer *transfers,
                          size_t count)
{
    struct packing packing = {0};
    struct status status = status_ok();
    for (size_t i = 0, packed = 0; i < count && !failed(status); i++) {
        if (transfers[i].incoming)
            continue;
        struct selection selection = remap_selection(&exchange->remap, &transfers[i].region);
        const struct view *buffer = &exchange->packed.views.items[packed++];
        exchange->bytes_sent += view_bytes(buffer);
        status = pack_one(worker, exchange, &packing, &selection, buffer);
    }
    status = finish_packing(worker, &packing, status);
    free(packing.copies.items);
    return status;
}

static struct status start_round(struct worker *worker, struct exchange *exchange)
{
    const struct transfer *transfers = exchange->plan.transfers.items + exchange->next;
    size_t count = count_group(exchange);
    struct link_message *messages = calloc(count, sizeof *messages);
    struct status status = messages ? status_ok() : status_no_memory();
    /* The links may have been made anew during a pause. */
    exchange->packed.place = exchange->arriving.place = worker->link_place;
    for (size_t i = 0; messages && i < count && !failed(status); i++) {
        const struct transfer *transfer = &transfers[i];
        struct region untransposed = remap_untransposed(&exchange->remap, &transfer->region);
        struct view buffer = view_dense(NULL, &untransposed, exchange->cell_size);
        status =
            memory_take_listed(&worker->memory, transfer->incoming ? &exchange->arriving : &exchange->packed, &buffer);
        messages[i] = links_message(worker, &buffer, transfer->peer, transfer->incoming);
    }
    if (!failed(status))
        status = pack(worker, exchange, transfers, count);
    if (!failed(status)) {
        exchange->next += count;
        exchange->in_flight = true;
        status = worker->transport->ops->start(worker->transport, messages, count);
    }
    free(messages);
    return status;
}

/* Turns the buffers that have arrived into ghost blocks. */
static struct status end_round(struct worker *worker, struct exchange *exchange)
{
    struct memory *memory = &worker->memory;
    struct view_list *arrived = &exchange->arriving, unpinned = {0};
    size_t count = arrived->views.count;
    if (exchange->in_flight)
        worker->stalled_since = 0;
    exchange->in_flight = false;
    memory_give_back_list(memory, &exchange->packed);
    if (count == 0)
        return status_ok();
    struct status status = status_ok();
    if (arrived->place == IN_PINNED) {
        struct copy *copies = calloc(count, sizeof *copies);
        status = copies ? status : status_no_memory();
        for (size_t i = 0; copies && i < count && !failed(status); i++) {
            copies[i].to = copies[i].from = arrived->views.items[i];
            status = memory_take_listed(memory, &unpinned, &copies[i].to);
        }
        if (!failed(status))
            status = worker->device->ops->copy(worker->device, COPY_WITHIN_DEVICE, copies, count);
        free(copies);
        memory_give_back_list(memory, arrived);
        arrived = &unpinned;
    }
    for (size_t i = 0; i < arrived->views.count; i++) {
        struct block *ghost = &exchange->ghosts[exchange->ghost_count++];
        block_init(ghost, &exchange->ghost_slab, &arrived->views.items[i], false);
        block_adopt(memory, ghost, &arrived->views.items[i]);
    }
    arrived->views.count = 0;
    free(unpinned.views.items);
    return status;
}

struct status exchange_begin(struct worker *worker, struct exchange *exchange, const struct pass *pass,
                             const struct layout *input_layout, struct shard *input, const struct layout *results)
{
    *exchange =
        (struct exchange){.input = input, .remap = pass->source.remap, .cell_size = dtype_size(input_layout->dtype)};
    exchange->results = shape_region(pass_input_shape(pass));
    exchange->broadcast_axes = pass->source.broadcast_axes;
    exchange->ghost_slab.cell_size = exchange->cell_size;
    struct status status =
        plan_transfers(pass, input_layout, results, worker->rank, worker->least_memory, &exchange->plan);
    size_t count = exchange->plan.transfers.count;
    for (size_t i = 0; i < count; i++)
        if (exchange->plan.transfers.items[i].incoming)
            exchange->bytes_expected += region_cells(&exchange->plan.transfers.items[i].region) * exchange->cell_size;
    return failed(status) || !count || (exchange->ghosts = calloc(count, sizeof *exchange->ghosts))
               ? status
               : status_no_memory();
}

struct status exchange_progress(struct worker *worker, struct exchange *exchange)
{
    for (;;) {
        bool round_done;
        struct status status = links_progress(worker, &round_done);
        if (failed(status) || !round_done)
            return status;
        status = end_round(worker, exchange);
        if (failed(status) || exchange_done(exchange) ||
            !pause_lets_begin(&worker->pause, exchange_next_round(exchange)))
            return status;
        status = start_round(worker, exchange);
        if (failed(status))
            return status;
    }
}

bool exchange_done(const struct exchange *exchange)
{
    return !exchange->in_flight && exchange->next == exchange->plan.transfers.count;
}

struct exchange_round exchange_next_round(const struct exchange *exchange)
{
    const struct transfer *next = &exchange->plan.transfers.items[exchange->next];
    return (struct exchange_round){exchange->repeat, exchange->number, next->round, next->group};
}

static struct status lease_transposed(struct worker *worker, const struct exchange *exchange, struct block *block,
                                      const struct selection *selection, struct leases *leases,
                                      struct input_views *inputs)
{
    struct view view;
    if (region_empty(&selection->cells))
        return status_ok();
    struct status status = lease_cells(&worker->memory, leases, block, selection, &view);
    return failed(status) || LIST_APPEND(inputs->views, remap_transpose(&exchange->remap, &view)) ? status
                                                                                                  : status_no_memory();
}

static struct status lease_region(struct worker *worker, const struct exchange *exchange, const struct region *region,
                                  struct leases *leases, struct input_views *inputs)
{
    struct selection wanted = remap_selection(&exchange->remap, region);
    struct status status = status_ok();
    if (exchange->input && !exchange->whole) {
        struct region bounds = selection_bounds(&wanted);
        for (struct grid_walk walk = shard_walk(exchange->input, &bounds); !failed(status) && grid_walk_next(&walk);) {
            struct selection part = wanted;
            part.cells = selection_within(&wanted, &walk.part);
            status = lease_transposed(worker, exchange, shard_block(exchange->input, &walk), &part, leases, inputs);
        }
    }
    for (size_t i = 0; i < exchange->ghost_count && !failed(status); i++) {
        struct region shared = region_intersect(&exchange->ghosts[i].cells.region, &wanted.cells);
        if (region_empty(&shared))
            continue;
        struct selection part = selection_of_region(&shared);
        status = lease_transposed(worker, exchange, &exchange->ghosts[i], &part, leases, inputs);
    }
    return status;
}

/* A range is one view, however many regions of it are needed. */
static struct status add_whole(const struct exchange *exchange, struct input_views *inputs)
{
    struct region everything = remap_from_input(&exchange->remap, &exchange->whole->region, &exchange->results);
    if (region_empty(&everything))
        return status_ok();
    struct selection selection = remap_selection(&exchange->remap, &everything);
    struct view view = selection_view(&selection, exchange->whole);
    return LIST_APPEND(inputs->views, remap_transpose(&exchange->remap, &view)) ? status_ok() : status_no_memory();
}

struct status exchange_lease(struct worker *worker, const struct exchange *exchange, const struct pass_inputs *needed,
                             struct leases *leases, struct input_views *inputs)
{
    size_t first = inputs->views.count;
    struct status status = exchange->whole ? add_whole(exchange, inputs) : status_ok();
    for (int i = 0; i < needed->count && !failed(status); i++)
        status = lease_region(worker, exchange, &needed->regions[i], leases, inputs);
    for (size_t i = first; i < inputs->views.count; i++) {
        for (unsigned axes = exchange->broadcast_axes; axes; axes &= axes - 1) {
            inputs->views.items[i].stride[__builtin_ctz(axes)] = 0;
            inputs->views.items[i].region.stop[__builtin_ctz(axes)] = exchange->results.stop[__builtin_ctz(axes)];
        }
    }
    return status;
}

void exchange_read_ahead(struct worker *worker, const struct exchange *exchange, const struct region *region)
{
    enum { THINNEST_WORTHWHILE = 16 };
    if (!exchange->input || exchange->input->slab.in_tier[TIER_DISK] == 0)
        return;
    struct selection wanted = remap_selection(&exchange->remap, region);
    struct region bounds = selection_bounds(&wanted);
    for (struct grid_walk walk = shard_walk(exchange->input, &bounds); grid_walk_next(&walk);) {
        struct block *block = shard_block(exchange->input, &walk);
        struct region part = selection_within(&wanted, &walk.part);
        if (region_cells(&part) * THINNEST_WORTHWHILE >= region_cells(&block->cells.region))
            block_read_ahead(&worker->memory, block);
    }
}

static void quarantine(struct worker *worker, struct view_list *buffers)
{
    /* If the list cannot grow, a buffer is never freed, which is safe. */
    for (size_t i = 0; i < buffers->views.count; i++)
        (void)LIST_APPEND(worker->quarantine[buffers->place].views, buffers->views.items[i]);
    buffers->views.count = 0;
}

void exchange_end(struct worker *worker, struct exchange *exchange)
{
    if (exchange->in_flight) {
        quarantine(worker, &exchange->arriving);
        quarantine(worker, &exchange->packed);
    }
    for (size_t i = 0; i < exchange->ghost_count; i++)
        block_destroy(&worker->memory, &exchange->ghosts[i]);
    free(exchange->ghosts);
    memory_give_back_list(&worker->memory, &exchange->arriving);
    memory_give_back_list(&worker->memory, &exchange->packed);
    transfer_list_free(&exchange->plan);
}
