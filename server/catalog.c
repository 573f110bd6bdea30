/* Format 1 is the schema below; `PRAGMA user_version` holds the format. Times are microseconds since 1970, and a
 * document is the JSON that the API answers with. */
#include "server/catalog.h"

#include <sqlite3.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "core/json_text.h"
#include "os/clock.h"

enum { FORMAT = 1 };

static const int64_t hour = 3600LL * 1000000, retention = hour * 24 * 7;

static const char schema[] =
    "BEGIN;"
    "CREATE TABLE jobs (number INTEGER PRIMARY KEY AUTOINCREMENT, state INTEGER NOT NULL,"
    "  bindings INTEGER NOT NULL, create_time INTEGER NOT NULL, end_time INTEGER,"
    "  forgotten INTEGER NOT NULL DEFAULT 0, document TEXT NOT NULL);"
    /* A job's request has `job`; an upload's has the array's `document`. */
    "CREATE TABLE requests (id TEXT PRIMARY KEY, fingerprint BLOB NOT NULL, create_time INTEGER NOT NULL,"
    "  job INTEGER, document TEXT);"
    "PRAGMA user_version = 1;"
    "COMMIT;";

enum statement {
    BEGIN,
    COMMIT,
    ADD_JOB,
    UPDATE_JOB,
    GET_JOB,
    PREVIOUS_ENDED,
    FORGET_JOB,
    NEXT_UNFINISHED,
    LAST_NUMBER,
    ADD_REQUEST,
    FIND_ANSWER,
    PRUNE_JOBS,
    PRUNE_REQUESTS,
    STATEMENTS,
};

static const char *const statement_texts[STATEMENTS] = {
    [BEGIN] = "BEGIN",
    [COMMIT] = "COMMIT",
    [ADD_JOB] = "INSERT INTO jobs (number, state, bindings, create_time, document) VALUES (?, 0, ?, ?, ?)",
    [UPDATE_JOB] = "UPDATE jobs SET state = ?, end_time = nullif(?, 0), document = ? WHERE number = ?",
    [GET_JOB] = "SELECT document FROM jobs WHERE number = ? AND NOT forgotten",
    [PREVIOUS_ENDED] = ("SELECT document, number FROM jobs WHERE number < ?1 AND end_time NOT NULL AND NOT forgotten"
                        "  AND ?2 IN (state, -1) ORDER BY number DESC LIMIT 1"),
    [FORGET_JOB] = "UPDATE jobs SET forgotten = 1 WHERE number = ?",
    [NEXT_UNFINISHED] = ("SELECT document, number, bindings, create_time FROM jobs"
                         "  WHERE number > ? AND end_time IS NULL ORDER BY number LIMIT 1"),
    [LAST_NUMBER] = "SELECT seq FROM sqlite_sequence WHERE name = 'jobs'",
    [ADD_REQUEST] = "INSERT INTO requests VALUES (?, ?, ?, nullif(?, 0), ?)",
    [FIND_ANSWER] = ("SELECT coalesce(requests.document, jobs.document), fingerprint = ? FROM requests"
                     "  LEFT JOIN jobs ON job = number WHERE id = ?"),
    [PRUNE_JOBS] = "DELETE FROM jobs WHERE end_time < ?",
    [PRUNE_REQUESTS] = "DELETE FROM requests WHERE iif(job, job NOT IN (SELECT number FROM jobs), create_time < ?)",
};

struct catalog {
    sqlite3 *database;
    sqlite3_stmt *statements[STATEMENTS];
    int64_t last_number, pruned_at;
};

/* What a statement gave: a document in column 0, and numbers in the others. */
struct row {
    json_t *document;
    size_t document_size;
    int64_t numbers[4];
};

static struct status check(const struct catalog *catalog, int code)
{
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return status_ok();
    bool full = code == SQLITE_FULL || code == SQLITE_NOMEM;
    return status_error(full ? STATUS_RESOURCE_EXHAUSTED : STATUS_INTERNAL,
                        "the catalog failed: %s; check the disk that holds \"%.250s\"", sqlite3_errstr(code),
                        sqlite3_db_filename(catalog->database, "main"));
}

