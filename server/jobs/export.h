/* A job's export, from its draft to its publication. These need the server's mutex, and release it during I/O. */
#ifndef HALOD_SERVER_JOBS_EXPORT_H
#define HALOD_SERVER_JOBS_EXPORT_H

#include "server/jobs/job.h"

struct status job_begin_export(struct server *server, struct job *job);

/* Call it once the result and the output are ready. If it succeeds, the job has a publication. */
struct status job_commit_export(struct server *server, struct job *job);

/* Moves the committed export into place. If the job still has its publication afterwards, this is to be tried again.
 * Otherwise the job can end with the returned status. */
struct status job_publish(struct server *server, struct job *job);

/* At a restart: gives the job its publication if the last server had committed one, and else removes its draft. */
struct status job_recover_export(struct job *job, const json_t *notes);

/* Has the job's draft removed, if it has one, and waits a moment for that. Takes over `staged`, which may be NULL. */
void job_discard_draft(struct server *server, struct job *job, struct publication *staged);

#endif
