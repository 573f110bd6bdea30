/* The kernel lists a closed socket as root's, but with inode 0, so only a socket with an inode counts. */
#include "os/net/socket_owner.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/base/text.h"

union address {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
};

enum finding { FOUND, ABSENT, UNSUPPORTED };

static void take_end(const union address *end, __be16 *port, __be32 words[4])
{
    bool six = end->any.sa_family == AF_INET6;
    *port = six ? end->six.sin6_port : end->four.sin_port;
    memcpy(words, six ? (const void *)&end->six.sin6_addr : &end->four.sin_addr, six ? 16 : 4);
}

static enum finding ask_by_netlink(int family, const struct inet_diag_sockid *id, uid_t *uid)
{
    struct {
        struct nlmsghdr head;
        struct inet_diag_req_v2 body;
    } request = {{.nlmsg_len = sizeof request, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
                 {.sdiag_family = (__u8)family, .sdiag_protocol = IPPROTO_TCP, .idiag_states = ~0U, .id = *id}};
    struct {
        struct nlmsghdr head;
        struct inet_diag_msg body;
    } answer = {0};
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    bool answered = fd >= 0 && send(fd, &request, sizeof request, 0) == sizeof request &&
                    recv(fd, &answer, sizeof answer, MSG_DONTWAIT) == sizeof answer &&
                    answer.head.nlmsg_type == SOCK_DIAG_BY_FAMILY;
    if (fd >= 0)
        close(fd);
    *uid = answer.body.idiag_uid;
    /* If there is no such connection, the kernel may describe a listener on that port instead. */
    return !answered                                                                  ? UNSUPPORTED
           : answer.body.idiag_inode && answer.body.id.idiag_dport == id->idiag_dport ? FOUND
                                                                                      : ABSENT;
}

/* Writes an address and a port as /proc/net/tcp does; or, with `six`, as tcp6 does. */
static void append_end(char *text, size_t size, int family, bool six, const __be32 words[4], __be16 port)
{
    if (family == AF_INET6)
        text_append(text, size, " %08X%08X%08X%08X", words[0], words[1], words[2], words[3]);
    else if (six)
        text_append(text, size, " %016X%08X%08X", 0, htonl(0xffff), words[0]);
    else
        text_append(text, size, " %08X", words[0]);
    text_append(text, size, ":%04X", ntohs(port));
}

static bool look_in_table(int family, bool six, const struct inet_diag_sockid *id, uid_t *uid)
{
    char ends[96] = "", line[256], owner[16], inode[24];
    append_end(ends, sizeof ends, family, six, id->idiag_src, id->idiag_sport);
    append_end(ends, sizeof ends, family, six, id->idiag_dst, id->idiag_dport);
    FILE *table = fopen(six ? "/proc/net/tcp6" : "/proc/net/tcp", "re");
    int64_t number = -1;
    while (table && number < 0 && fgets(line, sizeof line, table)) {
        const char *found = strstr(line, ends);
        if (found && sscanf(found + strlen(ends), "%*s %*s %*s %*s %15s %*s %23s", owner, inode) == 2 &&
            strcmp(inode, "0") != 0)
            parse_integer(owner, &number);
    }
    if (table)
        fclose(table);
    *uid = (uid_t)number;
    return number >= 0;
}

bool socket_peer_owner(int fd, uid_t *uid)
{
    union address own = {0}, peer = {0};
    if (getsockname(fd, &own.any, &(socklen_t){sizeof own}) != 0 ||
        getpeername(fd, &peer.any, &(socklen_t){sizeof peer}) != 0)
        return false;
    struct inet_diag_sockid id = {.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
    take_end(&peer, &id.idiag_sport, id.idiag_src);
    take_end(&own, &id.idiag_dport, id.idiag_dst);
    int family = own.any.sa_family;
    enum finding finding = ask_by_netlink(family, &id, uid);
    /* Sandboxes and small kernels have only the tables, which take milliseconds to read. */
    if (finding == UNSUPPORTED)
        return look_in_table(family, family == AF_INET6, &id, uid) ||
               (family == AF_INET && look_in_table(family, true, &id, uid));
    return finding == FOUND;
}
