#include "api/routes.h"

#include <string.h>

#include "core/base/text.h"

static const struct route routes[] = {
    {"POST", "/v1/jobs", NAMES("wait"), .answer = create_job, .creates = true},
    {"GET", "/v1/jobs", NAMES("state", "prefix", "label", "page_size", "page_token"), .answer = list_jobs},
    {"GET", "/v1/jobs/{id}", NAMES("wait"), .answer = get_job},
    {"DELETE", "/v1/jobs/{id}", .answer = delete_job},
    {"POST", "/v1/jobs/{id}:cancel", .answer = cancel_job},
    {"GET", "/v1/jobs/{id}/events", .answer = stream_job_events},
    {"GET", "/v1/arrays", NAMES("prefix", "label", "page_size", "page_token"), .answer = list_arrays},
    {"POST", "/v1/arrays:renew", NAMES("prefix", "label"), .answer = renew_arrays},
    {"GET", "/v1/arrays/{id}", .answer = get_array},
    {"DELETE", "/v1/arrays/{id}", .answer = delete_array},
    {"PUT", "/v1/arrays/{id}/data",
     NAMES("split_axis", "durable", "overwrite", "dims", "nodata", "variable", "values", "palette", "header", "labels",
           "label", "ttl", "request_id", "buffer"),
     .begin = begin_upload, .answer = finish_upload, .creates = true},
    {"GET", "/v1/arrays/{id}/labels", .answer = get_labels},
    {"GET", "/v1/arrays/{id}/data", NAMES("format", "region"), .answer = download_region},
    {"GET", "/v1/arrays/{id}/shards/{k}/data", NAMES("halo", "boundary", "cval"), .answer = download_shard},
    {"GET", "/v1/arrays/{id}/preview.png", NAMES("size", "region", "min", "max"), .answer = get_preview},
    {"POST", "/v1/arrays/{id}:lend", .answer = lend_array},
    {"GET", "/v1/lenders", .answer = list_lenders},
    {"GET", "/v1/cluster", .answer = get_cluster},
    {"POST", "/v1/cluster:waitForWorkers", .answer = wait_for_workers},
    {"POST", "/v1/cluster:scale", .answer = scale_cluster},
    {"GET", "/v1/openapi.json", .answer = get_openapi},
    {"GET", "/metrics", .answer = get_metrics},
    {"GET", "/healthz", .answer = get_health, .open = true},
    {"GET", "/readyz", .answer = get_readiness, .open = true},
    {"GET", "/", .answer = get_dashboard, .open = true},
    {"GET", "/dashboard/{id}", .answer = get_dashboard_file, .open = true},
};

/* An id that is too long is truncated, to a length that is still too long to name anything. */
static bool match_path(struct request *request, const char *pattern, const char *path)
{
    while (*pattern) {
        if (*pattern != '{') {
            if (*pattern++ != *path++)
                return false;
            continue;
        }
        size_t length = strcspn(path, "/:");
        if (length == 0)
            return false;
        text_copy(pattern[1] == 'k' ? request->shard : request->id,
                  length < PATH_PART_SIZE ? length + 1 : PATH_PART_SIZE, path);
        path += length;
        pattern = strchr(pattern, '}') + 1;
    }
    return *path == '\0';
}

void request_route(struct request *request, const char *method, const char *path)
{
    char allowed[sizeof request->allowed_methods] = "";
    request->is_head = strcmp(method, "HEAD") == 0;
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++) {
        if (!match_path(request, route->path, path))
            continue;
        if (strcmp(route->method, request->is_head ? "GET" : method) == 0) {
            request->route = route;
            return;
        }
        text_append(allowed, sizeof allowed, "%s%s", *allowed ? ", " : "", route->method);
    }
    text_copy(request->allowed_methods, sizeof request->allowed_methods, allowed);
    if (*allowed)
        request->status = status_invalid("method", "%.200s takes %s, not %.20s", path, allowed, method);
    else
        request->status = status_error(STATUS_NOT_FOUND, "there is no route %.200s; /v1/openapi.json lists them", path);
}
