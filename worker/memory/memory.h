/* The worker's memory. Everything that it holds is a buffer taken here, and when there is no room for one, the blocks
 * that have lain unused for longest move down a tier: device, host, disk. Any thread may use it. */
#ifndef HALOD_WORKER_MEMORY_MEMORY_H
#define HALOD_WORKER_MEMORY_MEMORY_H

#include "core/base/list.h"
#include "core/device.h"
#include "os/memory_pool.h"
#include "store/spill_dir.h"

/* The CPU's device is the host, so it has nothing in TIER_HOST. */
enum tier { TIER_DEVICE, TIER_HOST, TIER_DISK };

struct block;

struct memory_tier {
    int64_t limit;
    atomic_int_fast64_t used;
    atomic_int_fast64_t idle;      /* The bytes of the blocks that could move down. */
    struct block *oldest, *newest; /* The ends of the list of those blocks. */
    int leaving;                   /* Blocks that are being written or moved down. */
};

struct memory {
    struct device *device;
    const char *block_dir;
    struct spill_dir spill_dir;
    struct memory_pool host;

    pthread_mutex_t mutex; /* For the tiers' lists and every block's state. */
    pthread_cond_t block_settled, writer_due;
    struct memory_tier tiers[TIER_DISK];
    bool under_pressure;      /* Blocks are being evicted, so the spill thread saves the next ones early. */
    atomic_int_fast64_t held; /* The bytes of pinned ranges and of shared memory. */
    atomic_uint_fast64_t last_file;
    atomic_uint_fast64_t moves; /* Rises when a block changes tier, so that the server is told. */
    atomic_int_fast64_t scratch_bytes, spilled_bytes;
};

/* `host_limit` is for a GPU's worker. The memory lasts as long as the process. */
struct status memory_open(struct memory *memory, struct device *device, int64_t host_limit, const char *spill_dir,
                          const char *block_dir);

/* Gives a dense or pitched view its `data`. */
struct status memory_take(struct memory *memory, enum tier tier, struct view *view);

/* The same for a slab's range on the device, which range_free gives back. */
struct status memory_take_range(struct memory *memory, struct view *view);

/* The same for a dense view that other processes are to map. It cannot spill. */
struct status memory_take_shared(struct memory *memory, struct view *view);
void memory_give_back_shared(struct memory *memory, const struct view *view);

/* How to copy between the device and a block in TIER_HOST, which is pinned memory if the device `can_pin`. */
static inline enum copy_direction memory_host_direction(const struct memory *memory, enum copy_direction unpinned)
{
    return memory->device->can_pin ? COPY_WITHIN_DEVICE : unpinned;
}

/* The device's memory for blocks and buffers: its limit, less what is `held`. */
static inline int64_t memory_room(const struct memory *memory)
{
    return memory->tiers[TIER_DEVICE].limit - memory->held;
}

/* Whether the blocks and buffers that cannot leave the device now, and `bytes` more, stay within a share of that. */
static inline bool memory_within(const struct memory *memory, double share, int64_t bytes)
{
    const struct memory_tier *device = &memory->tiers[TIER_DEVICE];
    return (double)(device->used - device->idle - memory->held + bytes) <= share * (double)memory_room(memory);
}

/* Views in one place. All zero is an empty list, in the device. */
struct view_list {
    enum memory_place place;
    LIST(struct view) views;
};

/* As memory_take, and adds the view to a list. */
struct status memory_take_listed(struct memory *memory, struct view_list *list, struct view *view);

/* Gives back every view of the list, and frees the list. */
void memory_give_back_list(struct memory *memory, struct view_list *list);

#endif
