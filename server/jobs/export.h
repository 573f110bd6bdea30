/* A job's import and export, as its thread sees to them. These need the server's mutex, and let go of it meanwhile. */
#ifndef HALOD_SERVER_JOBS_EXPORT_H
#define HALOD_SERVER_JOBS_EXPORT_H

#include "server/jobs/job.h"

struct status job_begin_export(struct server *server, struct job *job);

/* Once the result and the output are ready. If this succeeds, the job has a publication. */
struct status job_commit_export(struct server *server, struct job *job);

/* Takes the publication on. If the job still has it afterwards, it is to be tried again; else the job can end as this
 * says. */
struct status job_publish(struct server *server, struct job *job);

/* Takes over what the last server noted of the job's draft: removes that, or gives the job its publication. */
struct status job_recover_export(struct job *job, const json_t *notes);

/* Has the job's draft removed, if it has one, and waits a moment for that. Takes over `staged`, which may be NULL. */
void job_discard_draft(struct server *server, struct job *job, struct publication *staged);

#endif
