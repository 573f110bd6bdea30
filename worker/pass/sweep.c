#include "worker/pass/sweep.h"

#include <stdlib.h>

#include "core/plan/tiling.h"
#include "os/clock.h"
#include "worker/pass/exchange.h"
#include "worker/pass/file_cells.h"
#include "worker/pass/sections.h"

enum {
    FLIGHTS = 2,
    RESIDENT_BATCH_FACTOR = 16, /* Batches that take no staging memory can be long, and wake this thread seldom. */
    CHUNKED_BATCH_DIVISOR = 8,
    BLOCKS_READ_AHEAD = 4,
    PIECE_ALIGNMENT = 128,    /* A GPU's kernels make up to this many results at once along an axis. */
    SHARED_BATCH_DIVISOR = 4, /* Where batches run in order, another job waits for those in flight. */
    PARTS = 3,                /* The interior, and the edge on either side of it. */
};

/* Slabs are held in ranges if they leave this share of the device for halos and other work. */
static const double spare_share = 1.0 / 32;

/* A batch, with all that it points to. */
struct flight {
    struct batch batch;
    LIST(struct task) tasks;
    struct input_views inputs;
    struct leases leases;
    int64_t cells;
};

struct sweep {
    struct executor *executor;
    const struct sweep_order *order;
    struct reply *reply;
    struct exchange exchange, operand_exchanges[MOST_OPERANDS];
    int operand_count;
    struct block_home *held[MOST_HELD_SLABS]; /* The slabs that stay in their ranges throughout. */
    size_t held_count;
    bool by_blocks; /* Some array or file has to be taken a block at a time. */
    bool has_short_batches, unpinned;
    LIST(struct region) leftovers; /* Of a section that is to be cut anew, after a pause. */
    struct region parts[PARTS];
    int part;
    struct route route;      /* Through that part. */
    struct grid_walk walk;   /* Over the blocks of its section. */
    struct grid_walk ahead;  /* A few blocks in front of that. */
    struct grid_walk pieces; /* Over that block, which is one piece unless the pass is costly. */
    int64_t most_cells;      /* In a batch that takes the device a moment. */
    struct flight flights[FLIGHTS];
    int64_t submitted, landed, cells, cells_done;
};

static struct status import_cells(struct sweep *sweep, const struct view *cells)
{
    double started = clock_seconds();
    struct status status = file_to_device(sweep->order->import, sweep->executor->device, cells);
    sweep->reply->metrics.io_seconds += clock_seconds() - started;
    return status;
}

static struct status export_cells(struct sweep *sweep, const struct view *cells)
{
    double started = clock_seconds();
    struct status status = device_to_file(sweep->executor->device, cells, sweep->order->export);
    sweep->reply->metrics.io_seconds += clock_seconds() - started;
    return status;
}

static struct status add_imported_input(struct sweep *sweep, struct flight *flight, const struct region *region)
{
    struct view staged = view_pitched(NULL, region, dtype_size(sweep->order->pass->source.dtype));
    struct status status = memory_take_listed(&sweep->executor->memory, &flight->leases.staging, &staged);
    if (!failed(status))
        status = import_cells(sweep, &staged);
    return failed(status) || LIST_APPEND(flight->inputs.views, staged) ? status : status_no_memory();
}

/* The shard's cells, if the sweep holds them in a range; else NULL. */
static const struct view *held_cells(const struct sweep *sweep, const struct shard *shard)
{
    for (size_t i = 0; shard && i < sweep->held_count; i++)
        if (sweep->held[i] == &shard->home)
            return slab_cells(&shard->home);
    return NULL;
}

static struct status lease_operands(struct sweep *sweep, struct flight *flight, struct task *task)
{
    struct status status = status_ok();
    for (int i = 0; i < sweep->operand_count && !failed(status); i++) {
        struct pass reading;
        struct pass_inputs needed;
        size_t before = flight->inputs.views.count;
        pass_of_operand(sweep->order->pass, i, &reading);
        pass_inputs(&reading, &task->region, &needed);
        status =
            exchange_lease(sweep->executor, &sweep->operand_exchanges[i], &needed, &flight->leases, &flight->inputs);
        task->operands[i].count = flight->inputs.views.count - before;
    }
    return status;
}

