/* Removes the drafts of failed or cancelled exports, each on a thread, since a draft may have thousands of files. The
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

/* Waits a moment for the removal, with the mutex released. That is enough for most drafts. */
void draft_removal_await(struct server *server, int64_t number);

/* Removes the drafts that the catalog still lists from the last server. */
struct status draft_removals_recover(struct server *server);

#endif
