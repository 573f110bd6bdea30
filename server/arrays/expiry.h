/* Deletes an array once it has lain unused for its ttl. Needs the server's mutex. */
#ifndef HALOD_SERVER_ARRAYS_EXPIRY_H
#define HALOD_SERVER_ARRAYS_EXPIRY_H

#include "server/arrays/arrays.h"

/* Counts its ttl from now, if it has one. */
void array_renew(struct array *array);

void arrays_expire(struct array_table *table);

#endif