static int bind_document(sqlite3_stmt *statement, int at, const json_t *document)
{
    char *text = json_text_format(document);
    return text ? sqlite3_bind_text(statement, at, text, -1, free) : SQLITE_NOMEM;
}

static int bind_fingerprint(sqlite3_stmt *statement, int at, const XXH128_hash_t *fingerprint)
{
    XXH128_canonical_t bytes;
    XXH128_canonicalFromHash(&bytes, *fingerprint);
    return sqlite3_bind_blob(statement, at, &bytes, sizeof bytes, SQLITE_TRANSIENT); // NOLINT(*-no-int-to-ptr)
}

static int read_row(sqlite3_stmt *statement, struct row *row)
{
    if (sqlite3_column_type(statement, 0) == SQLITE_TEXT) {
        const char *text = (const char *)sqlite3_column_text(statement, 0);
        row->document_size = (size_t)sqlite3_column_bytes(statement, 0);
        if (!text || !(row->document = json_loadb(text, row->document_size, 0, NULL)))
            return SQLITE_CORRUPT;
    }
    for (int i = 0; i < sqlite3_column_count(statement); i++)
        row->numbers[i] = sqlite3_column_int64(statement, i);
    return SQLITE_OK;
}

/* Runs a statement, and reads its first row if it has one. `types` has a letter for each parameter:
 * n for an int64_t, t for text, d for a document and f for a fingerprint. */
static struct status run(struct catalog *catalog, enum statement which, struct row *row, const char *types, ...)
{
    sqlite3_stmt *statement = catalog->statements[which];
    int code = SQLITE_OK;
    va_list values;
    va_start(values, types);
    for (int i = 0; types[i] && code == SQLITE_OK; i++) {
        if (types[i] == 'n')
            code = sqlite3_bind_int64(statement, i + 1, va_arg(values, int64_t));
        else if (types[i] == 't')
            code = sqlite3_bind_text(statement, i + 1, va_arg(values, const char *), -1, SQLITE_STATIC);
        else if (types[i] == 'd')
            code = bind_document(statement, i + 1, va_arg(values, const json_t *));
        else
            code = bind_fingerprint(statement, i + 1, va_arg(values, const XXH128_hash_t *));
    }
    va_end(values);
    if (code == SQLITE_OK)
        code = sqlite3_step(statement);
    if (code == SQLITE_ROW && row)
        code = read_row(statement, row);
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return check(catalog, code);
}

/* A failure is left for the next hour. */
static void prune_hourly(struct catalog *catalog)
{
    int64_t now = clock_wall_micros();
    if (now - catalog->pruned_at < hour)
        return;
    catalog->pruned_at = now;
    run(catalog, PRUNE_JOBS, NULL, "n", now - retention);
    run(catalog, PRUNE_REQUESTS, NULL, "n", now - retention);
}

