/* An unfinished job. Ended jobs are only in the catalog. These need the server's mutex, unless they say otherwise. */
#ifndef HALOD_SERVER_JOBS_JOB_H
#define HALOD_SERVER_JOBS_JOB_H

#include "core/ops/job_spec.h"
#include "server/catalog/job_id.h"
#include "server/state.h"

/* The catalog stores these numbers: only append. */
enum job_state { JOB_QUEUED, JOB_RUNNING, JOB_SUCCEEDED, JOB_FAILED, JOB_CANCELLED };

struct worker_metrics {
    char id[sizeof((struct member *)0)->id];
    struct run_metrics metrics;
};

/* What a job asks of the workers. */
struct job_demand {
    double bytes; /* The most that it reads and holds at one time. */
    bool brief;   /* It has so little work that it need not wait for memory. */
};

/* A pass that the workers are running or have paused. */
struct job_pass {
    uint64_t id;
    struct plan_cursor start; /* Where the job goes back to if the pass is discarded. */
    struct placement *reads[1 + MOST_OPERANDS], *results;
    struct benchmark_row benchmark;
    int64_t times;
    int32_t keep_as;
    bool exports;
    double seconds;
    struct summary summary;
};

struct job {
    int64_t number; /* 0 for a replay. */
    enum job_state state;
    json_t *request;
    struct job_spec spec;
    struct plan plan;
    int64_t held_bytes;          /* Of the server's memory, roughly. */
    LIST(struct array *) arrays; /* Its input, if it has one, and then the operands of each step. */
    struct array *output;        /* May be NULL. */
    struct status error;
    struct status stop; /* An error once the job is to end early, by a cancel or a timeout. */
    int64_t create_time, start_time, end_time;
    double started, ended; /* On clock_seconds. */
    int references;
    pthread_cond_t has_ended;

    /* For the scheduler. */
    struct job_demand demand;
    bool admitted;
    bool has_thread; /* See server/jobs/thread.h. */
    int64_t follows; /* The number of a job that it waits for because of a file, or 0. */
    double served_seconds, waiting_since;

    /* The current try. */
    int failed_tries;
    bool prepared;
    double try_seconds; /* On the workers. */
    struct status last_failure;
    int variable; /* The index of the variable whose plan is running. */
    struct plan_cursor cursor;
    struct job_pass *pass;                              /* May be NULL. `cursor` is already past it. */
    struct placement *placement;                        /* The result of the latest pass. */
    struct placement *kept[KEPT_SLOTS];                 /* Results that later passes read. One may be `placement`. */
    int64_t most_times;                                 /* The most repeats of a pass to send in one command. */
    char *draft;                                        /* The path of the export's draft, or NULL. */
    int draft_lock;                                     /* -1 for none. */
    struct publication *publication;                    /* Set from the export's commit until it is published. */
    bool exported;                                      /* The export is published; only the job's end is unrecorded. */
    double retry_at, retry_seconds;                     /* For retrying the publication, or the record of the end. */
    double progress, progress_before, progress_of_pass; /* The job's, before `pass`, and what `pass` adds. */
    struct run_metrics metrics;
    LIST(struct worker_metrics) workers;
    json_t *result;
};

/* A job with one reference, which takes over the request. NULL if out of memory. */
struct job *job_new(json_t *request);
void job_release(struct server *server, struct job *job);

static inline bool job_done(const struct job *job)
{
    return job->state >= JOB_SUCCEEDED;
}

static inline bool job_has_files(const struct job *job)
{
    return job->plan.import.path[0] || job->plan.export.path[0];
}

/* A committed job's export may already be in place, so the job can only be finished, not stopped or run again. */
static inline bool job_is_committed(const struct job *job)
{
    return job->publication || job->exported;
}

/* Has the runner try to finish a committed job again, after a delay that doubles each time. */
void job_retry_export_later(struct job *job, struct status cause);

/* The first of the job's arrays that is in `state`, or NULL. */
const struct array *job_array_in_state(const struct job *job, enum array_state state);

/* Fails if one of the job's arrays cannot be read. */
struct status job_check_arrays(struct server *server, const struct job *job);

void job_release_arrays(struct server *server, struct job *job);

/* Releases what the job's passes have made. */
void job_release_placements(struct server *server, struct job *job);

void job_free_pass(struct server *server, struct job *job);

/* Forgets what the job has done so far. */
void job_reset(struct server *server, struct job *job);

/* Resets the job, and releases its arrays and its output. An output that is not published is abandoned. */
void job_release_data(struct server *server, struct job *job);

/* planning.c */

/* Plans the steps of a job whose arrays are bound. With `may_read_files`, it releases the mutex meanwhile. */
struct status job_plan(struct server *server, struct job *job, bool may_read_files);

/* Reserves the output, if the job has one. */
struct status job_reserve_output(struct server *server, struct job *job, bool overwrite);

/* document.c */

json_t *job_describe(const struct server *server, const struct job *job);

/* The `result` of a job whose last pass gave `summary`. */
json_t *job_result(const struct plan *plan, const struct summary *summary);

enum export_step { EXPORT_DRAFTING, EXPORT_COMMITTING, EXPORT_PUBLISHED };

/* What a restart needs beside the request: the arrays that the job is bound to, and how far its export has come. */
json_t *job_restart_notes(const struct job *job, enum export_step step);

/* Call it without the mutex, before showing a job or a list of jobs. If the document may report a success, it waits
 * until the catalog has that on the disk. A failed `status` passes through. After an error there is no document. */
struct status job_sync_before_showing(struct server *server, struct status status, json_t **document);

#endif
