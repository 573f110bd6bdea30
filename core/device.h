/* The interface of a back end. A device holds cells in its own memory, and runs passes over them. */
#ifndef HALOD_CORE_DEVICE_H
#define HALOD_CORE_DEVICE_H

#include <stdatomic.h>
#include <stddef.h>

#include "core/array/view.h"
#include "core/base/status.h"
#include "core/numerics/summary.h"
#include "core/plan/pass.h"

/* Views that do not overlap. */
struct view_set {
    const struct view *views;
    size_t count;
};

/* Copies `to.region` of `from`. */
struct copy {
    struct view to, from;
};

/* One region of a pass's results: about the size of a block, or much more if its arrays are each in one range. Its
 * views are of device memory, in C order, with adjacent cells along the last axis. */
struct task {
    struct region region; /* Not empty. */
    struct view output;   /* Contains `region`; `data` is NULL where the results are only reduced. */
    /* For SOURCE_CELLS: views that do not overlap and together hold pass_inputs of `region`. */
    const struct view *inputs;
    size_t input_count;
    /* The same for each of the pass's operands. Their strides are 0 where they broadcast. */
    struct view_set operands[MOST_OPERANDS];
    /* Only where the device `can_pin`. These copies overlap other tasks' work. */
    size_t fetch_count;      /* The next of the batch's `fetches`, which bring its inputs from pinned memory. */
    struct view destination; /* Pinned memory that `output` is then copied to; `data` is NULL for none. */
};

/* A pass's kernels on a GPU. */
struct compiled_pass;

/* Tasks that may run in any order. The caller keeps all that it points to unchanged until it has finished. */
struct batch {
    const struct pass *pass;
    struct compiled_pass *compiled; /* NULL unless the device has `prepare`. */
    const struct task *tasks;
    size_t task_count;
    const struct copy *fetches;
    struct summary summary; /* Zero at first; the reduction of the batch's results once it has finished. */
    void *device_state;
};

/* Pinned memory counts as within the device. */
enum copy_direction { COPY_TO_DEVICE, COPY_TO_HOST, COPY_WITHIN_DEVICE };

/* Pinned memory is the host's, and the device can reach it too. A range is device memory for a whole slab, which no
 * link to another worker will touch, and which may be vacated in parts. Shared memory is whole pages of the device's,
 * which other processes can map. */
enum memory_place { IN_DEVICE, IN_PINNED, IN_RANGE, IN_SHARED };

struct shared_pages {
    char *start;
    int64_t page_bytes, count;
    int64_t version; /* While it stays the same, so does the memory behind these addresses. */
};

enum memory_kind { MEMORY_HOST, MEMORY_CUDA, MEMORY_CUDA_MANAGED };

struct device;

struct device_ops {
    /* These five may be called from any thread, also while batches run. */

    /* Memory aligned to 256 bytes, with any contents. RESOURCE_EXHAUSTED past the device's limit. */
    struct status (*allocate)(struct device *device, enum memory_place place, size_t size, void **memory);
    void (*release)(struct device *device, enum memory_place place, void *memory, size_t size);
    /* Returns once the copies are done, without waiting for batches. A source's strides may be anything. */
    struct status (*copy)(struct device *device, enum copy_direction direction, const struct copy *copies,
                          size_t count);
    /* False unless other processes can map this allocation. */
    bool (*find_pages)(struct device *device, enum memory_place place, void *memory, size_t size,
                       struct shared_pages *pages);
    /* A new file descriptor for one of those pages. */
    struct status (*export_page)(struct device *device, const char *page, bool writable, int *fd);

    /* The rest are for one thread. The batches of a pass are polled in the order of their submission. */

    /* Starts a batch. After an error the device does not know the batch. */
    struct status (*submit)(struct device *device, struct batch *batch);
    /* Whether the device is done with the batch; if so, `outcome` says how it went. */
    bool (*finished)(struct device *device, struct batch *batch, struct status *outcome);
    /* Skips what it can of the pass's batches. They still have to be polled until they finish. */
    void (*abandon)(struct device *device, const struct pass *pass);
    void (*close)(struct device *device);
    /* Has the pass's batches overtake those of other passes, as a new batch does. NULL if batches run in order. */
    void (*prefer)(struct device *device, const struct pass *pass);

    /* NULL unless the device is a GPU. */

    /* Lets other libraries reach the device from the calling thread. */
    struct status (*attach)(struct device *device);
    /* Marks the work that is in `halo_stream` now, and has `wake_fd` signalled when it is done. */
    struct status (*mark_halos)(struct device *device);
    struct status (*halos_done)(struct device *device, bool *done);

    /* Starts to compile a pass, whose tasks all have an output if it `stores`. The pass must outlive the result. Even
     * after an error, `compiled` has to be forgotten unless it is NULL. */
    struct status (*prepare)(struct device *device, const struct pass *pass, bool stores,
                             struct compiled_pass **compiled);
    /* Whether the compile has ended, which also signals `wake_fd`; if so, `outcome` says how it went. */
    bool (*prepared)(struct device *device, struct compiled_pass *compiled, struct status *outcome);
    void (*forget)(struct device *device, struct compiled_pass *compiled);

    /* These four may be called from any thread. */

    /* Part of a range is no longer needed, and its memory may serve others before the range is released. */
    void (*vacate)(struct device *device, const struct view *part);
    /* Whether other programs leave the device that much memory for cells, counting what this one has. */
    bool (*could_hold)(struct device *device, int64_t bytes);
    /* Makes host memory pinned memory, if the device `can_pin`. */
    struct status (*pin)(struct device *device, void *memory, size_t size);
    void (*unpin)(struct device *device, void *memory);

    /* Roughly, the operations for each result of a pass. NULL if that is pass_cost. */
    int64_t (*cost)(const struct pass *pass);
};

struct device {
    const struct device_ops *ops;
    int wake_fd; /* An eventfd that the device signals when a batch finishes. The caller clears it. */
    enum memory_kind memory_kind;
    size_t batch_bytes; /* The results in one batch that keep the device busy. */
    int64_t batch_work; /* The operations that it does in a small part of a second. */
    int64_t memory_limit;
    int64_t page_bytes; /* IN_SHARED takes a multiple of it; 0 if the device cannot share. */
    bool can_pin;
    void *halo_stream;
    atomic_bool broken; /* Nothing will work again in this process. */
    char backend[8], name[128];
};

#endif
