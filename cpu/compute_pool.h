/* The compute threads. They take tiles from the first batch in the queue that has any left. */
#ifndef HALOD_CPU_COMPUTE_POOL_H
#define HALOD_CPU_COMPUTE_POOL_H

#include "core/device.h"
#include "cpu/kernels.h"

struct compute_pool;

/* The pool signals `wake_fd` whenever it finishes a batch. */
struct status compute_pool_start(int threads, const struct kernels *kernels, int wake_fd, struct compute_pool **out);
void compute_pool_stop(struct compute_pool *pool);

/* As in struct device_ops. */
struct status compute_pool_submit(struct compute_pool *pool, struct batch *batch);
bool compute_pool_finished(struct compute_pool *pool, struct batch *batch, struct status *outcome);
void compute_pool_abandon(struct compute_pool *pool, const struct pass *pass);
void compute_pool_prefer(struct compute_pool *pool, const struct pass *pass);

#endif
