/* The server's account of the workers' memory. */
#include "core/text.h"
#include "protocol/channel.h"
#include "server/cluster.h"

struct status holding_check_room(const struct cluster *cluster, int64_t bytes, bool now)
{
    if (!cluster_reached(cluster, MEMBER_JOINED))
        return status_ok();
    int64_t limit = 0;
    for (int rank = 0; rank < cluster->size; rank++)
        limit += cluster->members[rank].description.memory_limit;
    if (bytes > limit)
        return status_error(STATUS_RESOURCE_EXHAUSTED,
                            "this needs %s of memory and the workers have %s in all; raise their memory limit, or "
                            "stream the cells to stats, checksum or export without an output",
                            format_size(bytes).text, format_size(limit).text);
    if (now && bytes > limit - cluster->bytes_held)
        return status_error(STATUS_RESOURCE_EXHAUSTED,
                            "this needs %s of memory and %s of the workers' %s is free; delete arrays, or raise their "
                            "memory limit",
                            format_size(bytes).text, format_size(max64(limit - cluster->bytes_held, 0)).text,
                            format_size(limit).text);
    return status_ok();
}

struct holding holding_new(struct cluster *cluster, const struct layout *layout)
{
    cluster->bytes_held += layout_bytes(layout);
    return (struct holding){++cluster->last_key, cluster->epoch, *layout};
}

int holding_lost_rank(const struct cluster *cluster, const struct holding *holding)
{
    for (int rank = 0; holding->key && rank < holding->layout.ranks; rank++) {
        const struct member *member = &cluster->members[rank];
        struct region slab = layout_slab(&holding->layout, rank);
        if (!region_empty(&slab) && (member->state < MEMBER_JOINED || member->epoch > holding->epoch))
            return rank;
    }
    return -1;
}

void holding_drop(struct cluster *cluster, struct holding *holding)
{
    if (!holding->key)
        return;
    /* A worker that cannot be told is about to be replaced. */
    for (int rank = 0; rank < cluster->size; rank++)
        if (cluster->members[rank].state >= MEMBER_JOINED)
            channel_send(cluster->members[rank].fd, MESSAGE_DROP, &holding->key, sizeof holding->key, NULL, 0);
    cluster->bytes_held -= layout_bytes(&holding->layout);
    holding->key = 0;
}
