/* The worker's links to other workers: choosing a transport, connecting, and checking that they work. For the command
 * thread alone. */
#ifndef HALOD_WORKER_LINKS_H
#define HALOD_WORKER_LINKS_H

#include "worker/state.h"

/* Makes the transports, and finds out what they can do. */
struct status links_create(struct worker *worker, const struct transport_options *options,
                           struct link_abilities *abilities);
void links_destroy(struct worker *worker);

/* Drops the present links, and gives the address at which peers can make new ones. */
struct status links_open(struct worker *worker, const struct open_links *command, struct link_address *address);

/* Takes the body of CONNECT_LINKS, and tries the links to both neighbours. */
struct status links_connect(struct worker *worker, const void *body, size_t size, struct reply *reply);

/* The message that sends or receives a dense buffer in `link_place`. */
struct link_message links_message(const struct worker *worker, const struct view *buffer, int peer, bool incoming);

static inline struct status links_progress(struct worker *worker, bool *done)
{
    return worker->transport->ops->progress(worker->transport, done);
}

#endif
