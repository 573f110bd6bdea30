/* The threads that decode and encode one file's chunks. One thread, the owner, gives them errands and collects them. */
#ifndef HALOD_FORMATS_CREW_H
#define HALOD_FORMATS_CREW_H

#include "formats/coder.h"

struct errand {
    struct status (*run)(struct errand *errand, struct coder *coder);
    struct errand *next;
    bool done;
};

struct crew;

/* The threads that keep this process's CPUs busy: as set before any thread starts, else one for each usable CPU. */
void crew_set_size(int threads);
int crew_size(void);

/* What errands wait for. The more they wait, the more threads there may be; those start as errands queue up. */
enum crew_kind { CREW_COMPUTES, CREW_AWAITS_DISK, CREW_AWAITS_NETWORK };

struct status crew_new(enum crew_kind kind, struct crew **out);
int crew_threads(const struct crew *crew);

/* Waits for the errands that are running, and forgets the rest. Takes NULL too. */
void crew_free(struct crew *crew);

/* Errands start in the order in which they are given. Once one has failed, the rest are done without being run. */
void crew_give(struct crew *crew, struct errand *errand);

bool crew_is_done(struct crew *crew, const struct errand *errand);

/* Waits until `errand` is done, and returns the first failure of any. */
struct status crew_await(struct crew *crew, const struct errand *errand);

typedef struct status crew_chore(void *context, size_t index, struct coder *coder);

/* Starts `chore` for each index below `count`, in order and many at a time, until one fails or there is a halt. */
struct status crew_for_each(size_t count, crew_chore *chore, void *context);

/* The same for chores that wait less than those on a network do. */
struct status crew_for_each_as(enum crew_kind kind, size_t count, crew_chore *chore, void *context);

#endif
