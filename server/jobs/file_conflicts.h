/* Jobs overtake each other, but not where one writes a file that another reads or writes. Needs the server's mutex. */
#ifndef HALOD_SERVER_JOBS_FILE_CONFLICTS_H
#define HALOD_SERVER_JOBS_FILE_CONFLICTS_H

#include "server/jobs/job.h"

/* Whether the job may not start yet: such a job has started, or is older and has no lower priority. */
bool job_has_file_conflict(const struct server *server, struct job *job);

#endif
