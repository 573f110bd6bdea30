/* Bounds the memory that unfinished jobs hold in the server. A job of a few kilobytes can plan windows that take
 * hundreds of megabytes, so counting jobs is not enough. */
#ifndef HALOD_SERVER_JOBS_QUEUE_ROOM_H
#define HALOD_SERVER_JOBS_QUEUE_ROOM_H

#include "server/jobs/job.h"

/* The `held_bytes` of a job that has been planned. */
int64_t queue_weigh(const struct job *job);

/* Needs the server's mutex. */
struct status queue_check_room(const struct server *server, const struct job *job);

#endif
