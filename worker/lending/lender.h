/* The worker's Unix socket for borrowers. Each connection has a thread and at most one loan, which ends when the
 * connection does.
 *
 * GET /v1/lenders lists every worker by rank. POST /v1/arrays/{id}:lend gives the array, its `handle`, and the worker
 * of each shard. A worker's `socket` is abstract, of type SOCK_SEQPACKET, and each packet is one JSON object. The first
 * has the worker's `key`. Every answer has its `proof`, which the client must check, and a `result` or an `error`.
 * A request's `op` is one of these:
 *
 *   borrow  Starts a loan of this worker's shard of `array`, the handle. After NOT_FOUND, ask :lend again.
 *   create  Starts a loan of a new, writable slab, given `buffer` (a random number), `shape`, `dtype`, `split_axis`,
 *           `rank` and `ranks`. There is no result if the slab is empty.
 *   join    Starts another loan of that `buffer`.
 *   pages   Sends file descriptors for up to 16 of the loan's pages from `first` on, for
 *           cuMemImportFromShareableHandle or mmap.
 *   window  Sends a file descriptor for `bytes` of pinned memory. A GPU's worker has 32 such windows.
 *   write   Copies the region from `start` to `stop`, in C order, from the window to the buffer.
 *   read    Copies that region of the shard of `array` to the window.
 *
 * A loan's result has its region (`start`, `stop`), `strides` in bytes, `pages` and `page_bytes`. The cells start at
 * the first page. Two loans of one worker with the same `memory` have the same pages.
 *
 * PUT /v1/arrays/{id}/data?buffer=N, with only an npy header as its body, makes an array of every worker's buffer N.
 * The buffers must not change afterwards. One that is `in_place` becomes the shard, and the others are copied. */
#ifndef HALOD_WORKER_LENDING_LENDER_H
#define HALOD_WORKER_LENDING_LENDER_H

#include "worker/lending/loans.h"

struct lender {
    struct lender_address address;
    struct shard_table *shards;
    struct loan_table loans;
};

/* Chooses an address, and serves it for as long as the process lasts. */
struct status lender_start(struct lender *lender, struct memory *memory, struct shard_table *shards);

#endif
