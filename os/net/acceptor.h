/* Gives each connection to a listening socket a thread of its own. */
#ifndef HALOD_OS_NET_ACCEPTOR_H
#define HALOD_OS_NET_ACCEPTOR_H

#include "core/base/status.h"

/* Starts a thread that accepts until the listener is shut down. `serve` runs on a thread called `name`, and the
 * connection is closed when it returns. */
struct status acceptor_start(int listener, const char *name, void (*serve)(void *context, int fd), void *context);

#endif
