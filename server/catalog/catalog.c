#include "server/catalog/catalog.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/json.h"
#include "core/base/list.h"
#include "core/base/text.h"
#include "core/numerics/portable.h"
#include "os/clock.h"
#include "os/files/directory.h"
#include "os/files/file.h"
#include "server/catalog/schema.h"
#include "server/catalog/sqlite_status.h"

enum { PRUNED_AT_ONCE = 500, SEARCHED_AT_ONCE = 128, RESERVE_BYTES = 4 << 20, RESERVE_STEP_BYTES = 64 << 10 };

static const int64_t day = 24 * 3600LL * 1000000;

enum statement {
    BEGIN,
    COMMIT,
    ROLLBACK,
    ADD_JOB,
    UPDATE_JOB,
    GET_JOB,
    EXTEND_SEARCH,
    PREVIOUS_ENDED,
    FORGET_JOB,
    NEXT_UNFINISHED,
    LAST_NUMBER,
    ADD_REQUEST,
    FIND_ANSWER,
    PRUNE_JOBS,
    PRUNE_REQUESTS,
    PRUNE_UPLOADS,
    GET_NOTES,
    SET_NOTES,
    GET_CLUSTER,
    SET_EPOCH,
    PUT_ARRAY,
    TAKE_NAME,
    GIVE_NAME,
    REMOVE_ARRAY,
    NEXT_ARRAY,
    ADD_DRAFT,
    REMOVE_DRAFT,
    NEXT_DRAFT,
    STATEMENTS,
};

static const char *const statement_texts[STATEMENTS] = {
    [BEGIN] = "BEGIN",
    [COMMIT] = "COMMIT",
    [ROLLBACK] = "ROLLBACK",
    [ADD_JOB] = "INSERT INTO jobs (number, state, notes, create_time, document) VALUES (?, 0, ?, ?, ?)",
    [UPDATE_JOB] = "UPDATE jobs SET state = ?, end_time = nullif(?, 0), document = ? WHERE number = ?",
    [GET_JOB] = "SELECT document FROM jobs WHERE number = ? AND NOT forgotten",
    [EXTEND_SEARCH] = "SELECT number FROM jobs WHERE number < ? ORDER BY number DESC LIMIT 1 OFFSET ?",
    [PREVIOUS_ENDED] = ("SELECT document, number FROM jobs WHERE number >= ?1 AND number < ?2 AND end_time NOT NULL"
                        "  AND NOT forgotten AND ?3 IN (state, -1)"
                        "  AND (?4 = '' OR instr(json_extract(document, '$.request.output'), ?4) = 1)"
                        "  AND NOT EXISTS (SELECT 1 FROM json_each(?5) AS wanted WHERE wanted.value IS NOT"
                        "    json_extract(jobs.document, '$.labels.\"' || wanted.key || '\"'))"
                        "  ORDER BY number DESC LIMIT 1"),
    [FORGET_JOB] = "UPDATE jobs SET forgotten = 1 WHERE number = ?",
    [NEXT_UNFINISHED] = ("SELECT document, number, create_time FROM jobs"
                         "  WHERE number > ? AND end_time IS NULL ORDER BY number LIMIT 1"),
    [LAST_NUMBER] = "SELECT seq FROM sqlite_sequence WHERE name = 'jobs'",
    [ADD_REQUEST] = "INSERT INTO requests VALUES (?, ?, ?, nullif(?, 0), ?)",
    [FIND_ANSWER] = ("SELECT coalesce(requests.document, jobs.document), fingerprint = ? FROM requests"
                     "  LEFT JOIN jobs ON job = number WHERE id = ?"),
    /* A job stays for as long as its request may be repeated. */
    [PRUNE_REQUESTS] = ("DELETE FROM requests WHERE job IN"
                        "  (SELECT number FROM jobs WHERE end_time < ? ORDER BY end_time LIMIT ?)"),
    [PRUNE_JOBS] = ("DELETE FROM jobs WHERE number IN (SELECT number FROM jobs WHERE end_time < ?"
                    "  AND NOT EXISTS (SELECT 1 FROM requests WHERE job = number) ORDER BY end_time LIMIT ?)"),
    [PRUNE_UPLOADS] = "DELETE FROM requests WHERE job IS NULL AND create_time < ?",
    [GET_NOTES] = "SELECT notes FROM jobs WHERE number = ?",
    [SET_NOTES] = "UPDATE jobs SET notes = ? WHERE number = ?",
    [GET_CLUSTER] = "SELECT json_array(id), epoch FROM cluster",
    [SET_EPOCH] = "UPDATE cluster SET epoch = ?",
    [PUT_ARRAY] = "INSERT INTO arrays (etag, record) VALUES (?1, ?2) ON CONFLICT (etag) DO UPDATE SET record = ?2",
    [TAKE_NAME] = "UPDATE arrays SET name = NULL WHERE name = ?",
    [GIVE_NAME] = "UPDATE arrays SET name = ? WHERE etag = ?",
    [REMOVE_ARRAY] = "DELETE FROM arrays WHERE etag = ?",
    [NEXT_ARRAY] = "SELECT record, position, name NOT NULL FROM arrays WHERE position > ? ORDER BY position LIMIT 1",
    [ADD_DRAFT] = "INSERT INTO drafts VALUES (?, ?)",
    [REMOVE_DRAFT] = "DELETE FROM drafts WHERE number = ?",
    [NEXT_DRAFT] = "SELECT record, number FROM drafts WHERE number > ? ORDER BY number LIMIT 1",
};