static struct status add_task(struct sweep *sweep, struct flight *flight)
{
    const struct sweep_order *order = sweep->order;
    struct task task = {.region = sweep->pieces.part};
    size_t fetches_before = flight->leases.fetches.count;
    struct status status = status_ok();
    if (held_cells(sweep, order->output)) {
        task.output = view_part(held_cells(sweep, order->output), &task.region);
    } else if (order->output) {
        struct grid_walk walk = shard_walk(order->output, &task.region);
        grid_walk_next(&walk);
        status = lease_output(&sweep->executor->memory, &flight->leases, shard_block(order->output, &walk), &task);
    } else if (order->export) {
        task.output = view_pitched(NULL, &task.region, dtype_size(order->results->dtype));
        status = memory_take_listed(&sweep->executor->memory, &flight->leases.staging, &task.output);
    }
    size_t inputs_before = flight->inputs.views.count;
    if (order->pass->source.kind == SOURCE_CELLS) {
        struct pass_inputs needed;
        pass_inputs(order->pass, &task.region, &needed);
        for (int i = 0; order->import && i < needed.count && !failed(status); i++)
            status = add_imported_input(sweep, flight, &needed.regions[i]);
        if (!order->import && !failed(status))
            status = exchange_lease(sweep->executor, &sweep->exchange, &needed, &flight->leases, &flight->inputs);
    }
    task.input_count = flight->inputs.views.count - inputs_before;
    if (!failed(status))
        status = lease_operands(sweep, flight, &task);
    task.fetch_count = flight->leases.fetches.count - fetches_before;
    flight->cells += region_cells(&task.region);
    return failed(status) || LIST_APPEND(flight->tasks, task) ? status : status_no_memory();
}

static void read_ahead(struct sweep *sweep)
{
    int blocks = sweep->ahead.started ? 1 : 1 + BLOCKS_READ_AHEAD;
    while (blocks-- > 0 && grid_walk_next(&sweep->ahead)) {
        if (!sweep->order->pass->source.bins.active)
            exchange_read_ahead(sweep->executor, &sweep->exchange, &sweep->ahead.part);
        for (int i = 0; i < sweep->operand_count; i++)
            exchange_read_ahead(sweep->executor, &sweep->operand_exchanges[i], &sweep->ahead.part);
    }
}

/* Whether this part's tasks may be of any size, since none has to bring much to the device. */
static bool takes_whole_slabs(const struct sweep *sweep)
{
    int64_t ghost_bytes = sweep->part > 0 ? sweep->exchange.bytes_expected : 0;
    for (int i = 0; i < sweep->operand_count; i++)
        ghost_bytes += sweep->operand_exchanges[i].bytes_expected;
    return !sweep->by_blocks && ghost_bytes <= (int64_t)sweep->executor->device->batch_bytes;
}

/* Results that are not kept need not follow the array's blocks, which would cut a file's sections into slivers. */
static struct grid blocks_of_section(const struct sweep *sweep, const struct region *section)
{
    struct layout layout = *sweep->order->results;
    if (takes_whole_slabs(sweep))
        return grid_of_chunks(section, INT64_MAX);
    if (sweep->order->output || !sweep->route.cache)
        return layout_blocks(&layout);
    FOR_EACH_AXIS (axis)
        layout.shape.extent[axis] = region_extent(section, axis);
    struct grid blocks = layout_blocks(&layout);
    blocks.whole = *section;
    return blocks;
}

static void begin_part(struct sweep *sweep, int part)
{
    sweep->part = part;
    sweep->route = route_over(&sweep->parts[part], sweep->order->pass, sweep->order->import, sweep->order->export);
}

