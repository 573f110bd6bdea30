/* Blocking TCP sockets. They are closed on exec and never raise SIGPIPE. */
#ifndef HALOD_OS_NET_SOCKET_H
#define HALOD_OS_NET_SOCKET_H

#include <stddef.h>
#include <stdint.h>

#include "core/base/status.h"

struct endpoint {
    char host[256]; /* A name, or an address without brackets. */
    int32_t port;
};

/* Accepts HOST:PORT, [IPV6]:PORT, or :PORT for every interface. */
bool endpoint_parse(const char *text, struct endpoint *endpoint);

struct endpoint_text {
    char text[272];
};

struct endpoint_text endpoint_format(const struct endpoint *endpoint);

/* Whether `host` is "localhost" or a loopback address. It looks nothing up. */
bool host_is_loopback(const char *host);

/* Gives the name of the interface that has this numeric address, or an empty string. */
void socket_interface_of(const char *address, char *name, size_t size);

/* The host's interfaces that are up and have an address, separated by commas. */
void socket_interfaces(char *names, size_t size);

struct status socket_listen(const struct endpoint *endpoint, int *fd);

/* Waits for a connection. Fails only once the listener has been shut down. */
struct status socket_accept(int listener, int *fd);

struct status socket_connect(const struct endpoint *endpoint, double timeout, int *fd);

/* This end's numeric address. */
struct endpoint socket_endpoint(int fd);

/* The longest that a send or receive waits without progress; 0 for no limit. */
void socket_set_timeout(int fd, double seconds);

/* Turns on TCP keep-alive, which breaks the connection once the other host stops answering. Unless `seconds` is 0, it
 * also breaks once sent data has waited that long to be taken. */
void socket_watch_peer(int fd, int seconds);

/* Sends all of both buffers; the second may be empty. */
struct status socket_send(int fd, const void *first, size_t first_size, const void *second, size_t second_size);

/* Receives exactly `size` bytes. */
struct status socket_receive(int fd, void *buffer, size_t size);

/* Whether the other end has closed the connection. */
bool socket_peer_closed(int fd);

#endif
