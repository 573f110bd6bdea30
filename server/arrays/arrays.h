/* Arrays and their names. An array's cells never change. Overwriting moves the name to a new array, and the old one
 * lives until the last job or download that uses it is done. These need the server's mutex. */
#ifndef HALOD_SERVER_ARRAYS_ARRAYS_H
#define HALOD_SERVER_ARRAYS_ARRAYS_H

#include "core/base/list.h"
#include "server/arrays/placement.h"
#include "server/catalog/catalog.h"

enum array_state {
    ARRAY_RESERVED, /* A job or an upload is making it. */
    ARRAY_WHOLE,
    ARRAY_ABANDONED, /* It will never be made. */
};

enum { ETAG_SIZE = 17 };

/* How a computed array can be made again. */
struct recipe {
    json_t *text; /* As the catalog has it; NULL for none. */
    /* A recipe is pinned while the array cannot be had without it. It then keeps its inputs alive, even if they are
     * deleted. */
    bool pinned;
    LIST(struct array *) inputs;
    /* The cost of making the array again, starting from arrays that are stored. */
    int64_t depth, stored_bytes;
    double seconds;
};

struct array {
    char id[ARRAY_ID_SIZE], etag[ETAG_SIZE];
    enum array_state state;
    struct array_info info;
    json_t *attributes; /* NULL for none. The array owns a reference. */
    int split_axis;
    int64_t order;    /* Of two arrays for one name, the one with the higher number wins. */
    int64_t producer; /* The number of the job that makes it; 0 for an upload. */
    int64_t create_time;
    json_t *labels;      /* NULL for none. The array owns a reference. */
    double ttl, expires; /* `ttl` is 0 for none. `expires` is on clock_seconds. */
    int64_t expire_time;
    int references, pinning_references; /* A pinning reference needs the array, but not its placement. */
    bool durable, recorded;

    /* A whole array has at least one of the next three, unless it is lost. */
    struct placement *placement;
    struct copy_record *copy; /* Always fully stored. If there is a placement, this is its copy. */
    struct recipe recipe;
    struct job *replay;
    struct status failure; /* Why there is no placement. DATA_LOSS is final; others last until `retry_after`. */
    double retry_after, store_after;
    struct array *previous, *next;
};

struct unwanted_record {
    char etag[ETAG_SIZE];
};

struct array_table {
    struct placements placements;
    struct catalog *catalog;
    LIST(struct array *) named; /* By id. */
    LIST(struct array *) reserved;
    struct array *oldest, *newest; /* All, with a name or without. */
    int64_t last_order, pinned_recipes;
    /* Work for the write-back thread: records to remove, and whether the catalog needs a sync. */
    LIST(struct unwanted_record) unwanted;
    bool unsynced;
};

/* Adds an array with one reference and nothing else. NULL if out of memory. */
struct array *array_new(struct array_table *table);

struct array *array_share(struct array *array);

/* Takes a reference to the array after `array`, or with NULL to the first, and releases `array`. A walk by these steps
 * may release the mutex in between. */
struct array *array_next_shared(struct array_table *table, struct array *array);

/* Finds unnamed arrays too. NULL if there is none. */
struct array *array_with_etag(const struct array_table *table, const char *etag);

/* The array that has this name now, or NULL. */
struct array *array_named(const struct array_table *table, const char *id);

/* As array_named, with errors for an absent array and for an `if_match` (which may be NULL) that it fails. */
struct status array_find(const struct array_table *table, const char *id, const char *if_match, struct array **array);

/* The array that `id` means to a new job: the latest output that a job has reserved under that name, or else the array
 * that has the name. NULL if there is neither. */
struct array *array_bound_to(const struct array_table *table, const char *id);

struct status array_not_found(const char *id);

/* Gives a new array with one reference. It ends in array_publish or array_abandon. */
struct status array_reserve(struct array_table *table, const char *id, bool overwrite, struct array **array);

/* Whether publishing `array` takes the name from `current`, which may be NULL. */
bool array_supersedes(const struct array *array, const struct array *current);

void array_publish(struct array_table *table, struct array *array);
void array_abandon(struct array_table *table, struct array *array);

/* Releases the array's placement, copy and recipe. */
void array_clear(struct array_table *table, struct array *array);

/* Takes NULL too. */
void array_release(struct array_table *table, struct array *array);

/* Adds the array to `named`, which must have room for it. */
void array_name(struct array_table *table, struct array *array);

struct status array_delete(struct array_table *table, struct array *array);

/* Counts the array's ttl from now, if it has one. */
void array_renew(struct array *array);

/* Deletes the arrays that have lain unused for their ttl. */
void arrays_expire(struct array_table *table);

/* The position in `named` of the first array whose id sorts after `id`. */
size_t array_position_after(const struct array_table *table, const char *id);

static inline int64_t array_bytes(const struct array *array)
{
    return shape_cells(&array->info.shape) * dtype_size(array->info.dtype);
}

/* An object with `shape`, `dtype` and `dims`. */
json_t *array_info_describe(const struct array_info *info);

json_t *array_describe(const struct array_table *table, const struct array *array);

/* Leaves the catalog and the stored copies as they are. */
void array_table_free(struct array_table *table);

#endif
