#include "server/jobs/scheduler.h"

#include "formats/read/reader.h"
#include "os/clock.h"
#include "server/jobs/file_conflicts.h"
#include "server/jobs/queue.h"

enum {
    MOST_BRIEF = 8,        /* Brief jobs in progress at one priority. */
    MOST_WITH_THREADS = 8, /* Past this many jobs that wait on files, no other with a file starts. */
    MOST_ADMITTED = 256,
};

/* The bounds on a job's share of the devices' memory. With them at most 16 jobs are in progress, and even one that
 * spills leaves room for small ones. */
static const double least_share = 1.0 / 16, most_share = 7.0 / 8;

/* A job that is not brief counts as having run for `initial_charge` already, so brief jobs go first. */
static const double initial_charge = 0.01, shortest_turn = 0.01;

/* Overtaken jobs are owed `owed_rate` of each second that they wait, and are repaid once that reaches `most_owed`. A
 * new job does not interrupt a repayment for `shortest_repayment`. */
static const double owed_rate = 1.0 / 3, most_owed = 0.1, shortest_repayment = 0.02;

struct admission {
    const struct job *admitted[MOST_ADMITTED];
    int count, with_threads;
    double memory, workers;
    const struct job *refused; /* The oldest of the highest priority that waits for memory. */
};

static void admission_init(const struct server *server, struct admission *admission)
{
    const struct membership *membership = server->cluster.membership;
    admission->count = admission->with_threads = 0;
    admission->refused = NULL;
    admission->workers = membership->size;
    admission->memory = 1;
    for (int rank = 0; rank < membership->size; rank++)
        admission->memory += (double)membership->members[rank]->description.memory_limit;
    for (size_t at = 0; at < job_count(server); at++) {
        const struct job *job = job_at(server, at);
        admission->with_threads += job->has_thread;
        if (job->admitted && admission->count < MOST_ADMITTED)
            admission->admitted[admission->count++] = job;
    }
}

static double share_of(const struct admission *admission, const struct job *job)
{
    int files = (job->plan.import.path[0] != '\0') + (job->plan.export.path[0] != '\0');
    double bytes = job->demand.bytes + files * admission->workers * FILE_BUDGET_BYTES;
    return fmin(fmax(bytes / admission->memory, least_share), most_share);
}

/* Jobs of lower priority do not count, since they get no turn meanwhile, and what they hold spills only once. A job
 * overtakes an older one that waits for memory only if it leaves room for that one, which might otherwise wait for
 * ever. */
static bool has_room(const struct server *server, const struct admission *admission, const struct job *job)
{
    const struct job *older = admission->refused;
    older = older && older->spec.priority == job->spec.priority ? older : NULL;
    double share = share_of(admission, job), taken = 0, after_older = older ? share_of(admission, older) : 0;
    int brief = 0;
    for (int i = 0; i < admission->count; i++) {
        const struct job *other = admission->admitted[i];
        if (other->spec.priority < job->spec.priority)
            continue;
        double others_share = other->demand.brief ? 0 : share_of(admission, other);
        brief += other->demand.brief && !other->has_thread;
        taken += others_share;
        after_older += older && other->number > older->number ? others_share : 0;
    }
    if (admission->count == MOST_ADMITTED || job->demand.brief)
        return admission->count < MOST_ADMITTED && brief < MOST_BRIEF;
    if (taken + share > 1 || after_older + share > 1)
        return false;
    /* A job waits rather than fail for lack of spill space that other jobs are about to free. */
    return taken == 0 ||
           !failed(placements_check_room(&server->arrays.placements, (int64_t)fmin(job->demand.bytes, 0x1p60), true));
}

static bool may_start(const struct server *server, struct admission *admission, struct job *job)
{
    if (job_array_in_state(job, ARRAY_RESERVED) || (job_has_files(job) && admission->with_threads >= MOST_WITH_THREADS))
        return false;
    if (has_room(server, admission, job))
        return !job_has_file_conflict(server, job);
    if (!job->demand.brief && (!admission->refused || job->spec.priority > admission->refused->spec.priority))
        admission->refused = job;
    return false;
}

