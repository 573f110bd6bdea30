/* Limits the memory and the connections that all clients together may hold in this process. */
#ifndef HALOD_API_BUDGET_H
#define HALOD_API_BUDGET_H

#include <stddef.h>
#include <stdint.h>

#include "core/base/status.h"

/* Work that takes at most this much memory may skip heavy_work_begin. */
enum { LIGHT_WORK_BYTES = 32 << 20 };

/* The most memory that a byte of JSON takes once it is parsed and copied. Weights with five axes are the worst case. */
enum { JSON_EXPANSION = 176 };

/* The most connections, which leaves descriptors over for the catalog and the workers. */
unsigned budget_connections(void);

/* Counts a body that grows from `held` bytes to `wanted`, or shrinks. UNAVAILABLE if bodies hold too much already. */
struct status budget_resize_body(size_t held, size_t wanted);

/* Counts an answer that stays in memory until its client has read it. UNAVAILABLE if answers hold too much already. */
struct status budget_begin_answer(size_t size, bool may_refuse);
void budget_end_answer(size_t size);

/* Counts a request that waits on a job. UNAVAILABLE if it would take one of the last connections, which are kept for
 * probes and cancels. */
struct status budget_begin_wait(void);
void budget_end_wait(void);
int64_t budget_waiting(void);

/* Call it before any thread serves a request. */
void heavy_work_prepare(void);

/* Call these around work that briefly takes up to `bytes`. The first waits until other such work leaves room, or has
 * all ended. */
void heavy_work_begin(int64_t bytes);
void heavy_work_end(int64_t bytes);

#endif