struct unwritten_job {
    int64_t number, state, end_time;
    json_t *document;
};

struct catalog {
    sqlite3 *database;
    sqlite3_stmt *statements[STATEMENTS];
    char id[17], log_path[PATH_MAX], folder[PATH_MAX];
    bool temporary;
    struct file reserve; /* A file that only holds disk space, for catalog_spend_reserve. */
    pthread_mutex_t sync_mutex;
    atomic_uint_fast64_t syncs_wanted, syncs_done;
    int64_t last_number, epoch, retention;
    LIST(struct unwritten_job) unwritten;
};

/* What a statement gave: a document in column 0, and numbers in the others. */
struct row {
    json_t *document;
    size_t document_size;
    int64_t numbers[4];
};

static int bind_document(sqlite3_stmt *statement, int at, const json_t *document)
{
    char *text = document ? json_text_format(document) : NULL;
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
        errno = 0;
        row->document_size = (size_t)sqlite3_column_bytes(statement, 0);
        row->document = text ? json_loadb(text, row->document_size, JSON_ALLOW_NUL, NULL) : NULL;
        /* jansson may drop a letter for which it has no memory, and carry on. */
        if (!row->document || errno == ENOMEM) {
            json_decref(row->document);
            row->document = NULL;
            return !text || errno == ENOMEM ? SQLITE_NOMEM : SQLITE_CORRUPT;
        }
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
    return sqlite_status(catalog->database, code);
}

static void fill_reserve(struct catalog *catalog)
{
    int64_t size = RESERVE_BYTES;
    if (catalog->reserve.fd >= 0 && !failed(file_size(&catalog->reserve, &size)) && size < RESERVE_BYTES &&
        directory_free_bytes(catalog->folder) > 2 * (int64_t)RESERVE_BYTES)
        (void)posix_fallocate(catalog->reserve.fd, 0, RESERVE_BYTES);
}

bool catalog_spend_reserve(struct catalog *catalog, struct status status)
{
    int64_t size = 0;
    return status.code == STATUS_RESOURCE_EXHAUSTED && catalog->reserve.fd >= 0 &&
           !failed(file_size(&catalog->reserve, &size)) && size > 0 &&
           ftruncate(catalog->reserve.fd, max64(size - RESERVE_STEP_BYTES, 0)) == 0;
}

