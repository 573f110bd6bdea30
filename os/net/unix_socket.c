#include "os/net/unix_socket.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/base/text.h"
#include "os/error.h"

struct status unix_socket_listen(const char *name, int *fd)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    text_copy(address.sun_path + 1, sizeof address.sun_path - 1, name);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address.sun_path + 1));
    *fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (*fd >= 0 && bind(*fd, (struct sockaddr *)&address, size) == 0 && listen(*fd, SOMAXCONN) == 0)
        return status_ok();
    struct status status = status_from_errno(errno, "cannot listen on the Unix socket @%s", name);
    if (*fd >= 0)
        close(*fd);
    return status;
}

struct status unix_socket_send(int fd, const void *packet, size_t size, const int *fds, size_t fd_count)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(MOST_FDS_IN_PACKET * sizeof(int))];
    } control = {.bytes = {0}};
    struct iovec bytes = {(void *)packet, size};
    struct msghdr message = {.msg_iov = &bytes, .msg_iovlen = 1};
    if (fd_count > 0) {
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
        control.header.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), fds, fd_count * sizeof(int));
    }
    while (sendmsg(fd, &message, MSG_NOSIGNAL) < 0)
        if (errno != EINTR)
            return status_from_errno(errno, "the connection failed");
    return status_ok();
}

struct status unix_socket_receive(int fd, void *packet, size_t *size)
{
    ssize_t received;
    while ((received = recv(fd, packet, *size, 0)) < 0)
        if (errno != EINTR)
            return status_from_errno(errno, "the connection failed");
    *size = (size_t)received;
    return received > 0 ? status_ok() : status_error(STATUS_UNAVAILABLE, "the connection was closed");
}
