/* What outlives the server, in SQLite: jobs, and the requests that must not run twice. The caller does the locking. */
#ifndef HALOD_SERVER_CATALOG_H
#define HALOD_SERVER_CATALOG_H

#include <jansson.h>
#include <stdint.h>
#include <xxhash.h>

#include "core/status.h"

struct catalog;

/* What tells a repeated request from a new one. With a NULL `request_id`, every request is new. */
struct receipt {
    const char *request_id;
    XXH128_hash_t fingerprint;
};

/* Refuses, untouched, a file that a later release wrote. */
struct status catalog_open(const char *path, struct catalog **out);
void catalog_close(struct catalog *catalog);

int64_t catalog_next_job_number(const struct catalog *catalog);

/* `bindings` is kept for a restart, which gets it back. */
struct status catalog_add_job(struct catalog *catalog, int64_t number, int64_t bindings, const json_t *document,
                              const struct receipt *receipt);

/* `end_time` is 0 for an unfinished job. */
struct status catalog_update_job(struct catalog *catalog, int64_t number, int state, int64_t end_time,
                                 const json_t *document);

/* `*document` is NULL if there is no such job. */
struct status catalog_get_job(struct catalog *catalog, int64_t number, json_t **document);

/* The newest ended job before `*number` in `state` (-1 for any), with the size of its text. */
struct status catalog_previous_ended(struct catalog *catalog, int state, int64_t *number, json_t **document,
                                     size_t *size);

/* Hides an ended job from all but a repeat of its request. */
struct status catalog_forget_job(struct catalog *catalog, int64_t number);

struct unfinished_job {
    int64_t number, bindings, create_time;
    json_t *document; /* NULL after the last. */
};

/* Moves to the unfinished job after `job->number`. */
struct status catalog_next_unfinished(struct catalog *catalog, struct unfinished_job *job);

/* The job or the array that the request got before, or NULL. ALREADY_EXISTS if its id went with another request. */
struct status catalog_find_answer(struct catalog *catalog, const struct receipt *receipt, json_t **document);

struct status catalog_add_upload(struct catalog *catalog, const struct receipt *receipt, const json_t *array);

#endif
