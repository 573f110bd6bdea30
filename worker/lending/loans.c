#include "worker/lending/loans.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/base/text.h"

static struct loan *join(struct loan_table *table, bool is_buffer, uint64_t id)
{
    struct loan *found = NULL;
    pthread_mutex_lock(&table->mutex);
    for (size_t i = 0; !found && i < table->loans.count; i++)
        if (table->loans.items[i]->id == id && table->loans.items[i]->is_buffer == is_buffer)
            found = table->loans.items[i];
    if (found)
        found->borrowers++;
    pthread_mutex_unlock(&table->mutex);
    return found;
}

void loan_end(struct loan_table *table, struct loan *loan)
{
    if (!loan)
        return;
    pthread_mutex_lock(&table->mutex);
    bool is_last = --loan->borrowers == 0;
    for (size_t i = table->loans.count; is_last && i-- > 0;)
        if (table->loans.items[i] == loan)
            LIST_REMOVE(table->loans, i);
    pthread_mutex_unlock(&table->mutex);
    if (!is_last)
        return;
    if (loan->shard)
        slab_let_go(table->memory, &loan->shard->slab);
    else if (loan->cells.data)
        memory_give_back_shared(table->memory, &loan->cells);
    shard_release(loan->shard);
    free(loan);
}

/* Lists a loan that was made, or ends one that failed. */
static struct status publish(struct loan_table *table, struct loan *loan, struct status status, struct loan **out)
{
    pthread_mutex_lock(&table->mutex);
    if (!failed(status) && !LIST_APPEND(table->loans, loan))
        status = status_no_memory();
    pthread_mutex_unlock(&table->mutex);
    if (failed(status))
        loan_end(table, loan);
    else
        *out = loan;
    return status;
}

/* Takes over the pin on the shard's range, and gives it up if the range cannot be shared. */
static void lend_range(struct memory *memory, struct loan *loan, struct shard *shard)
{
    struct device *device = memory->device;
    const struct view *cells = slab_cells(&shard->slab);
    if (!device->ops->find_pages(device, IN_RANGE, cells->data, (size_t)view_bytes(cells), &loan->pages)) {
        slab_let_go(memory, &shard->slab);
        return;
    }
    shard->references++;
    loan->shard = shard;
    loan->cells = *cells;
}

static struct status take_own_memory(struct memory *memory, struct loan *loan)
{
    struct device *device = memory->device;
    struct region slab = layout_slab(&loan->layout, loan->rank);
    loan->cells = view_dense(NULL, &slab, dtype_size(loan->layout.dtype));
    int64_t bytes = view_bytes(&loan->cells);
    if (!device->page_bytes)
        return status_error(STATUS_FAILED_PRECONDITION,
                            "%s cannot share its memory, as with --managed-memory; download the array", device->name);
    if (!slab_leaves_room_for_jobs(memory, round_up(bytes, device->page_bytes)))
        return status_error(STATUS_RESOURCE_EXHAUSTED,
                            "a loan of %s would leave a worker too little of its %s for jobs; let go of other loans, "
                            "borrow a slice, or raise the memory limit",
                            format_size(bytes).text, format_size(device->memory_limit).text);
    struct status status = memory_take_shared(memory, &loan->cells);
    if (!failed(status))
        device->ops->find_pages(device, IN_SHARED, loan->cells.data, (size_t)bytes, &loan->pages);
    return status;
}

struct status loan_of_shard(struct loan_table *table, struct shard *shard, struct loan **out)
{
    if ((*out = join(table, false, shard->slab.key)))
        return status_ok();
    struct loan *loan = malloc(sizeof *loan);
    if (!loan)
        return status_no_memory();
    *loan = (struct loan){.id = shard->slab.key, .layout = shard->layout, .rank = shard->slab.rank, .borrowers = 1};
    if (slab_hold_in_place(table->memory, &shard->slab))
        lend_range(table->memory, loan, shard);
    struct status status = loan->shard ? status_ok() : take_own_memory(table->memory, loan);
    if (!failed(status) && !loan->shard)
        status = shard_read(shard, &loan->cells);
    return publish(table, loan, status, out);
}

