/* The catalog keeps what outlives the server, in SQLite: arrays, jobs, and the requests that must not run twice. The
 * caller does the locking. */
#ifndef HALOD_SERVER_CATALOG_CATALOG_H
#define HALOD_SERVER_CATALOG_CATALOG_H

#include <jansson.h>
#include <stdint.h>
#include <xxhash.h>

#include "core/base/status.h"

struct catalog;

/* Tells a repeated request from a new one. With a NULL `request_id`, every request is new. */
struct idempotency_key {
    const char *request_id;
    XXH128_hash_t fingerprint;
};

/* A file that a later release wrote is refused, and left unchanged. A `temporary` catalog is never synced. */
struct status catalog_open(const char *path, double job_retention, bool temporary, struct catalog **out);
void catalog_close(struct catalog *catalog);

int64_t catalog_next_job_number(const struct catalog *catalog);

/* Random, and the same for the catalog's whole life. */
const char *catalog_id(const struct catalog *catalog);

int64_t catalog_epoch(const struct catalog *catalog);
struct status catalog_set_epoch(struct catalog *catalog, int64_t epoch);

/* A transaction. catalog_end commits it, or rolls it back if `status` is an error. */
struct status catalog_begin(struct catalog *catalog);
struct status catalog_end(struct catalog *catalog, struct status status);

/* Every change survives a crash of the process. catalog_want_sync marks the changes so far as having to survive a loss
 * of power too, and catalog_sync waits until they do. The second needs no lock, and its callers share one sync. */
void catalog_want_sync(struct catalog *catalog);
struct status catalog_sync(struct catalog *catalog);

/* If `status` may mean a full disk, frees a part of the reserve file, and returns true so that the caller tries again.
 * Use it only for the changes by which a user makes room. */
bool catalog_spend_reserve(struct catalog *catalog, struct status status);

/* `notes` are kept for a restart, which gets them back. */
struct status catalog_add_job(struct catalog *catalog, int64_t number, const json_t *notes, const json_t *document,
                              const struct idempotency_key *key);
struct status catalog_set_notes(struct catalog *catalog, int64_t number, const json_t *notes);

/* `end_time` is 0 for an unfinished job. */
struct status catalog_update_job(struct catalog *catalog, int64_t number, int state, int64_t end_time,
                                 const json_t *document);

/* For an ended job whose update has failed: keeps the update in memory, where catalog_get_job finds it, until
 * catalog_maintain can write it. */
void catalog_defer_job_update(struct catalog *catalog, int64_t number, int state, int64_t end_time, json_t *document);

/* Refills the reserve, writes the deferred updates, and prunes old jobs. False if there is more to do. */
bool catalog_maintain(struct catalog *catalog);

/* `*document` is NULL if there is no such job. */
struct status catalog_get_job(struct catalog *catalog, int64_t number, json_t **document);

struct job_search {
    int64_t least, before; /* The numbers to look at. */
    int state;             /* -1 for any. */
    const char *prefix;    /* Of its output. */
    json_t *labels;        /* A job must have all of these. May be NULL. */
};

/* Sets `least` so that the search covers a small batch of jobs, or to 0 if no more than that is left. */
struct status catalog_extend_search(struct catalog *catalog, struct job_search *search);

/* The newest ended job that the search finds, or NULL, with the size of its text. `before` becomes its number. */
struct status catalog_previous_ended(struct catalog *catalog, struct job_search *search, json_t **document,
                                     size_t *size);

/* Hides an ended job from all but a repeat of its request. */
struct status catalog_forget_job(struct catalog *catalog, int64_t number);

struct unfinished_job {
    int64_t number, create_time;
    json_t *document; /* NULL after the last. */
    json_t *notes;
};

/* Moves to the unfinished job after `job->number`. */
struct status catalog_next_unfinished(struct catalog *catalog, struct unfinished_job *job);

/* Gives the job or the array that answered this request before, or NULL. ALREADY_EXISTS if its id was used for another
 * request. */
struct status catalog_find_answer(struct catalog *catalog, const struct idempotency_key *key, json_t **document);

struct status catalog_add_upload(struct catalog *catalog, const struct idempotency_key *key, const json_t *array);

/* The drafts that are being removed. */
struct status catalog_add_draft(struct catalog *catalog, int64_t number, const json_t *record);
struct status catalog_remove_draft(struct catalog *catalog, int64_t number);

/* Moves to the draft after `*number`. After the last, `*record` is NULL and `*number` stays. */
struct status catalog_next_draft(struct catalog *catalog, int64_t *number, json_t **record);

/* Adds or replaces the array's record. Its name stays as it is. */
struct status catalog_put_array(struct catalog *catalog, const char *etag, const json_t *record);

/* Takes a name from the array that has it, and gives it to the one with `etag`, if that is not NULL. */
struct status catalog_move_name(struct catalog *catalog, const char *name, const char *etag);

struct status catalog_remove_array(struct catalog *catalog, const char *etag);

struct array_row {
    int64_t position;
    bool named;
    json_t *record; /* NULL after the last. */
};

/* Moves to the array that was added after the one at `row->position`. */
struct status catalog_next_array(struct catalog *catalog, struct array_row *row);

#endif
