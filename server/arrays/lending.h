/* Tells a client where to borrow memory. The loans themselves are between it and the workers. */
#ifndef HALOD_SERVER_ARRAYS_LENDING_H
#define HALOD_SERVER_ARRAYS_LENDING_H

#include "server/server.h"

/* The present workers, by rank. */
struct status server_list_lenders(struct server *server, json_t **list);

/* The array, and the workers that hold its shards. `if_match` may be NULL. */
struct status server_lend_array(struct server *server, const char *id, const char *if_match, json_t **answer);

#endif
