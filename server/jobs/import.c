#include "server/jobs/import.h"

#include "core/base/json.h"
#include "formats/vfs/version.h"
#include "server/jobs/thread.h"

static struct status import_changed(const struct job *job, const char *when)
{
    return status_at("steps[0].uri",
                     status_error(STATUS_FAILED_PRECONDITION, "\"%.250s\" changed while %s; submit the job again",
                                  job->plan.import.path, when));
}

static bool same_marker(struct marker a, struct marker b)
{
    return a.set == b.set && (!a.set || a.cell.u64 == b.cell.u64);
}

static bool same_nodata(const struct nodata *a, const struct nodata *b)
{
    return a->set == b->set && same_marker(a->marker, b->marker) && same_marker(a->origin, b->origin);
}

static bool is_awaited(const struct server *server, const struct array *output)
{
    for (size_t at = 0; output && at < server->jobs.count; at++)
        for (size_t i = 0; i < server->jobs.items[at]->arrays.count; i++)
            if (server->jobs.items[at]->arrays.items[i] == output)
                return true;
    return false;
}

/* Replaces the job's plan with one for the changed file. The axes must be the same, since the old ones are written into
 * the request. So must the result, if other jobs were planned to read it. */
static struct status adopt_plan(struct server *server, struct job *job, struct job *fresh)
{
    struct plan *old = &job->plan, *plan = &fresh->plan;
    bool same_result = old->result.dtype == plan->result.dtype &&
                       same_nodata(&old->result.nodata, &plan->result.nodata) &&
                       (old->attributes == plan->attributes || json_equal(old->attributes, plan->attributes));
    if (!shape_equal(&old->source_shape, &plan->source_shape) || old->source.dtype != plan->source.dtype)
        return status_error(STATUS_FAILED_PRECONDITION,
                            "\"%.250s\" has changed its shape or type since the job was queued; submit it again",
                            old->import.path);
    bool same_axes = strcmp(old->import.folder, plan->import.folder) == 0;
    FOR_EACH_AXIS (axis)
        same_axes &= strcmp(old->import.dims[axis], plan->import.dims[axis]) == 0;
    if (!same_axes || (!same_result && is_awaited(server, job->output)))
        return import_changed(job, "the job was queued");
    struct plan replaced = *old;
    *old = *plan;
    *plan = replaced;
    /* Only the first planning chose the axes, so the new plan keeps its report of them. */
    old->axes = old->axes ? old->axes : json_incref(replaced.axes);
    if (job->output) {
        job->output->info = old->result;
        json_decref(job->output->attributes);
        job->output->attributes = json_incref(old->attributes);
    }
    return status_ok();
}

/* Gives the version of what the plan imports, and clears `*unchanged` if any of its files has changed. */
static struct status check_version(const struct plan *plan, uint64_t *version, bool *unchanged)
{
    struct status status = import_version(&plan->import, version);
    *unchanged = *unchanged && *version == plan->import.version && versions_unchanged(plan->companions);
    return status;
}

struct status job_refresh_import(struct server *server, struct job *job)
{
    struct job_cancel_token token;
    uint64_t versions[MOST_VARIABLES] = {0}, *version = versions;
    struct status status = status_ok();
    bool unchanged = true;
    if (!job->plan.import.path[0])
        return status_ok();
    job_begin_io(server, job, &token);
    for (const struct plan *plan = &job->plan; plan && !failed(status); plan = plan->next)
        status = check_version(plan, version++, &unchanged);
    job_end_io(server);
    if (failed(status) || unchanged)
        return failed(status) ? status_at("steps[0].uri", status) : status;
    struct job fresh = {.request = json_duplicate(job->request), .spec = job->spec, .arrays = job->arrays};
    cancel_token_swap(&token.base);
    status = fresh.request ? job_plan(server, &fresh, true) : status_no_memory();
    cancel_token_swap(NULL);
    if (!failed(status))
        status = adopt_plan(server, job, &fresh);
    version = versions;
    for (struct plan *plan = &job->plan; plan && !failed(status); plan = plan->next)
        plan->import.version = *version++;
    plan_free(&fresh.plan);
    json_decref(fresh.request);
    return status;
}

struct status job_check_import(struct server *server, struct job *job, struct status status)
{
    struct job_cancel_token token;
    uint64_t version = 0;
    if (!job->plan.import.path[0] || failed(job->stop) || status.code == STATUS_CANCELLED ||
        status.code == STATUS_UNAVAILABLE)
        return status;
    job_begin_io(server, job, &token);
    bool unchanged = true;
    struct status checked = check_version(plan_of_variable(&job->plan, job->variable), &version, &unchanged);
    job_end_io(server);
    if (!failed(checked) && !unchanged)
        return import_changed(job, "it was read");
    return failed(status) ? status : checked;
}