/* Moves to the next block that can be worked on now. */
static bool next_block(struct sweep *sweep)
{
    while (!grid_walk_next(&sweep->walk)) {
        struct region section;
        bool is_leftover = sweep->leftovers.count > 0;
        if (is_leftover)
            section = sweep->leftovers.items[--sweep->leftovers.count];
        while (!is_leftover && !route_next(&sweep->route, &section)) {
            if (sweep->part + 1 == PARTS || !exchange_done(&sweep->exchange))
                return false;
            begin_part(sweep, sweep->part + 1);
        }
        struct grid blocks = blocks_of_section(sweep, &section);
        sweep->walk = sweep->ahead = grid_walk_over(&blocks, &section);
    }
    read_ahead(sweep);
    return true;
}

static bool has_operands_in(const struct sweep *sweep)
{
    for (int i = 0; i < sweep->operand_count; i++)
        if (!exchange_done(&sweep->operand_exchanges[i]))
            return false;
    return true;
}

static bool next_piece(struct sweep *sweep)
{
    if (!has_operands_in(sweep))
        return false;
    while (!grid_walk_next(&sweep->pieces)) {
        if (!next_block(sweep))
            return false;
        struct grid pieces = grid_of_chunks(&sweep->walk.part, sweep->most_cells);
        int64_t room = memory_room(&sweep->executor->memory) / max64(sweep->operand_count, 1);
        if (!takes_whole_slabs(sweep))
            pass_shrink_boxes(sweep->order->pass, &pieces, room / 6, room / 2);
        FOR_EACH_AXIS (axis)
            if (takes_whole_slabs(sweep) && pieces.step[axis] > PIECE_ALIGNMENT &&
                pieces.step[axis] < region_extent(&pieces.whole, axis))
                pieces.step[axis] -= pieces.step[axis] % PIECE_ALIGNMENT;
        sweep->pieces = grid_walk_over(&pieces, &pieces.whole);
    }
    return true;
}

static void clear_flight(struct sweep *sweep, struct flight *flight)
{
    leases_end(&sweep->executor->memory, &flight->leases);
    free(flight->tasks.items);
    free(flight->inputs.views.items);
    *flight = (struct flight){0};
}

/* The rest of the memory is for the next task, the exchange, and the blocks that are on their way in or out. */
static bool has_room_for_task(const struct sweep *sweep, const struct flight *flight)
{
    if (flight->leases.streamed_bytes >= 2 * (int64_t)sweep->executor->device->batch_bytes)
        return false;
    return (flight->tasks.count == 0 && sweep->submitted == sweep->landed) ||
           memory_within(&sweep->executor->memory, 0.5, 2 * (int64_t)BLOCK_BYTES);
}

/* The next piece is taken to be as large as the last. */
static bool has_time_for_task(const struct sweep *sweep, const struct flight *flight)
{
    return flight->tasks.count == 0 || flight->cells + region_cells(&sweep->pieces.part) <= sweep->most_cells;
}

/* Submits a batch, if there is room for one and work to put in it. */
static struct status launch(struct sweep *sweep, bool *launched)
{
    const struct sweep_order *order = sweep->order;
    struct device *device = sweep->executor->device;
    struct flight *flight = &sweep->flights[sweep->submitted % FLIGHTS];
    struct status status = status_ok();
    if (sweep->submitted - sweep->landed == FLIGHTS)
        return status;
    int64_t cell_size = max64(dtype_size(order->pass->source.dtype), dtype_size(order->results->dtype));
    if (order->pass->source.bins.active)
        cell_size = pass_widest_cell(order->pass);
    /* The device is idle while the first batch is put together. */
    bool short_batch = order->import || order->export || sweep->submitted == 0;
    int64_t wanted = (int64_t)device->batch_bytes * (short_batch ? 1 : RESIDENT_BATCH_FACTOR);
    /* Cells then stay in cache from the decoder to the encoder. */
    if (sweep->route.cache && device->memory_kind == MEMORY_HOST)
        wanted /= CHUNKED_BATCH_DIVISOR;
    while (!failed(status) && flight->cells * cell_size < wanted && has_time_for_task(sweep, flight) &&
           has_room_for_task(sweep, flight) && next_piece(sweep))
        status = add_task(sweep, flight);
    if (!failed(status) && flight->tasks.count > 0) {
        size_t first_input = 0;
        for (struct task *task = flight->tasks.items; task < flight->tasks.items + flight->tasks.count; task++) {
            task->inputs = task->input_count ? flight->inputs.views.items + first_input : NULL;
            first_input += task->input_count;
            for (struct view_set *operand = task->operands; operand < task->operands + sweep->operand_count;
                 operand++) {
                operand->views = flight->inputs.views.items + first_input;
                first_input += operand->count;
            }
        }
        flight->batch = (struct batch){.pass = order->pass,
                                       .program = order->program,
                                       .tasks = flight->tasks.items,
                                       .task_count = flight->tasks.count,
                                       .fetches = flight->leases.fetches.items};
        status = device->ops->submit(device, &flight->batch);
        *launched = !failed(status);
    }
    if (*launched)
        sweep->submitted++;
    else
        clear_flight(sweep, flight);
    return status;
}