static struct status hold_blank_range(struct shard *shard, bool *held)
{
    const double spare_share = 0.125;
    struct slab *slab = &shard->slab;
    *held = false;
    return slab_wants_range(shard->memory, slab) ? slabs_hold(shard->memory, &slab, 1, spare_share, held) : status_ok();
}

/* A slab that a job would hold in a range gets that range now, so that an upload need not copy it again. */
static struct status lend_blank_range(struct memory *memory, struct loan *loan)
{
    struct shard *shard;
    struct status status = shard_create(memory, &(struct shard_ref){.layout = loan->layout}, loan->rank, &shard);
    if (failed(status))
        return status;
    bool held;
    status = hold_blank_range(shard, &held);
    if (held)
        lend_range(memory, loan, shard);
    shard_release(shard);
    return status;
}

struct status loan_of_new_buffer(struct loan_table *table, uint64_t id, const struct layout *layout, int64_t rank,
                                 struct loan **out)
{
    struct loan *loan = malloc(sizeof *loan);
    if (!loan)
        return status_no_memory();
    *loan = (struct loan){.id = id, .is_buffer = true, .layout = *layout, .rank = rank, .borrowers = 1};
    struct region slab = layout_slab(layout, rank);
    /* A shard has a record for each block, so one that could never fit is not made. */
    bool could_fit = region_cells(&slab) * dtype_size(layout->dtype) <= table->memory->device->memory_limit;
    struct status status = could_fit ? lend_blank_range(table->memory, loan) : status_ok();
    if (!failed(status) && !loan->shard)
        status = take_own_memory(table->memory, loan);
    return publish(table, loan, status, out);
}

struct status loan_of_buffer(struct loan_table *table, uint64_t id, struct loan **out)
{
    return (*out = join(table, true, id))
               ? status_ok()
               : status_at("buffer", status_error(STATUS_FAILED_PRECONDITION,
                                                  "a worker has no buffer %" PRIu64 "; make one on every worker, and "
                                                  "keep its connection open",
                                                  id));
}

static struct status copy_into_blocks(struct shard *shard, const struct view *cells)
{
    struct device *device = shard->memory->device;
    struct status status = status_ok();
    for (struct grid_walk walk = shard_walk(shard, &cells->region); !failed(status) && grid_walk_next(&walk);) {
        struct block *block = shard_block(shard, &walk);
        if (failed(status = block_pin(shard->memory, block, true)))
            break;
        status = device->ops->copy(device, COPY_WITHIN_DEVICE, &(struct copy){block->cells, *cells}, 1);
        block_unpin(shard->memory, block);
    }
    return status;
}

static struct status make_shard(struct memory *memory, const struct loan *loan, const struct shard_ref *ref,
                                struct shard **out)
{
    if (loan->shard) {
        *out = loan->shard;
        (*out)->references++;
        (*out)->slab.key = ref->key;
        (*out)->slab.copy = ref->copy;
        return status_ok();
    }
    struct status status = shard_create(memory, ref, loan->rank, out);
    if (failed(status))
        return status;
    struct slab *slab = &(*out)->slab;
    bool held;
    status = hold_blank_range(*out, &held);
    if (!held)
        return failed(status) ? status : copy_into_blocks(*out, &loan->cells);
    status = memory->device->ops->copy(memory->device, COPY_WITHIN_DEVICE,
                                       &(struct copy){*slab_cells(slab), loan->cells}, 1);
    slab_let_go(memory, slab);
    return status;
}

struct status loan_adopt(struct loan_table *table, uint64_t id, const struct shard_ref *ref, int64_t rank,
                         struct shard **out)
{
    struct loan *loan;
    struct status status = loan_of_buffer(table, id, &loan);
    if (failed(status))
        return status;
    const struct layout *has = &loan->layout, *wants = &ref->layout;
    if (!shape_equal(&has->shape, &wants->shape) || has->dtype != wants->dtype ||
        has->split_axis != wants->split_axis || has->ranks != wants->ranks || loan->rank != rank ||
        atomic_exchange(&loan->adopted, true))
        status = status_at("buffer", status_error(STATUS_FAILED_PRECONDITION,
                                                  "buffer %" PRIu64 " is an array already, or was made for another "
                                                  "shape, type, split axis or set of workers; make a new one",
                                                  id));
    else
        status = make_shard(table->memory, loan, ref, out);
    loan_end(table, loan);
    return status;
}
