/* What a server does with the arrays, jobs and files of the one before it. */
#ifndef HALOD_SERVER_RECOVERY_H
#define HALOD_SERVER_RECOVERY_H

#include "server/state.h"

/* Brings back the arrays and the unfinished jobs of the last server, and removes the files that it left half made. */
struct status server_recover(struct server *server);

#endif