static struct status prepare(struct catalog *catalog, const char *path)
{
    sqlite3_stmt *query = NULL;
    int code = sqlite3_prepare_v2(catalog->database, "PRAGMA user_version", -1, &query, NULL);
    if (code == SQLITE_OK)
        code = sqlite3_step(query);
    int format = code == SQLITE_ROW ? sqlite3_column_int(query, 0) : 0;
    sqlite3_finalize(query);
    if (format > FORMAT)
        return status_error(STATUS_FAILED_PRECONDITION,
                            "\"%.250s\" has format %d and this halod reads up to %d; upgrade halod, or use another "
                            "--data-dir",
                            path, format, FORMAT);
    if (code == SQLITE_ROW)
        code =
            sqlite3_exec(catalog->database, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL", NULL, NULL, NULL);
    if (code == SQLITE_OK && format == 0)
        code = sqlite3_exec(catalog->database, schema, NULL, NULL, NULL);
    for (int i = 0; i < STATEMENTS && code == SQLITE_OK; i++)
        code = sqlite3_prepare_v2(catalog->database, statement_texts[i], -1, &catalog->statements[i], NULL);
    return check(catalog, code);
}

struct status catalog_open(const char *path, struct catalog **out)
{
    struct catalog *catalog = calloc(1, sizeof *catalog);
    if (!catalog)
        return status_no_memory();
    struct row last = {0};
    int code = sqlite3_open(path, &catalog->database);
    struct status status =
        code == SQLITE_OK ? prepare(catalog, path)
                          : status_error(STATUS_INTERNAL, "cannot open \"%.300s\": %s", path, sqlite3_errstr(code));
    if (!failed(status))
        status = run(catalog, LAST_NUMBER, &last, "");
    if (failed(status)) {
        catalog_close(catalog);
        return status;
    }
    catalog->last_number = last.numbers[0];
    prune_hourly(catalog);
    *out = catalog;
    return status;
}

void catalog_close(struct catalog *catalog)
{
    for (int i = 0; i < STATEMENTS; i++)
        sqlite3_finalize(catalog->statements[i]);
    sqlite3_close(catalog->database);
    free(catalog);
}

int64_t catalog_next_job_number(const struct catalog *catalog)
{
    return catalog->last_number + 1;
}

struct status catalog_add_job(struct catalog *catalog, int64_t number, int64_t bindings, const json_t *document,
                              const struct receipt *receipt)
{
    prune_hourly(catalog);
    int64_t now = clock_wall_micros();
    struct status status = run(catalog, BEGIN, NULL, "");
    if (!failed(status))
        status = run(catalog, ADD_JOB, NULL, "nnnd", number, bindings, now, document);
    if (!failed(status) && receipt->request_id)
        status = run(catalog, ADD_REQUEST, NULL, "tfnn", receipt->request_id, &receipt->fingerprint, now, number);
    if (!failed(status))
        status = run(catalog, COMMIT, NULL, "");
    if (failed(status))
        sqlite3_exec(catalog->database, "ROLLBACK", NULL, NULL, NULL);
    else
        catalog->last_number = number;
    return status;
}

struct status catalog_update_job(struct catalog *catalog, int64_t number, int state, int64_t end_time,
                                 const json_t *document)
{
    return run(catalog, UPDATE_JOB, NULL, "nndn", (int64_t)state, end_time, document, number);
}

struct status catalog_get_job(struct catalog *catalog, int64_t number, json_t **document)
{
    struct row row = {0};
    struct status status = run(catalog, GET_JOB, &row, "n", number);
    *document = row.document;
    return status;
}

struct status catalog_previous_ended(struct catalog *catalog, int state, int64_t *number, json_t **document,
                                     size_t *size)
{
    struct row row = {0};
    struct status status = run(catalog, PREVIOUS_ENDED, &row, "nn", *number, (int64_t)state);
    *document = row.document;
    *size = row.document_size;
    *number = row.numbers[1];
    return status;
}

struct status catalog_forget_job(struct catalog *catalog, int64_t number)
{
    return run(catalog, FORGET_JOB, NULL, "n", number);
}

struct status catalog_next_unfinished(struct catalog *catalog, struct unfinished_job *job)
{
    struct row row = {0};
    struct status status = run(catalog, NEXT_UNFINISHED, &row, "n", job->number);
    *job = (struct unfinished_job){row.numbers[1], row.numbers[2], row.numbers[3], row.document};
    return status;
}

struct status catalog_find_answer(struct catalog *catalog, const struct receipt *receipt, json_t **document)
{
    *document = NULL;
    if (!receipt->request_id)
        return status_ok();
    struct row row = {0};
    struct status status = run(catalog, FIND_ANSWER, &row, "ft", &receipt->fingerprint, receipt->request_id);
    if (!row.document || row.numbers[1]) {
        *document = row.document;
        return status;
    }
    json_decref(row.document);
    return status_at("request_id", status_error(STATUS_ALREADY_EXISTS,
                                                "request_id \"%.256s\" went with another request; use a new one",
                                                receipt->request_id));
}

struct status catalog_add_upload(struct catalog *catalog, const struct receipt *receipt, const json_t *array)
{
    if (!receipt->request_id)
        return status_ok();
    prune_hourly(catalog);
    return run(catalog, ADD_REQUEST, NULL, "tfnnd", receipt->request_id, &receipt->fingerprint, clock_wall_micros(),
               (int64_t)0, array);
}
