/* An unfinished job, and its way to its end. Ended jobs are in the catalog alone. Needs the server's mutex. */
#ifndef HALOD_SERVER_JOBS_JOB_H
#define HALOD_SERVER_JOBS_JOB_H

#include "core/ops/job_spec.h"
#include "server/arrays/arrays.h"
#include "server/catalog/job_id.h"

/* The catalog stores these numbers: only append. */
enum job_state { JOB_QUEUED, JOB_RUNNING, JOB_SUCCEEDED, JOB_FAILED, JOB_CANCELLED };

struct worker_metrics {
    char id[sizeof((struct member *)0)->id];
    struct run_metrics metrics;
};

/* What a job asks of the workers. */
struct job_demand {
    double bytes; /* That it reads and holds at one time. */
    bool brief;   /* Too little work to be worth holding back. */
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
    struct status stop; /* Why the runner is to end it early. */
    int64_t create_time, start_time, end_time;
    double started, ended; /* On clock_seconds. */
    int references;
    pthread_cond_t has_ended;

    /* For the scheduler. */
    struct job_demand demand;
    bool admitted;
    bool has_thread; /* See jobs/job_thread.h. */
    int64_t follows; /* The number of a job that has to be done with one of its files first, or 0. */
    double served_seconds, waiting_since;

    /* The current try. */
    int failed_tries;
    bool prepared;
    double try_seconds; /* On the workers. */
    struct status last_failure;
    int variable; /* Whose plan is running. */
    struct plan_cursor cursor;
    struct job_pass *pass;                               /* One that is running or has paused. `cursor` is past it. */
    struct placement *cells;                             /* What the passes so far have made. */
    struct placement *kept[KEPT_SLOTS];                  /* One may be the same as `cells`. */
    int64_t most_times;                                  /* Of one pass in one command. */
    char *draft;                                         /* Of the export. */
    int draft_lock;                                      /* -1 for none. */
    struct publication *publication;                     /* From its commit until it is done. */
    bool exported;                                       /* It is done, and only the job's end is left to record. */
    double retry_at, retry_seconds;                      /* Of those two steps. */
    double progress, progress_before, progress_at_stake; /* The last two are of `pass`. */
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

json_t *job_describe(const struct server *server, const struct job *job);

/* The `result` of a job whose last pass gave `summary`. */
json_t *job_result(const struct plan *plan, const struct summary *summary);

/* Its export may be in place, so it cannot be stopped or run again, only finished. */
static inline bool job_is_committed(const struct job *job)
{
    return job->publication || job->exported;
}

/* Has the runner come back to a committed job after a pause. */
void job_postpone(struct job *job, struct status cause);

enum export_step { EXPORT_DRAFTING, EXPORT_COMMITTING, EXPORT_PUBLISHED };

/* What a restart needs beside the request: the arrays that the job is bound to, and how far its export has come. */
json_t *job_notes(const struct job *job, enum export_step step);

/* Lowers the steps of a job whose arrays are bound. With `may_read_files`, it lets go of the mutex meanwhile. */
struct status job_plan(struct server *server, struct job *job, bool may_read_files);

/* Reserves the output, if the job has one. */
struct status job_reserve_output(struct server *server, struct job *job, bool overwrite);

/* Needs room in the queue. */
void job_enqueue(struct server *server, struct job *job);

/* Counts through the queue, and then the replays. */
struct job *job_at(const struct server *server, size_t at);

/* The position in the queue of the first job whose number is not below this. */
size_t job_position(const struct server *server, int64_t number);

/* The unfinished job of that number, or NULL. */
struct job *job_find(const struct server *server, int64_t number);

/* The first of the job's arrays that is in `state`, or NULL. */
const struct array *job_array_in(const struct job *job, enum array_state state);

/* An error if one of the job's arrays cannot be had. */
struct status job_check_arrays(struct server *server, const struct job *job);

void job_release_arrays(struct server *server, struct job *job);

/* Forgets what the job has done so far. */
void job_reset(struct server *server, struct job *job);

/* Takes a job off the queue, and publishes its output if `outcome` is good. If not, the jobs that wait for it fail. A
 * job that has exported stays if its end cannot be recorded. */
void job_finish(struct server *server, struct job *job, struct status outcome);

/* Ends a job at once, or as soon as its pass or its work on a file has stopped. For a committed job it is too late. */
void job_stop(struct server *server, struct job *job, struct status reason);

/* Waits, and then describes the job. */
json_t *job_await(struct server *server, struct job *job, struct patience patience);

/* Gives the job's output its recipe, unless the job imports. `seconds` is the time that the workers took. */
struct status job_write_recipe(const struct job *job, double seconds);

/* Has the runner make an array from its recipe, with at least this priority. */
struct status replay_start(struct server *server, struct array *array, int64_t priority);

void replay_finish(struct server *server, struct job *replay, struct status outcome);

/* Ends the replays of arrays that nobody needs any more; or with `all`, of every array. True if it has let go of the
 * mutex, and is to be called again. */
bool replays_prune(struct server *server, bool all);

#endif
