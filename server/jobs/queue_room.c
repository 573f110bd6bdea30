#include "server/jobs/queue_room.h"

#include "core/base/json_text.h"
#include "server/state.h"

enum { MOST_QUEUE_BYTES = 1 << 30 };

int64_t queue_weigh(const struct job *job)
{
    int64_t bytes = json_held_bytes(job->request);
    /* The versions of a collection's files take about as much again as its manifest. */
    for (const struct plan *plan = &job->plan; plan; plan = plan->next)
        bytes += (int64_t)(plan->taps.count * sizeof(struct tap) + plan->nodes.capacity * sizeof(struct node) +
                           plan->stages.count * sizeof(struct stage) + 2 * plan->manifest.size);
    return bytes;
}

struct status queue_check_room(const struct server *server, const struct job *job)
{
    int64_t held = 0;
    for (size_t i = 0; i < server->jobs.count; i++)
        held += server->jobs.items[i]->held_bytes;
    if (held == 0 || held + job->held_bytes <= MOST_QUEUE_BYTES)
        return status_ok();
    return status_at("queue", status_error(STATUS_RESOURCE_EXHAUSTED,
                                           "the queue is full: its jobs' windows and weights take %s, and this one's "
                                           "%s; wait for some to end, or cancel some",
                                           format_size(held).text, format_size(job->held_bytes).text));
}
