/* The server's connections for uploads, downloads and write-back. Each has a thread, so they go on while a job runs. */
#ifndef HALOD_WORKER_DATA_CONNECTIONS_H
#define HALOD_WORKER_DATA_CONNECTIONS_H

#include "worker/state.h"

/* Starts the thread that accepts them. */
struct status data_connections_serve(struct worker *worker, int listener);

#endif