bool catalog_maintain(struct catalog *catalog)
{
    fill_reserve(catalog);
    while (catalog->unwritten.count > 0) {
        const struct unwritten_job *job = &catalog->unwritten.items[catalog->unwritten.count - 1];
        if (failed(catalog_update_job(catalog, job->number, (int)job->state, job->end_time, job->document)))
            return false;
        json_decref(job->document);
        catalog->unwritten.count--;
    }
    /* After a failure, the next call prunes these rows. */
    int64_t now = clock_wall_micros(), repeatable = max64(catalog->retention, day);
    run(catalog, PRUNE_UPLOADS, NULL, "n", now - repeatable);
    run(catalog, PRUNE_REQUESTS, NULL, "nn", now - repeatable, (int64_t)PRUNED_AT_ONCE);
    return failed(run(catalog, PRUNE_JOBS, NULL, "nn", now - catalog->retention, (int64_t)PRUNED_AT_ONCE)) ||
           sqlite3_changes(catalog->database) < PRUNED_AT_ONCE;
}

static struct status prepare(struct catalog *catalog, const char *path)
{
    struct status status = schema_upgrade(catalog->database, path);
    for (int i = 0; i < STATEMENTS && !failed(status); i++)
        status = sqlite_status(catalog->database, sqlite3_prepare_v2(catalog->database, statement_texts[i], -1,
                                                                     &catalog->statements[i], NULL));
    return status;
}

static void open_reserve(struct catalog *catalog, const char *catalog_path, int flags)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s-reserve", catalog_path);
    if (!catalog->temporary && catalog->reserve.fd < 0)
        file_open_private(path, O_WRONLY | flags, &catalog->reserve);
}

/* Creates the database's file with a private mode, which SQLite gives to its other files too. This comes before
 * sqlite3_open, since closing the file later would release SQLite's locks. */
static void prepare_files(struct catalog *catalog, const char *path)
{
    struct file file;
    file_open_private(path, O_RDONLY | O_CREAT, &file);
    file_close(&file);
    for (const char *const *suffix = NAMES("", "-wal", "-shm"); *suffix; suffix++) {
        snprintf(file.path, sizeof file.path, "%s%s", path, *suffix);
        chmod(file.path, 0600);
    }
    path_split(path, catalog->folder);
    open_reserve(catalog, path, 0);
    /* A server must be able to start on a full disk, or nothing could be deleted. */
    while (directory_free_bytes(catalog->folder) < 4 * (int64_t)RESERVE_STEP_BYTES &&
           catalog_spend_reserve(catalog, status_no_memory()))
        continue;
}

/* Syncing the write-ahead log is of no use unless its directory entry is on the disk too. */
static struct status sync_folders(const struct catalog *catalog)
{
    char above[PATH_MAX];
    path_split(catalog->folder, above);
    directory_sync(above);
    return directory_sync(catalog->folder);
}

struct status catalog_open(const char *path, double job_retention, bool temporary, struct catalog **out)
{
    struct catalog *catalog = malloc(sizeof *catalog);
    if (!catalog)
        return status_no_memory();
    *catalog = (struct catalog){.temporary = temporary, .reserve.fd = -1, .sync_mutex = PTHREAD_MUTEX_INITIALIZER};
    prepare_files(catalog, path);
    struct row last = {0}, cluster = {0};
    int code = sqlite3_open(path, &catalog->database);
    struct status status =
        code == SQLITE_OK ? prepare(catalog, path)
                          : status_error(STATUS_INTERNAL, "cannot open \"%.300s\": %s", path, sqlite3_errstr(code));
    if (!failed(status))
        status = run(catalog, LAST_NUMBER, &last, "");
    if (!failed(status))
        status = run(catalog, GET_CLUSTER, &cluster, "");
    if (!failed(status) && !temporary)
        status = sync_folders(catalog);
    const char *id = json_string_value(json_array_get(cluster.document, 0));
    text_copy(catalog->id, sizeof catalog->id, id ? id : "");
    json_decref(cluster.document);
    if (!failed(status) && strspn(catalog->id, "0123456789abcdef") != sizeof catalog->id - 1)
        status = sqlite_status(catalog->database, SQLITE_CORRUPT);
    if (failed(status)) {
        catalog_close(catalog);
        return status;
    }
    open_reserve(catalog, path, O_CREAT);
    fill_reserve(catalog);
    /* The last server may have been killed between a job's end and its sync. */
    catalog_want_sync(catalog);
    catalog->last_number = last.numbers[0];
    catalog->epoch = cluster.numbers[1];
    catalog->retention = (int64_t)(fmin(job_retention, 1e10) * 1e6);
    text_append(catalog->log_path, sizeof catalog->log_path, "%s-wal", path);
    *out = catalog;
    return status;
}

