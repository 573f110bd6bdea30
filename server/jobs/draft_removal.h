/* Removes the drafts of exports that came to nothing, each on a thread, since one may have many thousand files. The
 * catalog lists a draft until it is gone, so its job need not wait. These need the server's mutex. */
#ifndef HALOD_SERVER_JOBS_DRAFT_REMOVAL_H
#define HALOD_SERVER_JOBS_DRAFT_REMOVAL_H

#include "server/jobs/job.h"

struct draft_removal {
    struct server *server;
    int64_t number;
    char *draft;
    int lock;
    struct publication *publication; /* May be NULL. */
    bool recorded;
};

/* Takes over the job's draft, and the publication that was staged from it, if any. Gives the removal's number. */
int64_t draft_removal_start(struct server *server, struct job *job, struct publication *publication);

/* Lets go of the mutex for a moment, in which most drafts go. */
void draft_removal_await(struct server *server, int64_t number);

/* Removes what the last server did not get to. */
struct status draft_removals_recover(struct server *server);

#endif
