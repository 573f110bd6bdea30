#include "worker/state.h"

#include "os/clock.h"
#include "os/thread.h"
#include "worker/links.h"

void worker_wait(struct worker *worker)
{
    int fds[] = {worker->wake_fd, worker->device->wake_fd};
    worker->transport->ops->wait(worker->transport, fds, 2);
    event_clear(fds[0]);
    event_clear(fds[1]);
}

struct status worker_check_abort(struct worker *worker)
{
    return worker->aborted ? status_error(STATUS_CANCELLED, "the command was aborted") : status_ok();
}

struct status worker_await_event(struct worker *worker)
{
    /* A faster peer may already be sending. A failure of the links is sticky, so the exchange reports it later. */
    links_progress(worker, &(bool){false});
    worker_wait(worker);
    return worker_check_abort(worker);
}

struct worker_load worker_measure_load(const struct worker *worker)
{
    const struct memory *memory = &worker->memory;
    double stalled_since = worker->stalled_since;
    return (struct worker_load){.memory_used = memory->tiers[TIER_DEVICE].used,
                                .host_used = memory->tiers[TIER_HOST].used,
                                .spill_used = memory->scratch_bytes,
                                .spill_free = worker->spill_free,
                                .progress = worker->progress,
                                .stalled_seconds = stalled_since > 0 ? clock_seconds() - stalled_since : 0};
}
