#include "worker/memory/memory.h"

#include <stdlib.h>

#include "os/thread.h"
#include "worker/memory/spill.h"

static struct status obtain_pinned(void *context, size_t size, void **chunk)
{
    struct device *device = context;
    struct status status = host_memory.obtain(NULL, size, chunk);
    if (!failed(status) && failed(status = device->ops->pin(device, *chunk, size)))
        host_memory.give_up(NULL, *chunk, size);
    return status;
}

static void give_up_pinned(void *context, void *chunk, size_t size)
{
    struct device *device = context;
    device->ops->unpin(device, chunk);
    host_memory.give_up(NULL, chunk, size);
}

struct status memory_open(struct memory *memory, struct device *device, int64_t host_limit, const char *spill_dir,
                          const char *block_dir)
{
    *memory = (struct memory){.device = device, .block_dir = block_dir};
    memory->tiers[TIER_DEVICE].limit = device->memory_limit;
    memory->tiers[TIER_HOST].limit = device->memory_kind == MEMORY_HOST ? 0 : host_limit;
    struct memory_source pinned = {obtain_pinned, give_up_pinned, device, host_memory.chunk_bytes,
                                   host_memory.limit_flag};
    memory_pool_init(&memory->host, device->can_pin ? &pinned : &host_memory, host_limit);
    pthread_mutex_init(&memory->mutex, NULL);
    condition_init(&memory->block_settled);
    condition_init(&memory->writer_due);
    struct status status = spill_dir_open(spill_dir, &memory->spill_dir);
    return failed(status) ? status : thread_start(NULL, "spill", spill_write_behind, memory);
}

struct status memory_take(struct memory *memory, enum tier tier, struct view *view)
{
    return spill_allocate(memory, tier, IN_DEVICE, view);
}

struct status memory_take_range(struct memory *memory, struct view *view)
{
    return spill_allocate(memory, TIER_DEVICE, IN_RANGE, view);
}

static struct view whole_pages(const struct memory *memory, const struct view *view)
{
    struct region bytes = {.stop = {1, 1, 1, 1, round_up(view_bytes(view), memory->device->page_bytes)}};
    return view_dense(view->data, &bytes, 1);
}

struct status memory_take_shared(struct memory *memory, struct view *view)
{
    struct view pages = whole_pages(memory, view);
    struct status status = spill_allocate(memory, TIER_DEVICE, IN_SHARED, &pages);
    view->data = pages.data;
    memory->held += failed(status) ? 0 : view_bytes(&pages);
    return status;
}

void memory_give_back_shared(struct memory *memory, const struct view *view)
{
    struct view pages = whole_pages(memory, view);
    memory->device->ops->release(memory->device, IN_SHARED, pages.data, (size_t)view_bytes(&pages));
    memory->held -= view_bytes(&pages);
    memory->tiers[TIER_DEVICE].used -= view_bytes(&pages);
}

struct status memory_take_listed(struct memory *memory, struct view_list *list, struct view *view)
{
    if (!LIST_RESERVE(list->views, 1))
        return status_no_memory();
    void *pinned = NULL;
    struct status status = list->place == IN_DEVICE ? memory_take(memory, TIER_DEVICE, view)
                                                    : memory->device->ops->allocate(memory->device, IN_PINNED,
                                                                                    (size_t)view_bytes(view), &pinned);
    if (list->place == IN_PINNED)
        view->data = failed(status) ? NULL : pinned;
    if (!failed(status))
        list->views.items[list->views.count++] = *view;
    return status;
}

void memory_give_back_list(struct memory *memory, struct view_list *list)
{
    for (size_t i = 0; i < list->views.count; i++) {
        struct view *view = &list->views.items[i];
        if (list->place == IN_DEVICE)
            tier_give_back(memory, TIER_DEVICE, view);
        else
            memory->device->ops->release(memory->device, IN_PINNED, view->data, (size_t)view_bytes(view));
    }
    free(list->views.items);
    *list = (struct view_list){.place = list->place};
}