/* Takes the oldest batch back from the device, if it has finished. */
static struct status land(struct sweep *sweep, bool keep_results, bool *landed)
{
    const struct sweep_order *order = sweep->order;
    struct device *device = sweep->executor->device;
    struct flight *flight = &sweep->flights[sweep->landed % FLIGHTS];
    struct status status = status_ok();
    if (sweep->landed == sweep->submitted || !device->ops->finished(device, &flight->batch, &status))
        return status_ok();
    for (size_t i = 0; keep_results && order->export && i < flight->tasks.count && !failed(status); i++)
        status = export_cells(sweep, &flight->tasks.items[i].output);
    summary_merge(&sweep->reply->summary, &flight->batch.summary);
    if (!failed(status) && flight->batch.summary.unmarked > 0)
        status = status_error(STATUS_FAILED_PRECONDITION,
                              "the result has missing cells, and its integer type has no nodata value to mark them "
                              "with; use a float dtype, and then cast with a nodata");
    sweep->cells_done += flight->cells;
    clear_flight(sweep, flight);
    sweep->landed++;
    *landed = true;
    return status;
}

/* Every worker fetches the operands first and in order, so their messages stay in step. */
static struct status progress_exchanges(struct sweep *sweep)
{
    for (struct exchange *operand = sweep->operand_exchanges; operand < sweep->operand_exchanges + sweep->operand_count;
         operand++) {
        struct status status = exchange_done(operand) ? status_ok() : exchange_progress(sweep->executor, operand);
        if (failed(status) || !exchange_done(operand))
            return status;
    }
    return exchange_progress(sweep->executor, &sweep->exchange);
}

bool sweep_should_pause(const struct sweep *sweep)
{
    struct exchange_round next = {.time = sweep->order->time + 1, .exchange = 1};
    for (int i = sweep->operand_count; i >= 0; i--) {
        const struct exchange *exchange = i == sweep->operand_count ? &sweep->exchange : &sweep->operand_exchanges[i];
        if (exchange->in_flight)
            return false;
        if (!exchange_done(exchange))
            next = exchange_next_round(exchange);
    }
    return pause_comes_before(&sweep->executor->pause, next);
}

double sweep_progress(const struct sweep *sweep)
{
    double share = (double)sweep->cells_done / (double)max64(sweep->cells, 1);
    return ((double)sweep->order->time + share) / (double)sweep->order->times;
}

static struct status drive(struct sweep *sweep, bool *paused)
{
    struct executor *executor = sweep->executor;
    for (;;) {
        bool launched = false, landed = false;
        struct status status = executor_check_abort(executor);
        if (!failed(status))
            status = progress_exchanges(sweep);
        if (!failed(status))
            status = launch(sweep, &launched);
        if (!failed(status))
            status = land(sweep, true, &landed);
        if (failed(status) ||
            (sweep->cells_done == sweep->cells && exchange_done(&sweep->exchange) && has_operands_in(sweep)))
            return status;
        if (landed)
            executor->progress = sweep_progress(sweep);
        if ((*paused = sweep_should_pause(sweep)))
            return status;
        if (launched || landed) {
            executor->stalled_since = 0;
            continue;
        }
        double started = clock_seconds();
        if (sweep->landed == sweep->submitted && executor->stalled_since == 0)
            executor->stalled_since = started;
        executor_wait(executor);
        if (sweep->landed == sweep->submitted)
            sweep->reply->metrics.halo_seconds += clock_seconds() - started;
    }
}

