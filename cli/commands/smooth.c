/* halod smooth: one filter, from file to file. */
#include "cli/commands.h"
#include "cli/file_job.h"

struct status command_smooth(const struct arguments *arguments)
{
    json_t *request;
    struct status status = file_job_new(arguments, arguments->operands.count, &request);
    for (size_t i = 0; i < arguments->other_flags.count && !failed(status); i++)
        status = file_job_take_flag(request, &arguments->other_flags.items[i]);
    json_t *filter = file_job_step(request);
    if (!json_object_get(filter, "op"))
        json_object_set_new(filter, "op", json_string(json_object_get(filter, "sigma") ? "gaussian" : "mean"));
    if (!failed(status))
        status = file_job_blame(run_embedded(arguments, request, NULL));
    json_decref(request);
    return status;
}
