#include "os/net/users.h"

#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/text.h"
#include "os/net/socket_owner.h"

enum { NAME_SIZE = 256, RECORD_BYTES = 64 << 10, MOST_GROUPS = 4096 };

static bool next_name(const char **list, char name[NAME_SIZE])
{
    *list += strspn(*list, ", ");
    size_t length = strcspn(*list, ", ");
    snprintf(name, NAME_SIZE, "%.*s", (int)length, *list);
    *list += length;
    return length > 0;
}

/* The number of a user, or of an @group; -1 if there is none. */
static int64_t number_of(const char *name)
{
    char record[RECORD_BYTES];
    struct passwd user, *found_user = NULL;
    struct group group, *found_group = NULL;
    int64_t number;
    if (parse_integer(name + (*name == '@'), &number))
        return number;
    if (*name == '@')
        getgrnam_r(name + 1, &group, record, sizeof record, &found_group);
    else
        getpwnam_r(name, &user, record, sizeof record, &found_user);
    return found_group ? (int64_t)group.gr_gid : found_user ? (int64_t)user.pw_uid : -1;
}

struct status users_check_list(const char *allowed)
{
    for (char name[NAME_SIZE]; allowed && next_name(&allowed, name);)
        if (number_of(name) < 0)
            return status_error(STATUS_INVALID_ARGUMENT,
                                "this host has no %s \"%.100s\"; list users and @groups, as in ana,@lab",
                                *name == '@' ? "group" : "user", name);
    return status_ok();
}

static bool is_in_group(uid_t uid, int64_t wanted)
{
    char record[RECORD_BYTES];
    struct passwd user, *found = NULL;
    gid_t groups[MOST_GROUPS];
    int count = MOST_GROUPS;
    getpwuid_r(uid, &user, record, sizeof record, &found);
    if (!found || getgrouplist(user.pw_name, user.pw_gid, groups, &count) < 0)
        return false;
    while (count > 0 && groups[count - 1] != wanted)
        count--;
    return count > 0;
}

struct status users_admit(int fd, const char *allowed)
{
    uid_t uid;
    if (!socket_peer_owner(fd, &uid))
        return status_error(STATUS_PERMISSION_DENIED,
                            "this server has no token, and cannot tell which user of its host is calling; keep the "
                            "connection open until it is answered, or start the server with --token-file");
    if (uid == 0 || uid == geteuid())
        return status_ok();
    for (char name[NAME_SIZE]; allowed && next_name(&allowed, name);)
        if (*name == '@' ? is_in_group(uid, number_of(name)) : uid == number_of(name))
            return status_ok();
    return status_error(STATUS_PERMISSION_DENIED,
                        "this server belongs to another user, and is not open to user %u; its owner can start it with "
                        "--allow-users or --token-file",
                        uid);
}
