/* Device memory that other processes on this host have mapped: an array's slab to read, or a buffer to write. It cannot
 * spill, and counts against the limit until its last borrower lets go. Any thread may call these. */
#ifndef HALOD_WORKER_LENDING_LOANS_H
#define HALOD_WORKER_LENDING_LOANS_H

#include "worker/memory/shard.h"

struct loan {
    uint64_t id; /* The array's key, or the number that a client chose for its buffer. */
    bool is_buffer;
    struct layout layout;
    int64_t rank;
    struct view cells;
    struct shared_pages pages;
    struct shard *shard; /* Whose range the cells lie in; NULL if they have memory of their own. */
    atomic_bool adopted; /* An upload has made an array of this buffer. */
    int borrowers;
};

struct loan_table {
    struct memory *memory;
    pthread_mutex_t mutex;
    LIST(struct loan *) loans;
};

/* Lends the slab where it lies, if that is a range which can be shared. Otherwise its borrowers share one copy. */
struct status loan_of_shard(struct loan_table *table, struct shard *shard, struct loan **out);

/* A buffer for one slab of a layout, with any contents. */
struct status loan_of_new_buffer(struct loan_table *table, uint64_t id, const struct layout *layout, int64_t rank,
                                 struct loan **out);

/* Adds a borrower to a buffer. */
struct status loan_of_buffer(struct loan_table *table, uint64_t id, struct loan **out);

/* Takes NULL too. */
void loan_end(struct loan_table *table, struct loan *loan);

/* Makes a shard of a buffer's cells. A large buffer becomes the shard's memory, and a small one is copied. */
struct status loan_adopt(struct loan_table *table, uint64_t id, const struct shard_ref *ref, int64_t rank,
                         struct shard **out);

#endif