/* The device must be done with a batch before its memory is given back. */
static void recall_batches(struct sweep *sweep)
{
    struct device *device = sweep->executor->device;
    if (sweep->landed < sweep->submitted)
        device->ops->abandon(device, sweep->order->pass);
    while (sweep->landed < sweep->submitted) {
        bool landed = false, ignored;
        land(sweep, false, &landed);
        executor_progress(sweep->executor, &ignored);
        if (!landed)
            executor_wait(sweep->executor);
    }
}

/* A slice of an array that is not in a range is no reason to bring all of it there. */
static bool is_worth_holding(const struct sweep *sweep, const struct shard *shard)
{
    struct memory *memory = &sweep->executor->memory;
    return slab_wants_range(memory, &shard->home) &&
           (2 * shape_cells(pass_input_shape(sweep->order->pass)) >= shape_cells(&shard->layout.shape) ||
            slab_is_in_range(memory, &shard->home));
}

static struct status hold_slabs(struct sweep *sweep)
{
    const struct sweep_order *order = sweep->order;
    struct shard *shards[MOST_HELD_SLABS] = {order->input, [MOST_HELD_SLABS - 1] = order->output};
    for (int i = 1; i <= sweep->operand_count; i++) {
        shards[i] = order->operands[i - 1];
        for (int earlier = 0; earlier < i; earlier++)
            shards[i] = shards[i] == shards[earlier] ? NULL : shards[i];
    }
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(shards); i++)
        if (shards[i] && is_worth_holding(sweep, shards[i]))
            sweep->held[count++] = &shards[i]->home;
    bool held;
    struct status status = slabs_hold(&sweep->executor->memory, sweep->held, count, spare_share, &held);
    sweep->held_count = held ? count : 0;
    sweep->by_blocks = sweep->executor->device->memory_kind == MEMORY_HOST || order->import || order->export;
    for (size_t i = 0; i < COUNT_OF(shards); i++)
        sweep->by_blocks |= shards[i] && shards[i]->home.count > 1 && !held_cells(sweep, shards[i]);
    return status;
}

static void point_at_slabs(struct sweep *sweep)
{
    for (int i = 0; i < sweep->operand_count; i++)
        sweep->operand_exchanges[i].whole = held_cells(sweep, sweep->order->operands[i]);
    sweep->exchange.whole = held_cells(sweep, sweep->order->input);
}

static void let_go_of_slabs(struct sweep *sweep)
{
    while (sweep->held_count > 0)
        slab_let_go(&sweep->executor->memory, sweep->held[--sweep->held_count]);
}

/* Blocks that spilled during a pause count as saved, and writes through the range would not change that. */
static struct status hold_slabs_again(struct sweep *sweep)
{
    struct memory *memory = &sweep->executor->memory;
    struct shard *output = sweep->order->output;
    struct status status = hold_slabs(sweep);
    point_at_slabs(sweep);
    sweep->unpinned = false;
    for (int64_t i = 0; held_cells(sweep, output) && output->home.listed && i < output->home.count && !failed(status);
         i++)
        if (!failed(status = block_pin(memory, &output->blocks[i], true)))
            block_unpin(memory, &output->blocks[i]);
    return status;
}

/* Pieces of a whole slab may be too large after a pause, or may have to follow the blocks now. */
static struct status cut_anew(struct sweep *sweep)
{
    if (sweep->pieces.ended)
        return status_ok();
    FOR_EACH_AXIS (axis) {
        struct region rest = grid_walk_rest(&sweep->pieces, axis);
        if (!region_empty(&rest) && !LIST_APPEND(sweep->leftovers, rest))
            return status_no_memory();
    }
    sweep->pieces.ended = true;
    return status_ok();
}

