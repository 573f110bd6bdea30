#include "server/arrays/placement.h"

#include <stdlib.h>

#include "core/base/text.h"
#include "protocol/channel.h"
#include "store/copy.h"

static bool is_stored(const struct placement *placement)
{
    return placement->copy && placement->copy->stored;
}

static struct placement *make(struct placements *placements, struct layout layout, struct copy_record *copy)
{
    struct placement *placement = malloc(sizeof *placement);
    if (!placement)
        return NULL;
    *placement = (struct placement){
        1, ++placements->last_key, layout, membership_share(placements->cluster->membership), copy, false};
    placement->layout.ranks = placement->membership->size;
    if (copy)
        copy->references++;
    placements->unstored_bytes += is_stored(placement) ? 0 : layout_bytes(&layout);
    return placement;
}

struct placement *placement_new(struct placements *placements, struct layout layout, bool durable)
{
    struct copy_record *copy = durable ? calloc(1, sizeof *copy) : NULL;
    struct placement *placement = copy || !durable ? make(placements, layout, copy) : NULL;
    if (placement && copy)
        copy->files = copy_new(&placement->layout);
    else
        free(copy);
    return placement;
}

struct placement *placement_of_copy(struct placements *placements, struct copy_record *copy)
{
    return make(placements, copy->files.layout, copy);
}

struct placement *placement_share(struct placement *placement)
{
    placement->references++;
    return placement;
}

void copy_release(struct placements *placements, struct copy_record **held)
{
    struct copy_record *copy = *held;
    *held = NULL;
    if (!copy || --copy->references > 0)
        return;
    /* If the append fails, the next start removes the files. */
    if (LIST_APPEND(placements->unwanted, *copy))
        placements->unwanted_bytes += copy_stored_bytes(copy);
    free(copy);
}

void placement_release(struct placements *placements, struct placement **held)
{
    struct placement *placement = *held;
    *held = NULL;
    if (!placement || --placement->references > 0)
        return;
    /* A failed send is ignored, since that worker is about to be replaced. */
    for (int rank = 0; placement->touched && rank < placement->membership->size; rank++)
        if (!placement->membership->members[rank]->lost)
            channel_send(placement->membership->members[rank]->fd, MESSAGE_DROP, &placement->key, sizeof placement->key,
                         NULL, 0);
    placements->unstored_bytes -= is_stored(placement) ? 0 : layout_bytes(&placement->layout);
    membership_release(placement->membership);
    copy_release(placements, &placement->copy);
    free(placement);
}

void placement_mark_stored(struct placements *placements, struct placement *placement)
{
    placements->unstored_bytes -= is_stored(placement) ? 0 : layout_bytes(&placement->layout);
    placement->copy->stored = true;
}

struct shard_ref placement_ref(struct placement *placement)
{
    if (!placement)
        return (struct shard_ref){.key = 0};
    placement->touched = true;
    return (struct shard_ref){placement->key, placement->layout,
                              placement->copy ? placement->copy->files : (struct stored_copy){.name = ""},
                              is_stored(placement)};
}

const struct member *placement_lost_member(const struct placement *placement)
{
    for (int rank = 0; rank < placement->membership->size; rank++) {
        if (!placement->membership->members[rank]->lost)
            continue;
        struct region slab = layout_slab(&placement->layout, rank);
        if (!region_empty(&slab))
            return placement->membership->members[rank];
    }
    return NULL;
}

bool placement_adopt_membership(struct placements *placements, struct placement *placement)
{
    struct membership *old = placement->membership, *present = placements->cluster->membership;
    if (old == present)
        return true;
    if (old->size != present->size || (!is_stored(placement) && placement_lost_member(placement)))
        return false;
    for (int rank = 0; rank < old->size; rank++)
        if (!old->members[rank]->lost && old->members[rank] != present->members[rank])
            return false;
    placement->membership = membership_share(present);
    membership_release(old);
    return true;
}

static int compare_keys(const void *key, const void *residence)
{
    uint64_t a = *(const uint64_t *)key, b = ((const struct residence *)residence)->key;
    return (a > b) - (a < b);
}

const char *placement_residence(const struct placement *placement, int rank)
{
    const struct member *member = placement->membership->members[rank];
    const struct residence *residence = member->residence_count == 0
                                            ? NULL
                                            : bsearch(&placement->key, member->residences, member->residence_count,
                                                      sizeof *member->residences, compare_keys);
    if (member->lost || !placement->touched || (residence && residence->on_disk))
        return member->lost && !is_stored(placement) ? "lost" : "disk";
    return residence || member->description.memory_kind == MEMORY_HOST ? "host" : "device";
}

struct capacity {
    int64_t memory, spill;
};

static struct capacity capacity_of(const struct membership *membership)
{
    struct capacity capacity = {0};
    for (int rank = 0; rank < membership->size; rank++) {
        const struct member *member = membership->members[rank];
        const struct worker_description *about = &member->description;
        /* Workers that share a spill volume have neighbouring ranks, and its free space counts once. */
        const struct worker_description *before = rank ? &membership->members[rank - 1]->description : NULL;
        bool shares_volume =
            before && before->spill_volume == about->spill_volume && strcmp(before->host, about->host) == 0;
        capacity.memory += about->memory_limit + about->host_limit;
        capacity.spill += member->load.spill_used + (shares_volume ? 0 : member->load.spill_free);
    }
    return capacity;
}

struct status placements_check_room(const struct placements *placements, int64_t bytes, bool now)
{
    if (placements->cluster->membership->size == 0)
        return status_ok();
    struct capacity capacity = capacity_of(placements->cluster->membership);
    int64_t held = now ? placements->unstored_bytes : 0;
    if (bytes <= 0 || bytes <= capacity.memory + capacity.spill - held)
        return status_ok();
    return status_error(STATUS_RESOURCE_EXHAUSTED,
                        "this needs %s, and the workers have %s of memory and %s of spill space, of which arrays take "
                        "%s; delete arrays, add workers, choose a larger --spill-dir, or stream the cells to stats, "
                        "checksum or export without an output",
                        format_size(bytes).text, format_size(capacity.memory).text, format_size(capacity.spill).text,
                        format_size(placements->unstored_bytes).text);
}
