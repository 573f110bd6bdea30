/* Brings the next tile's cells into cache while kernels work on this one, so that memory and arithmetic overlap.
 * Kernels report their work as they go, and the fetches are spread over as much work as the last tile took. */
#ifndef HALOD_CPU_PREFETCHER_H
#define HALOD_CPU_PREFETCHER_H

#include "core/array/view.h"

enum { CACHE_LINE = 64, PREFETCH_CREDIT = 1 << 16 };

struct prefetch_target {
    const struct view *views;
    size_t count;
    struct region region;
};

/* All zero has nothing to fetch. */
struct prefetcher {
    uintptr_t at, row_end;
    int64_t work, credit, credit_for_work; /* A line costs PREFETCH_CREDIT. */
    struct row_walk walk;
    bool walking;
    struct prefetch_target targets[2]; /* What is left of them. */
};

/* The views must last until it is aimed again. */
void prefetcher_aim(struct prefetcher *prefetcher, struct prefetch_target inputs, struct prefetch_target operands);

void prefetcher_next_row(struct prefetcher *prefetcher);

/* `work` is about the vector operations since the last report. `prefetcher` may be NULL. */
PORTABLE void prefetcher_report(struct prefetcher *prefetcher, int64_t work)
{
    if (!prefetcher)
        return;
    prefetcher->work += work;
    int64_t credit = prefetcher->credit + work * prefetcher->credit_for_work;
    uintptr_t at = prefetcher->at, row_end = prefetcher->row_end;
    for (; credit > 0 && at < row_end; credit -= PREFETCH_CREDIT, at += CACHE_LINE)
        __builtin_prefetch((const void *)at, 0, 2); // NOLINT(performance-no-int-to-ptr): it may lie before its object.
    prefetcher->credit = credit;
    prefetcher->at = at;
    if (at >= row_end && row_end)
        prefetcher_next_row(prefetcher);
}

#endif
