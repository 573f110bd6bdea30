#include "server/jobs/replay.h"

#include "core/base/json.h"
#include "os/clock.h"
#include "os/log.h"
#include "os/spin.h"
#include "server/arrays/recipe.h"
#include "server/jobs/pass.h"

static const double retry_seconds = 3;

struct status job_write_recipe(const struct job *job, double seconds)
{
    if (job->plan.import.path[0])
        return status_ok();
    json_t *steps = json_duplicate(json_object_get(job->request, "steps")), *inputs = json_array();
    /* A replay only makes the array, so the final reduction or export is left out. */
    if (job->plan.reduction != REDUCTION_NONE || job->plan.export.path[0])
        json_array_remove(steps, json_array_size(steps) - 1);
    bool listed = true;
    for (size_t i = 0; i < job->arrays.count; i++)
        listed &= json_array_append_new(inputs, json_string(job->arrays.items[i]->etag)) == 0;
    job->output->recipe.text = json_pack("{si s{ss* ss so} so sf}", "numerics", NUMERICS_VERSION, "job", "input",
                                         job->spec.input[0] ? job->spec.input : NULL, "output", job->spec.output,
                                         "steps", steps, "inputs", inputs, "seconds", seconds);
    return listed && job->output->recipe.text ? status_ok() : status_no_memory();
}

static struct status plan_replay(struct server *server, struct job *replay, struct array *array)
{
    const struct recipe *recipe = &array->recipe;
    if (!LIST_RESERVE(replay->arrays, recipe->inputs.count + 1) || !LIST_RESERVE(server->replays, 1))
        return status_no_memory();
    for (size_t i = 0; i < recipe->inputs.count; i++)
        replay->arrays.items[replay->arrays.count++] = array_share(recipe->inputs.items[i]);
    struct status status = job_spec_read(replay->request, &replay->spec);
    if (!failed(status))
        status = job_plan(server, replay, false);
    replay->spec.split_axis = array->split_axis;
    replay->spec.priority = INT64_MIN;
    replay->output = array_share(array);
    return status;
}

struct status replay_start(struct server *server, struct array *array, int64_t priority)
{
    if (!array->replay) {
        struct job *replay = job_new(json_duplicate(json_object_get(array->recipe.text, "job")));
        struct status status = replay ? plan_replay(server, replay, array) : status_no_memory();
        if (!replay || failed(status)) {
            job_release(server, replay);
            return status;
        }
        array->replay = server->replays.items[server->replays.count++] = replay;
        spin_broadcast(&server->cluster.wakeup);
    }
    array->replay->spec.priority = max64(array->replay->spec.priority, priority);
    return status_ok();
}

static void remove_replay(struct server *server, size_t at)
{
    struct job *replay = server->replays.items[at];
    replay->output->replay = NULL;
    LIST_REMOVE(server->replays, at);
    job_release(server, replay);
    spin_broadcast(&server->cluster.wakeup);
}

void replay_finish(struct server *server, struct job *replay, struct status outcome)
{
    struct array *array = replay->output;
    array->failure = outcome;
    if (failed(outcome)) {
        array->failure =
            status_error(outcome.code, "array \"%s\" could not be computed again: %.240s", array->id, outcome.message);
        log_event(LOG_ERROR, "%s", array->failure.message);
        array->retry_after = server->reshard_at = clock_seconds() + retry_seconds;
    } else {
        log_event(LOG_INFO, "array \"%s\" was computed again from its recipe", array->id);
        array->placement = placement_share(replay->placement);
        server->totals.replays++;
    }
    size_t at = 0;
    while (server->replays.items[at] != replay)
        at++;
    remove_replay(server, at);
}

bool replays_prune(struct server *server, bool all)
{
    /* A replay comes before those of its inputs in the list, so one walk removes a whole chain. */
    for (size_t at = 0; at < server->replays.count;) {
        struct job *replay = server->replays.items[at];
        if (!all && replay->output->references > replay->output->pinning_references + 1) {
            at++;
        } else if (replay->pass) {
            job_pass_discard(server, replay);
            return true;
        } else {
            remove_replay(server, at);
        }
    }
    return false;
}
