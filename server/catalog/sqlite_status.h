/* Converts SQLite's result codes to statuses. */
#ifndef HALOD_SERVER_CATALOG_SQLITE_STATUS_H
#define HALOD_SERVER_CATALOG_SQLITE_STATUS_H

#include <sqlite3.h>

#include "core/base/status.h"

static inline struct status sqlite_status(sqlite3 *database, int code)
{
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return status_ok();
    bool full = code == SQLITE_FULL || code == SQLITE_NOMEM;
    return status_error(full ? STATUS_RESOURCE_EXHAUSTED : STATUS_INTERNAL,
                        "the catalog failed: %s; check the disk that holds \"%.250s\"", sqlite3_errstr(code),
                        sqlite3_db_filename(database, "main"));
}

#endif
