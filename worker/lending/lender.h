/* The worker's Unix socket for borrowers. docs/lending.md has its requests. Each connection has a thread and at most
 * one loan, which ends when the connection does. */
#ifndef HALOD_WORKER_LENDING_LENDER_H
#define HALOD_WORKER_LENDING_LENDER_H

#include "worker/lending/loans.h"

struct lender {
    struct lender_address address;
    struct shard_table *shards;
    struct loan_table loans;
    int listener;
};

/* Chooses an address, and serves it for as long as the process lasts. */
struct status lender_start(struct lender *lender, struct memory *memory, struct shard_table *shards);

#endif
