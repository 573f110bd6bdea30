/* Unix sockets that keep the bounds of packets and carry file descriptors. Their names are abstract: they leave no
 * file behind, and reach as far as the network namespace. */
#ifndef HALOD_OS_NET_UNIX_SOCKET_H
#define HALOD_OS_NET_UNIX_SOCKET_H

#include <stddef.h>

#include "core/base/status.h"

enum { MOST_FDS_IN_PACKET = 16 };

struct status unix_socket_listen(const char *name, int *fd);

struct status unix_socket_send(int fd, const void *packet, size_t size, const int *fds, size_t fd_count);

/* `size` is the buffer's on the way in, and the packet's on the way out. A longer packet is cut. */
struct status unix_socket_receive(int fd, void *packet, size_t *size);

#endif