void catalog_close(struct catalog *catalog)
{
    for (int i = 0; i < STATEMENTS; i++)
        sqlite3_finalize(catalog->statements[i]);
    for (size_t i = 0; i < catalog->unwritten.count; i++)
        json_decref(catalog->unwritten.items[i].document);
    free(catalog->unwritten.items);
    sqlite3_close(catalog->database);
    file_close(&catalog->reserve);
    free(catalog);
}

int64_t catalog_next_job_number(const struct catalog *catalog)
{
    return catalog->last_number + 1;
}

const char *catalog_id(const struct catalog *catalog)
{
    return catalog->id;
}

int64_t catalog_epoch(const struct catalog *catalog)
{
    return catalog->epoch;
}

struct status catalog_set_epoch(struct catalog *catalog, int64_t epoch)
{
    catalog->epoch = epoch;
    return run(catalog, SET_EPOCH, NULL, "n", epoch);
}

struct status catalog_begin(struct catalog *catalog)
{
    return run(catalog, BEGIN, NULL, "");
}

struct status catalog_end(struct catalog *catalog, struct status status)
{
    if (!failed(status))
        status = run(catalog, COMMIT, NULL, "");
    if (failed(status))
        run(catalog, ROLLBACK, NULL, "");
    return status;
}

void catalog_want_sync(struct catalog *catalog)
{
    catalog->syncs_wanted += !catalog->temporary;
}

/* This syncs the write-ahead log directly. SQLite holds no lock on that file, so closing it here releases none. */
struct status catalog_sync(struct catalog *catalog)
{
    uint64_t needed = catalog->syncs_wanted;
    struct status status = status_ok();
    if (catalog->syncs_done >= needed)
        return status;
    pthread_mutex_lock(&catalog->sync_mutex);
    uint64_t covered = catalog->syncs_wanted;
    struct file log = {.fd = -1};
    if (catalog->syncs_done < needed && !failed(status = file_open_private(catalog->log_path, O_WRONLY, &log)) &&
        !failed(status = file_sync(&log)))
        catalog->syncs_done = covered;
    file_close(&log);
    pthread_mutex_unlock(&catalog->sync_mutex);
    return status;
}

struct status catalog_add_job(struct catalog *catalog, int64_t number, const json_t *notes, const json_t *document,
                              const struct idempotency_key *key)
{
    int64_t now = clock_wall_micros();
    struct status status = catalog_begin(catalog);
    if (!failed(status))
        status = run(catalog, ADD_JOB, NULL, "ndnd", number, notes, now, document);
    if (!failed(status) && key->request_id)
        status = run(catalog, ADD_REQUEST, NULL, "tfnn", key->request_id, &key->fingerprint, now, number);
    status = catalog_end(catalog, status);
    if (!failed(status))
        catalog->last_number = number;
    return status;
}

struct status catalog_set_notes(struct catalog *catalog, int64_t number, const json_t *notes)
{
    return run(catalog, SET_NOTES, NULL, "dn", notes, number);
}

void catalog_defer_job_update(struct catalog *catalog, int64_t number, int state, int64_t end_time, json_t *document)
{
    if (document && LIST_APPEND(catalog->unwritten, ((struct unwritten_job){number, state, end_time, document})))
        json_incref(document);
}

struct status catalog_update_job(struct catalog *catalog, int64_t number, int state, int64_t end_time,
                                 const json_t *document)
{
    return run(catalog, UPDATE_JOB, NULL, "nndn", (int64_t)state, end_time, document, number);
}

struct status catalog_get_job(struct catalog *catalog, int64_t number, json_t **document)
{
    for (size_t i = 0; i < catalog->unwritten.count; i++)
        if (catalog->unwritten.items[i].number == number)
            return (*document = json_duplicate(catalog->unwritten.items[i].document)) ? status_ok()
                                                                                      : status_no_memory();
    struct row row = {0};
    struct status status = run(catalog, GET_JOB, &row, "n", number);
    *document = row.document;
    return status;
}

