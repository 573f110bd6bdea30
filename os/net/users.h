/* Which users of this host may connect to a server that has no token. */
#ifndef HALOD_OS_NET_USERS_H
#define HALOD_OS_NET_USERS_H

#include "core/base/status.h"

/* `allowed` lists users by name or number, and groups as @NAME, separated by commas. This refuses a name that does not
 * exist. */
struct status users_check_list(const char *allowed);

/* PERMISSION_DENIED unless the other end of this loopback connection belongs to this process's user, to root, or to one
 * of the `allowed`, which may be NULL. */
struct status users_admit(int fd, const char *allowed);

#endif