static double charged_seconds(const struct job *job)
{
    return job->served_seconds + (job->demand.brief ? 0 : initial_charge);
}

/* The jobs of the highest priority that could run now, other than the one whose turn it is. */
struct candidates {
    struct job *least_served, *longest_waiting;
    int count;
};

static struct candidates find_candidates(const struct server *server)
{
    struct candidates found = {0};
    struct admission admission;
    bool has_unadmitted[2] = {false, false}; /* By `brief`. A later job of that kind would lose to it. */
    admission_init(server, &admission);
    for (size_t at = 0; at < job_count(server); at++) {
        struct job *job = job_at(server, at);
        int64_t priority = found.count ? found.least_served->spec.priority : INT64_MIN;
        if (job == server->scheduler.job || job == server->active || job->has_thread || job_is_committed(job) ||
            job->spec.priority < priority)
            continue;
        bool outranks = job->spec.priority > priority || found.count == 0;
        if (!job->admitted && ((!outranks && has_unadmitted[job->demand.brief]) || !may_start(server, &admission, job)))
            continue;
        if (outranks) {
            found = (struct candidates){job, job, 0};
            has_unadmitted[0] = has_unadmitted[1] = false;
        }
        found.count++;
        has_unadmitted[job->demand.brief] |= !job->admitted;
        if (charged_seconds(job) < charged_seconds(found.least_served))
            found.least_served = job;
        if (job->waiting_since < found.longest_waiting->waiting_since)
            found.longest_waiting = job;
    }
    return found;
}

struct job *scheduler_job_to_end(const struct server *server, double *quiet_seconds)
{
    for (size_t at = 0; at < server->jobs.count; at++) {
        struct job *job = server->jobs.items[at];
        if (job->has_thread || job == server->active)
            continue;
        if (job_is_committed(job) ? (*quiet_seconds = fmin(*quiet_seconds, job->retry_at - clock_seconds())) <= 0
                                  : failed(job->stop))
            return job;
    }
    return NULL;
}

struct job *scheduler_begin_turn(struct server *server)
{
    struct scheduler *scheduler = &server->scheduler;
    struct candidates found = find_candidates(server);
    if (found.count == 0)
        return NULL;
    scheduler->others_wait = found.count > 1;
    scheduler->repays = scheduler->others_wait && scheduler->owed_seconds >= most_owed;
    scheduler->started = clock_seconds();
    scheduler->job = scheduler->repays ? found.longest_waiting : found.least_served;
    scheduler->job->admitted = true;
    scheduler->job->references++;
    return scheduler->job;
}

double scheduler_turn_left(struct server *server)
{
    const struct scheduler *scheduler = &server->scheduler;
    const struct job *job = scheduler->job;
    const struct job *next = job_count(server) > 1 ? find_candidates(server).least_served : NULL;
    if (!next || next->spec.priority != job->spec.priority)
        return next && next->spec.priority > job->spec.priority ? 0 : INFINITY;
    /* Turns double in length, so that jobs of one size seldom change places. */
    double length = fmin(2 * charged_seconds(next) + shortest_turn - charged_seconds(job),
                         (most_owed - scheduler->owed_seconds) / owed_rate);
    if (scheduler->repays)
        length = next->served_seconds == 0 ? shortest_repayment : scheduler->owed_seconds;
    return fmax(scheduler->started + length - clock_seconds(), 0);
}

void scheduler_end_turn(struct server *server)
{
    struct scheduler *scheduler = &server->scheduler;
    struct job *job = scheduler->job;
    job->waiting_since = clock_seconds();
    double seconds = job->waiting_since - scheduler->started;
    job->served_seconds += seconds;
    double owed = scheduler->owed_seconds + (scheduler->others_wait && !scheduler->repays ? owed_rate : -1) * seconds;
    scheduler->owed_seconds = fmin(fmax(owed, 0), most_owed);
    scheduler->job = NULL;
    job_release(server, job);
}
