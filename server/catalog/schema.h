/* The catalog's tables, and the migrations from its earlier formats. */
#ifndef HALOD_SERVER_CATALOG_SCHEMA_H
#define HALOD_SERVER_CATALOG_SCHEMA_H

#include <sqlite3.h>

#include "core/base/status.h"

/* Puts the database in WAL mode, and creates its tables or migrates them to the present format. A format that this
 * release cannot read is refused before anything is written. */
struct status schema_upgrade(sqlite3 *database, const char *path);

#endif
