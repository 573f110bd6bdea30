#ifndef HALOD_WORKER_JOINING_H
#define HALOD_WORKER_JOINING_H

#include "worker/state.h"
#include "worker/worker.h"

/* Connects to the server, sets up the worker's memory and links, and sends JOIN. */
struct status worker_join(struct worker *worker, const struct worker_options *options, int *fd);

#endif
