/* The benchmark's patterns of traffic, from device memory to device memory, by the way that halos take. */
#ifndef HALOD_WORKER_BENCHMARK_COLLECTIVES_H
#define HALOD_WORKER_BENCHMARK_COLLECTIVES_H

#include "worker/links.h"

struct collective {
    struct worker *worker;
    int64_t bytes;
    char *source, *target, *scratch; /* On the device. */
    char *staging;                   /* Pinned; NULL where the links take the device's memory. */
    struct device_message *planned;
    struct link_message *messages;
    int64_t bytes_sent;
    struct pass pass; /* What the device does to a row: a copy, or the sum of two. */
    struct compiled_pass *compiled;
};

/* The bytes in each buffer. */
struct collective_sizes {
    int64_t source, target, scratch, staging;
};

struct collective_sizes collective_sizes(const struct worker *worker, enum benchmark_kind kind, int64_t bytes);

/* Close it whatever this returns. After a failure its buffers stay in quarantine, since a peer may still touch them. */
struct status collective_open(struct worker *worker, enum benchmark_kind kind, int64_t bytes,
                              struct collective *collective);
void collective_close(struct collective *collective, struct status outcome);

/* Each of these fills `target`, and all workers call it together.
 *   copy        with `source`
 *   sendrecv    with the source of the worker before, around a ring
 *   halo        with the first half of that worker's source, and the second half of the next one's
 *   all_reduce  with the sum of all sources, in words of 8 bytes
 *   all_to_all  with this worker's share of each source, at intervals of the longest share */
struct status collective_run(struct collective *collective, enum benchmark_kind kind);

/* Whether all_reduce is the transport's own, which adds up `target` in place, as integers. If not, words are float64.
 */
bool collective_sums_in_place(const struct worker *worker);

/* Returns once every worker has called it. It overwrites `scratch`. */
struct status collective_barrier(struct collective *collective);

/* Where the share of `rank` starts, in `count` things. */
static inline int64_t share_start(int64_t count, int64_t rank, int ranks)
{
    return count / ranks * rank + min64(rank, count % ranks);
}

/* A row of `count` cells. */
struct view view_of_row(void *data, int64_t count, int64_t cell_size);

#endif
