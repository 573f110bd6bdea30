/* Notices when the file that a job imports has changed. These need the server's mutex, and release it during I/O. */
#ifndef HALOD_SERVER_JOBS_IMPORT_H
#define HALOD_SERVER_JOBS_IMPORT_H

#include "server/jobs/job.h"

/* Before the first pass: plans the job again if its file has changed while the job was queued. */
struct status job_refresh_import(struct server *server, struct job *job);

/* After the first pass, whose outcome is `status`: fails if the file changed while it was read. */
struct status job_check_import(struct server *server, struct job *job, struct status status);

#endif
