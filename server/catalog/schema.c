/* catalog.db, in the data directory, is SQLite in WAL mode. `PRAGMA user_version` holds the format. An earlier format
 * is migrated as it is opened, and a later one is refused untouched. Times are microseconds since 1970, and a document
 * is the JSON that the API answers with.
 *
 *   cluster   The catalog's random `id`, and the epoch of its membership.
 *   jobs      Each job's `document`. `notes` has the etags that an unfinished job is bound to, its export's `draft`,
 *             its `result` once that is about to be committed, and whether it is `published`.
 *   requests  Request ids, with a fingerprint of the request, for at least 24 hours.
 *   arrays    Durable arrays by `etag`, each with a `record` (arrays/record.h). `name` is null for one that only a
 *             recipe or a job still needs.
 *   drafts    The drafts of failed exports that are still being removed.
 *
 * The catalog is synced before a job is answered as succeeded. Jobs share a sync, and one that leaves nothing durable
 * needs none. catalog.db-reserve holds room, so that DELETE still works on a full disk. */
#include "server/catalog/schema.h"

#include <stddef.h>

#include "server/catalog/sqlite_status.h"

enum { OLDEST_FORMAT = 2, FORMAT = 4 };

/* Entry N migrates format N to the next. A new catalog has format 0, and goes straight to OLDEST_FORMAT. */
static const char *const migrations[FORMAT] = {
    [0] =
        ("BEGIN;"
         "CREATE TABLE jobs (number INTEGER PRIMARY KEY AUTOINCREMENT, state INTEGER NOT NULL,"
         "  create_time INTEGER NOT NULL, end_time INTEGER, forgotten INTEGER NOT NULL DEFAULT 0,"
         "  document TEXT NOT NULL, notes TEXT);"
         /* A job's request has `job`; an upload's has the array's `document`. */
         "CREATE TABLE requests (id TEXT PRIMARY KEY, fingerprint BLOB NOT NULL, create_time INTEGER NOT NULL,"
         "  job INTEGER, document TEXT);"
         "CREATE TABLE arrays (position INTEGER PRIMARY KEY AUTOINCREMENT, etag TEXT NOT NULL UNIQUE, name TEXT UNIQUE,"
         "  record TEXT NOT NULL);"
         "CREATE TABLE cluster (id TEXT NOT NULL, epoch INTEGER NOT NULL);"
         "INSERT INTO cluster VALUES (lower(hex(randomblob(8))), 0);"
         "CREATE INDEX jobs_by_end ON jobs (end_time);"
         "CREATE INDEX requests_by_job ON requests (job, create_time);"
         "PRAGMA user_version = 2;"
         "COMMIT;"),

    /* Format 3 changed the arrays' attributes, which are upgraded as they are loaded: see formats/zarr/upgrade.h. */
    [2] = "PRAGMA user_version = 3;",

    [3] = ("BEGIN;"
           "CREATE TABLE drafts (number INTEGER PRIMARY KEY, record TEXT NOT NULL);"
           "PRAGMA user_version = 4;"
           "COMMIT;"),
};

struct status schema_upgrade(sqlite3 *database, const char *path)
{
    sqlite3_stmt *query = NULL;
    int code = sqlite3_prepare_v2(database, "PRAGMA user_version", -1, &query, NULL);
    if (code == SQLITE_OK)
        code = sqlite3_step(query);
    int format = code == SQLITE_ROW ? sqlite3_column_int(query, 0) : 0;
    sqlite3_finalize(query);
    if (format > FORMAT)
        return status_error(STATUS_FAILED_PRECONDITION,
                            "\"%.250s\" has format %d and this halod reads up to %d; upgrade halod, or use another "
                            "--data-dir",
                            path, format, FORMAT);
    if (format != 0 && format < OLDEST_FORMAT)
        return status_error(STATUS_FAILED_PRECONDITION,
                            "\"%.250s\" has format %d, which no release wrote; use another --data-dir", path, format);
    if (code == SQLITE_ROW)
        code = sqlite3_exec(database, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL", NULL, NULL, NULL);
    for (; code == SQLITE_OK && format < FORMAT; format = format ? format + 1 : OLDEST_FORMAT)
        code = sqlite3_exec(database, migrations[format], NULL, NULL, NULL);
    return sqlite_status(database, code);
}
