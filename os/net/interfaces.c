/* The host's network interfaces. */
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <string.h>

#include "core/base/text.h"
#include "os/net/socket.h"

static bool numeric_address(const struct ifaddrs *entry, char text[NI_MAXHOST])
{
    int family = entry->ifa_addr ? entry->ifa_addr->sa_family : AF_UNSPEC;
    socklen_t size = family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
    return (family == AF_INET || family == AF_INET6) && entry->ifa_flags & IFF_UP &&
           getnameinfo(entry->ifa_addr, size, text, NI_MAXHOST, NULL, 0, NI_NUMERICHOST) == 0;
}

/* Lists the interfaces that have `address`, or all of them if it is NULL. */
static void list_interfaces(const char *address, char *names, size_t size)
{
    struct ifaddrs *all;
    char text[NI_MAXHOST];
    names[0] = '\0';
    if (getifaddrs(&all) != 0)
        return;
    for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next)
        if (numeric_address(entry, text) && (!address || strcmp(text, address) == 0))
            comma_list_add(names, size, entry->ifa_name);
    freeifaddrs(all);
}

void socket_interface_of(const char *address, char *name, size_t size)
{
    if (host_is_loopback(address))
        text_copy(name, size, "lo");
    else
        list_interfaces(address, name, size);
}

void socket_interfaces(char *names, size_t size)
{
    list_interfaces(NULL, names, size);
}
