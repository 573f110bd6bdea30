#ifndef HALOD_OS_NET_SOCKET_OWNER_H
#define HALOD_OS_NET_SOCKET_OWNER_H

#include <stdbool.h>
#include <sys/types.h>

/* Asks the kernel whose socket is at the other end of a TCP connection. False if that is on another host, or closed. */
bool socket_peer_owner(int fd, uid_t *uid);

#endif