/* False if they stay as they are. */
static bool shorten_batches(struct sweep *sweep)
{
    if (sweep->has_short_batches || sweep->executor->device->ops->prefer)
        return false;
    sweep->has_short_batches = true;
    sweep->most_cells = max64(sweep->most_cells / SHARED_BATCH_DIVISOR, 1);
    return true;
}

struct status sweep_begin(struct executor *executor, const struct sweep_order *order, struct reply *reply,
                          struct sweep **out)
{
    struct sweep *sweep = *out = malloc(sizeof *sweep);
    if (!sweep)
        return status_no_memory();
    *sweep = (struct sweep){.executor = executor, .order = order, .reply = reply};
    sweep->operand_count = pass_operand_count(order->pass, order->pass->stage_count);
    struct region slab = layout_slab(order->results, executor->rank), interior = slab;
    struct status status = hold_slabs(sweep);
    if (!failed(status) && order->input_layout) {
        interior = plan_interior(order->pass, order->input_layout, order->results, executor->rank);
        status =
            exchange_begin(executor, &sweep->exchange, order->pass, order->input_layout, order->input, order->results);
    }
    for (int i = 0; i < sweep->operand_count && !failed(status); i++) {
        struct pass reading;
        pass_of_operand(order->pass, i, &reading);
        status = exchange_begin(executor, &sweep->operand_exchanges[i], &reading, order->operand_layouts[i],
                                order->operands[i], order->results);
        sweep->operand_exchanges[i].time = order->time;
        sweep->operand_exchanges[i].number = i + 1;
    }
    sweep->exchange.time = order->time;
    sweep->exchange.number = sweep->operand_count + 1;
    point_at_slabs(sweep);
    const struct device *device = executor->device;
    sweep->most_cells = max64(device->batch_work / (device->ops->cost ? device->ops->cost : pass_cost)(order->pass), 1);
    if (clock_seconds() < executor->shared_until)
        shorten_batches(sweep);
    sweep->cells = region_cells(&slab);
    sweep->walk.ended = sweep->pieces.ended = true;
    int axis = order->results->split_axis;
    sweep->parts[0] = interior;
    sweep->parts[1] = region_with(&slab, axis, slab.start[axis], interior.start[axis]);
    sweep->parts[2] = region_with(&slab, axis, interior.stop[axis], slab.stop[axis]);
    begin_part(sweep, 0);
    return status;
}

struct status sweep_continue(struct sweep *sweep, bool *paused)
{
    bool took_whole_slabs = takes_whole_slabs(sweep);
    struct status status = sweep->unpinned ? hold_slabs_again(sweep) : status_ok();
    if (!failed(status) && took_whole_slabs && !takes_whole_slabs(sweep))
        status = cut_anew(sweep);
    *paused = false;
    if (!failed(status))
        status = drive(sweep, paused);
    return *paused && shorten_batches(sweep) && takes_whole_slabs(sweep) ? cut_anew(sweep) : status;
}

bool sweep_pins_blocks(const struct sweep *sweep)
{
    for (int64_t i = sweep->landed; i < sweep->submitted; i++)
        if (sweep->flights[i % FLIGHTS].leases.pinned.count > 0)
            return true;
    return false;
}

struct status sweep_unpin(struct sweep *sweep, bool *done)
{
    struct status status = status_ok();
    for (bool landed = true; landed && !failed(status);) {
        landed = false;
        status = land(sweep, true, &landed);
    }
    *done = sweep->landed == sweep->submitted;
    if (*done) {
        let_go_of_slabs(sweep);
        sweep->unpinned = true;
    }
    return status;
}

void sweep_end(struct sweep *sweep)
{
    if (!sweep)
        return;
    recall_batches(sweep);
    for (int i = 0; i < sweep->operand_count; i++) {
        sweep->reply->metrics.halo_bytes += sweep->operand_exchanges[i].bytes_sent;
        exchange_end(sweep->executor, &sweep->operand_exchanges[i]);
    }
    sweep->reply->metrics.halo_bytes += sweep->exchange.bytes_sent;
    exchange_end(sweep->executor, &sweep->exchange);
    let_go_of_slabs(sweep);
    free(sweep->leftovers.items);
    free(sweep);
}
