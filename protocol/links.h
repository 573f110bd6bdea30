/* Which way halos travel. Every worker must take the same one, so the server chooses. */
#ifndef HALOD_PROTOCOL_LINKS_H
#define HALOD_PROTOCOL_LINKS_H

#include "core/base/status.h"

enum link_way {
    LINK_UCX,        /* On the device's own memory. */
    LINK_NCCL,       /* Grouped sends and receives. */
    LINK_UCX_PINNED, /* Through pinned host memory, which always works. */
};

enum link_preference { PREFER_AUTO, PREFER_UCX, PREFER_NCCL };

/* Each is ended by NULL. */
extern const char *const link_way_names[], *const link_preference_names[];

struct link_abilities {
    bool ucx_takes_device_memory;
    char nccl_obstacle[200]; /* Empty if there is none. */
    char nccl_host[64];      /* Its NCCL_HOSTID. NCCL takes two workers on one device if these differ. */
    char device_id[64];      /* A GPU's or a MIG slice's UUID. */
};

/* FAILED_PRECONDITION, with the reason, if NCCL is asked for and cannot serve. */
struct status link_way_choose(const struct link_abilities *workers, int count, enum link_preference preference,
                              enum link_way *way);

#endif
