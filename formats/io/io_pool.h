/* A pool of threads that decode or encode one file's chunks. One thread, the owner, submits I/O tasks and awaits
 * them. */
#ifndef HALOD_FORMATS_IO_IO_POOL_H
#define HALOD_FORMATS_IO_IO_POOL_H

#include "formats/io/coder.h"

struct io_task {
    struct status (*run)(struct io_task *io_task, struct coder *coder);
    struct io_task *next;
    bool done;
};

struct io_pool;

/* The number of threads that keeps this process's CPUs busy. Set it before any thread starts; the default is one for
 * each usable CPU. */
void io_pool_set_size(int threads);
int io_pool_size(void);

/* What a pool's I/O tasks mostly wait for. The more they wait, the more threads the pool may have. Threads start as
 * work queues up. */
enum io_pool_kind { IO_COMPUTES, IO_AWAITS_DISK, IO_AWAITS_NETWORK };

struct status io_pool_new(enum io_pool_kind kind, struct io_pool **out);
int io_pool_threads(const struct io_pool *pool);

/* Waits for the I/O tasks that are running, and drops the rest. Accepts NULL. */
void io_pool_free(struct io_pool *pool);

/* I/O tasks start in the order of their submission. Once one has failed, the rest count as done without being run. */
void io_pool_submit(struct io_pool *pool, struct io_task *io_task);

bool io_pool_is_done(struct io_pool *pool, const struct io_task *io_task);

/* Waits until `io_task` is done, and returns the pool's first failure. */
struct status io_pool_await(struct io_pool *pool, const struct io_task *io_task);

typedef struct status io_step(void *context, size_t index, struct coder *coder);

/* Runs `step` for each index below `count`, starting them in order and many at a time. It stops at a failure or a
 * cancel. */
struct status io_pool_for_each(size_t count, io_step *step, void *context);

/* Like io_pool_for_each, which assumes IO_AWAITS_NETWORK, but for steps of any kind. */
struct status io_pool_for_each_as(enum io_pool_kind kind, size_t count, io_step *step, void *context);

#endif
