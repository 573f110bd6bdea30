#ifndef HALOD_WORKER_JOINING_H
#define HALOD_WORKER_JOINING_H

#include "worker/state.h"
#include "worker/worker.h"

/* Connects to the server, makes the executor's memory and links, and introduces the worker. */
struct status executor_join(struct executor *executor, const struct worker_options *options, int *fd);

struct worker_load executor_load(const struct executor *executor);

#endif
