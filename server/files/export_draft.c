#include "server/files/export_draft.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "formats/objectstore/bucket.h"
#include "formats/publish/abandoned.h"
#include "formats/publish/publication.h"
#include "formats/write/draft.h"
#include "os/error.h"
#include "os/files/file.h"
#include "server/files/paths.h"

/* Fills in a request for each of the plan's variables, chains them, and gives the first. */
static const struct export_request *make_requests(const struct plan *plan, const char *history,
                                                  struct export_request requests[MOST_VARIABLES])
{
    /* OME-Zarr has no place for a history. */
    for (struct export_request *request = requests; plan; plan = plan->next, request++)
        *request = (struct export_request){&plan->export, &plan->result, plan->attributes,
                                           plan->export.as_ome ? NULL : history, plan->next ? request + 1 : NULL};
    return requests;
}

struct status export_name_draft(const struct user_files *files, const struct file_ref *target, char **draft)
{
    char neighbour[PATH_MAX], path[PATH_MAX];
    struct status status = path_join(files->staging, "object", neighbour);
    if (!failed(status))
        status = path_for_draft(is_bucket_uri(target->path) ? neighbour : path_first_new_part(target, neighbour), path);
    return failed(status) || (*draft = strdup(path)) ? status : status_no_memory();
}

/* A job may start long after its paths were checked, and a folder may have been replaced by a link since. */
static struct status check_unmoved(const char *draft)
{
    char resolved[PATH_MAX];
    struct status status = path_resolve(draft, resolved);
    if (failed(status) || strcmp(resolved, draft) == 0)
        return status;
    return status_error(STATUS_PERMISSION_DENIED, "the export's directory was moved, or now leads through a link");
}

struct status export_begin(const struct user_files *files, const struct plan *plan, const char *history,
                           const char *draft, int *lock)
{
    struct export_request requests[MOST_VARIABLES];
    struct status status = check_unmoved(draft);
    if (failed(status) || failed(status = publication_check_target(&plan->export)))
        return status;
    if (mkdir(draft, 0700) != 0)
        return status_from_errno(errno, "cannot create \"%s\"", draft);
    status = files->confined ? status : draft_claim(draft, lock);
    return failed(status) ? status : draft_create(draft, make_requests(plan, history, requests));
}

struct status export_stage(const struct plan *plan, const char *history, const char *draft,
                           struct publication **publication)
{
    char path[PATH_MAX];
    struct export_request requests[MOST_VARIABLES];
    const struct export_request *request = make_requests(plan, history, requests);
    struct status status = check_unmoved(draft);
    if (failed(status) || failed(status = draft_complete(draft, request, path)) ||
        failed(status = check_unmoved(draft)))
        return status;
    return publication_stage(draft, path, request, publication);
}

static bool is_draft(const char *path)
{
    const char *name = strrchr(path, '/');
    return name && strncmp(name + 1, DRAFT_PREFIX, strlen(DRAFT_PREFIX)) == 0 && !failed(check_unmoved(path));
}

struct status export_recover(const char *draft, struct publication **publication)
{
    *publication = NULL;
    return is_draft(draft) ? publication_load(draft, publication) : status_ok();
}

void export_discard(const char *draft)
{
    struct publication *publication;
    export_recover(draft, &publication);
    if (publication)
        publication_discard(publication);
    else if (is_draft(draft))
        path_remove(draft);
    publication_free(publication);
}