struct status catalog_extend_search(struct catalog *catalog, struct job_search *search)
{
    struct row row = {0};
    struct status status = run(catalog, EXTEND_SEARCH, &row, "nn", search->before, (int64_t)SEARCHED_AT_ONCE);
    search->least = row.numbers[0];
    return status;
}

struct status catalog_previous_ended(struct catalog *catalog, struct job_search *search, json_t **document,
                                     size_t *size)
{
    struct row row = {0};
    struct status status = run(catalog, PREVIOUS_ENDED, &row, search->labels ? "nnntd" : "nnnt", search->least,
                               search->before, (int64_t)search->state, search->prefix, search->labels);
    *document = row.document;
    *size = row.document_size;
    search->before = row.document ? row.numbers[1] : search->before;
    return status;
}

struct status catalog_forget_job(struct catalog *catalog, int64_t number)
{
    struct status status;
    do
        status = run(catalog, FORGET_JOB, NULL, "n", number);
    while (catalog_spend_reserve(catalog, status));
    return status;
}

struct status catalog_next_unfinished(struct catalog *catalog, struct unfinished_job *job)
{
    struct row row = {0}, notes = {0};
    struct status status = run(catalog, NEXT_UNFINISHED, &row, "n", job->number);
    if (row.document)
        status = run(catalog, GET_NOTES, &notes, "n", row.numbers[1]);
    *job = (struct unfinished_job){row.numbers[1], row.numbers[2], row.document, notes.document};
    return status;
}

struct status catalog_find_answer(struct catalog *catalog, const struct idempotency_key *key, json_t **document)
{
    *document = NULL;
    if (!key->request_id)
        return status_ok();
    struct row row = {0};
    struct status status = run(catalog, FIND_ANSWER, &row, "ft", &key->fingerprint, key->request_id);
    if (!row.document || row.numbers[1]) {
        *document = row.document;
        return status;
    }
    json_decref(row.document);
    return status_at("request_id",
                     status_error(STATUS_ALREADY_EXISTS,
                                  "request_id \"%.256s\" went with another request; use a new one", key->request_id));
}

struct status catalog_add_upload(struct catalog *catalog, const struct idempotency_key *key, const json_t *array)
{
    if (!key->request_id)
        return status_ok();
    return run(catalog, ADD_REQUEST, NULL, "tfnnd", key->request_id, &key->fingerprint, clock_wall_micros(), (int64_t)0,
               array);
}

struct status catalog_add_draft(struct catalog *catalog, int64_t number, const json_t *record)
{
    return run(catalog, ADD_DRAFT, NULL, "nd", number, record);
}

struct status catalog_remove_draft(struct catalog *catalog, int64_t number)
{
    return run(catalog, REMOVE_DRAFT, NULL, "n", number);
}

struct status catalog_next_draft(struct catalog *catalog, int64_t *number, json_t **record)
{
    struct row row = {0};
    struct status status = run(catalog, NEXT_DRAFT, &row, "n", *number);
    *record = row.document;
    *number = row.document ? row.numbers[1] : *number;
    return status;
}

struct status catalog_put_array(struct catalog *catalog, const char *etag, const json_t *record)
{
    return run(catalog, PUT_ARRAY, NULL, "td", etag, record);
}

struct status catalog_move_name(struct catalog *catalog, const char *name, const char *etag)
{
    struct status status = run(catalog, TAKE_NAME, NULL, "t", name);
    return failed(status) || !etag ? status : run(catalog, GIVE_NAME, NULL, "tt", name, etag);
}

struct status catalog_remove_array(struct catalog *catalog, const char *etag)
{
    return run(catalog, REMOVE_ARRAY, NULL, "t", etag);
}

struct status catalog_next_array(struct catalog *catalog, struct array_row *array)
{
    struct row row = {0};
    struct status status = run(catalog, NEXT_ARRAY, &row, "n", array->position);
    *array = (struct array_row){row.numbers[1], row.numbers[2], row.document};
    return status;
}
