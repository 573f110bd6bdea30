/* Counts global traffic as a memory system sees it: in requests, each the accesses that the lanes of one warp make at
 * one instruction. Lanes that ask for the same bytes are served once. A request is coalesced if it touches at most one
 * more 32-byte sector than its bytes would fill. */
#include <stdio.h>
#include <stdlib.h>

#include "core/base/list.h"
#include "gpu/kernels/launch.h"
#include "tests/simulated/simulator.h"

enum { SECTOR = 32, KEY_PARTS = 5 };

/* In the order of their keys: the warp, the span between two of its meetings, the instruction, and then either the
 * lane and the moment, or how often the lane had come to that instruction and the address. */
struct access {
    uint64_t key[KEY_PARTS], address;
    unsigned size;
    enum access_kind kind;
};

bool traffic_wanted;

static LIST(struct access) accesses;
static struct totals {
    long long bytes[2], sectors[2], requests, scattered;
} totals;

void traffic_note(const void *site, const void *address, size_t size, enum access_kind kind)
{
    struct access access = {
        {(uint64_t)running.warp, running.meetings, (uintptr_t)site, (uint64_t)running.lane, accesses.count},
        (uintptr_t)address,
        (unsigned)size,
        kind};
    if (!LIST_APPEND(accesses, access))
        abort();
}

static int compare_keys(const struct access *a, const struct access *b, int parts)
{
    for (int i = 0; i < parts; i++)
        if (a->key[i] != b->key[i])
            return a->key[i] < b->key[i] ? -1 : 1;
    return 0;
}

static int compare_accesses(const void *a, const void *b)
{
    return compare_keys(a, b, KEY_PARTS);
}

static void count_request(const struct access *first, const struct access *end)
{
    long long bytes = 0, sectors = 0;
    for (const struct access *access = first; access < end; access++) {
        bytes += access == first || access->address != access[-1].address ? access->size : 0;
        sectors += access == first || access->address / SECTOR != access[-1].address / SECTOR;
    }
    totals.bytes[first->kind] += bytes;
    totals.sectors[first->kind] += sectors;
    totals.requests++;
    totals.scattered += sectors > ceil_div(bytes, SECTOR) + 1;
}

void traffic_end_block(void)
{
    if (accesses.count == 0)
        return;
    struct access *first = accesses.items, *end = first + accesses.count;
    qsort(first, accesses.count, sizeof *first, compare_accesses);
    for (struct access *access = first; access < end; access++)
        access->key[4] = access > first && compare_keys(access, access - 1, 4) == 0 ? access[-1].key[4] + 1 : 0;
    for (struct access *access = first; access < end; access++) {
        access->key[3] = access->key[4];
        access->key[4] = access->address;
    }
    qsort(first, accesses.count, sizeof *first, compare_accesses);
    for (struct access *access = first + 1; access <= end; access++) {
        if (access == end || compare_keys(access, first, 4) != 0) {
            count_request(first, access);
            first = access;
        }
    }
    accesses.count = 0;
}

void traffic_end_launch(const char *name)
{
    FILE *file = traffic_wanted ? fopen(getenv("HALOD_SIMULATED_TRAFFIC"), "ae") : NULL;
    if (!file)
        return;
    fprintf(
        file,
        "{\"kernel\": \"%s\", \"loaded\": %lld, \"stored\": %lld, \"sectors_loaded\": %lld, \"sectors_stored\": %lld, "
        "\"requests\": %lld, \"scattered\": %lld}\n",
        name, totals.bytes[ACCESS_LOAD], totals.bytes[ACCESS_STORE], totals.sectors[ACCESS_LOAD],
        totals.sectors[ACCESS_STORE], totals.requests, totals.scattered);
    fclose(file);
    totals = (struct totals){0};
}
