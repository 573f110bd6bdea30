#include "protocol/links.h"

#include <string.h>

const char *const link_way_names[] = {"ucx", "nccl", "ucx-pinned", NULL};
const char *const link_preference_names[] = {"auto", "ucx", "nccl", NULL};

static struct status check_nccl(const struct link_abilities *workers, int count)
{
    for (int rank = 0; rank < count; rank++) {
        const char *obstacle = workers[rank].nccl_obstacle;
        if (strncmp(workers[rank].device_id, "MIG-", 4) == 0)
            obstacle = "its device is a MIG slice";
        for (int earlier = 0; earlier < rank && !*obstacle; earlier++)
            if (strcmp(workers[earlier].device_id, workers[rank].device_id) == 0 &&
                strcmp(workers[earlier].nccl_host, workers[rank].nccl_host) == 0)
                obstacle = "it shares its device with another worker";
        if (*obstacle)
            return status_error(STATUS_FAILED_PRECONDITION, "NCCL cannot serve worker w%d: %s; use auto or ucx", rank,
                                obstacle);
    }
    return status_ok();
}

struct status link_way_choose(const struct link_abilities *workers, int count, enum link_preference preference,
                              enum link_way *way)
{
    bool direct = true;
    for (int rank = 0; rank < count; rank++)
        direct &= workers[rank].ucx_takes_device_memory;
    struct status nccl = check_nccl(workers, count);
    if (count == 1)
        *way = LINK_UCX;
    else if (preference == PREFER_NCCL || (preference == PREFER_AUTO && !direct && !failed(nccl)))
        *way = LINK_NCCL;
    else
        *way = direct ? LINK_UCX : LINK_UCX_PINNED;
    return *way == LINK_NCCL ? status_at("--transport", nccl) : status_ok();
}
