/* The threads that decode and encode one file's chunks. One thread, the owner, gives them tasks and collects them. */
#ifndef HALOD_FORMATS_IO_IO_POOL_H
#define HALOD_FORMATS_IO_IO_POOL_H

#include "formats/io/coder.h"

struct io_task {
    struct status (*run)(struct io_task *io_task, struct coder *coder);
    struct io_task *next;
    bool done;
};

struct io_pool;

/* The threads that keep this process's CPUs busy: as set before any thread starts, else one for each usable CPU. */
void io_pool_set_size(int threads);
int io_pool_size(void);

/* What tasks wait for. The more they wait, the more threads there may be; those start as tasks queue up. */
enum io_pool_kind { IO_COMPUTES, IO_AWAITS_DISK, IO_AWAITS_NETWORK };

struct status io_pool_new(enum io_pool_kind kind, struct io_pool **out);
int io_pool_threads(const struct io_pool *pool);

/* Waits for the tasks that are running, and forgets the rest. Takes NULL too. */
void io_pool_free(struct io_pool *pool);

/* Errands start in the order in which they are given. Once one has failed, the rest are done without being run. */
void io_pool_submit(struct io_pool *pool, struct io_task *io_task);

bool io_pool_is_done(struct io_pool *pool, const struct io_task *io_task);

/* Waits until `io_task` is done, and returns the first failure of any. */
struct status io_pool_await(struct io_pool *pool, const struct io_task *io_task);

typedef struct status io_step(void *context, size_t index, struct coder *coder);

/* Starts `step` for each index below `count`, in order and many at a time, until one fails or there is a cancel. */
struct status io_pool_for_each(size_t count, io_step *step, void *context);

/* The same for chores that wait less than those on a network do. */
struct status io_pool_for_each_as(enum io_pool_kind kind, size_t count, io_step *step, void *context);

#endif
