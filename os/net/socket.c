#include "os/net/socket.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/base/text.h"
#include "os/clock.h"
#include "os/error.h"

bool endpoint_parse(const char *text, struct endpoint *endpoint)
{
    const char *colon = strrchr(text, ':');
    int64_t port;
    if (!colon || !parse_integer(colon + 1, &port) || port < 0 || port > UINT16_MAX)
        return false;
    size_t length = (size_t)(colon - text);
    if (length >= 2 && text[0] == '[' && text[length - 1] == ']') {
        text++;
        length -= 2;
    }
    if (length >= sizeof endpoint->host)
        return false;
    *endpoint = (struct endpoint){.host = "0.0.0.0", .port = (int32_t)port};
    if (length)
        text_copy(endpoint->host, length + 1, text);
    return true;
}

struct endpoint_text endpoint_format(const struct endpoint *endpoint)
{
    struct endpoint_text result;
    bool bracketed = strchr(endpoint->host, ':');
    snprintf(result.text, sizeof result.text, "%s%s%s:%d", bracketed ? "[" : "", endpoint->host, bracketed ? "]" : "",
             endpoint->port);
    return result;
}

bool host_is_loopback(const char *host)
{
    struct in_addr four;
    struct in6_addr six;
    if (inet_pton(AF_INET, host, &four) == 1)
        return ntohl(four.s_addr) >> 24 == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, host, &six) == 1)
        return IN6_IS_ADDR_LOOPBACK(&six);
    return strcasecmp(host, "localhost") == 0;
}

static void enable(int fd, int level, int option)
{
    int on = 1;
    setsockopt(fd, level, option, &on, sizeof on);
}

static bool bind_and_listen(int fd, const struct addrinfo *address)
{
    enable(fd, SOL_SOCKET, SO_REUSEADDR);
    return bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0;
}

static struct status open_socket(const struct endpoint *endpoint, bool listening, double timeout, int *fd)
{
    char port[16];
    snprintf(port, sizeof port, "%d", endpoint->port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *addresses;
    int error = getaddrinfo(endpoint->host, port, &hints, &addresses);
    *fd = -1;
    if (error)
        return status_error(STATUS_UNAVAILABLE, "cannot find host \"%s\": %s", endpoint->host, gai_strerror(error));
    for (const struct addrinfo *address = addresses; address && *fd < 0; address = address->ai_next) {
        int tried = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (tried >= 0) {
            enable(tried, IPPROTO_TCP, TCP_NODELAY);
            socket_set_timeout(tried, timeout);
            if (listening ? bind_and_listen(tried, address) : !connect(tried, address->ai_addr, address->ai_addrlen))
                *fd = tried;
        }
        error = errno == EINPROGRESS ? ETIMEDOUT : errno;
        if (tried >= 0 && *fd < 0)
            close(tried);
    }
    freeaddrinfo(addresses);
    if (*fd >= 0)
        return status_ok();
    return status_from_errno(error, "cannot %s %s", listening ? "listen on" : "reach", endpoint_format(endpoint).text);
}

struct status socket_listen(const struct endpoint *endpoint, int *fd)
{
    return open_socket(endpoint, true, 0, fd);
}

struct status socket_connect(const struct endpoint *endpoint, double timeout, int *fd)
{
    return open_socket(endpoint, false, timeout, fd);
}

struct status socket_accept(int listener, int *fd)
{
    while ((*fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) < 0) {
        if (errno == EINVAL || errno == EBADF)
            return status_from_errno(errno, "cannot accept connections");
        /* Out of descriptors, most likely: some will be closed. */
        clock_sleep(0.01);
    }
    return status_ok();
}

struct endpoint socket_endpoint(int fd)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    struct endpoint endpoint = {.host = ""};
    char port[16];
    int64_t number = 0;
    if (getsockname(fd, (struct sockaddr *)&address, &size) == 0 &&
        getnameinfo((struct sockaddr *)&address, size, endpoint.host, sizeof endpoint.host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) == 0)
        parse_integer(port, &number);
    endpoint.port = (int32_t)number;
    return endpoint;
}

void socket_set_timeout(int fd, double seconds)
{
    struct timeval limit = {.tv_sec = (time_t)seconds};
    limit.tv_usec = (suseconds_t)((seconds - (double)limit.tv_sec) * 1e6);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

void socket_watch_peer(int fd, int seconds)
{
    int idle = 10, interval = 2, milliseconds = seconds * 1000;
    enable(fd, SOL_SOCKET, SO_KEEPALIVE);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &idle, sizeof idle);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &interval, sizeof interval);
    setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &milliseconds, sizeof milliseconds);
}

static struct status connection_error(void)
{
    return status_from_errno(errno == EAGAIN ? ETIMEDOUT : errno, "the connection failed");
}

struct status socket_send(int fd, const void *first, size_t first_size, const void *second, size_t second_size)
{
    struct iovec buffers[] = {{(void *)first, first_size}, {(void *)second, second_size}};
    while (buffers[0].iov_len + buffers[1].iov_len > 0) {
        ssize_t sent = sendmsg(fd, &(struct msghdr){.msg_iov = buffers, .msg_iovlen = 2}, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return connection_error();
        for (int i = 0; i < 2 && sent > 0; i++) {
            size_t taken = (size_t)sent < buffers[i].iov_len ? (size_t)sent : buffers[i].iov_len;
            buffers[i] = (struct iovec){(char *)buffers[i].iov_base + taken, buffers[i].iov_len - taken};
            sent -= (ssize_t)taken;
        }
    }
    return status_ok();
}

struct status socket_receive(int fd, void *buffer, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t received = recv(fd, (char *)buffer + done, size - done, 0);
        if (received == 0)
            return status_error(STATUS_UNAVAILABLE, "the connection was closed");
        if (received < 0 && errno != EINTR)
            return connection_error();
        done += received > 0 ? (size_t)received : 0;
    }
    return status_ok();
}

bool socket_peer_closed(int fd)
{
    struct pollfd watched = {.fd = fd, .events = POLLRDHUP};
    return poll(&watched, 1, 0) > 0;
}
