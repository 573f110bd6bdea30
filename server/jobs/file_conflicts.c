#include "server/jobs/file_conflicts.h"

#include "formats/publish/publication.h"
#include "os/files/file.h"
#include "server/jobs/draft_removal.h"
#include "server/jobs/queue.h"

static bool overlaps(const char *path, const char *other)
{
    return *path && *other && (path_is_within(path, other) || path_is_within(other, path));
}

static bool touches(const struct job *job, const char *target)
{
    return overlaps(job->plan.import.path, target) || overlaps(job->plan.export.path, target) ||
           (*target && json_object_get(job->plan.companions, target));
}

static bool comes_first(const struct job *other, const struct job *job)
{
    /* A job that a restart has found committed has no plan. */
    if (other->publication)
        return touches(job, other->publication->target);
    bool has_precedence =
        other->state == JOB_RUNNING || (other->number < job->number && other->spec.priority >= job->spec.priority);
    return job->state == JOB_QUEUED && has_precedence &&
           (touches(job, other->plan.export.path) || touches(other, job->plan.export.path));
}

bool job_has_file_conflict(const struct server *server, struct job *job)
{
    if (!job_has_files(job))
        return false;
    if (job->follows && job_find(server, job->follows))
        return true;
    job->follows = 0;
    for (size_t at = 0; at < server->jobs.count && !job->follows; at++)
        if (server->jobs.items[at] != job && comes_first(server->jobs.items[at], job))
            job->follows = server->jobs.items[at]->number;
    /* Discarding a staged upload deletes keys under its target, so the job waits for that too. */
    bool is_being_cleared = false;
    for (size_t at = 0; at < server->removals.count; at++) {
        const struct publication *staged = server->removals.items[at]->publication;
        is_being_cleared |= staged && touches(job, staged->target);
    }
    return job->follows || is_being_cleared;
}
