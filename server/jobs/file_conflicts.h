/* Jobs may overtake each other, unless one writes a file that the other reads or writes. Needs the server's mutex. */
#ifndef HALOD_SERVER_JOBS_FILE_CONFLICTS_H
#define HALOD_SERVER_JOBS_FILE_CONFLICTS_H

#include "server/jobs/job.h"

/* Whether the job must wait for a conflicting one, which has started, or is older and has at least its priority. */
bool job_has_file_conflict(const struct server *server, struct job *job);

#endif
