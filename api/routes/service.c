/* The routes about the service itself. */
#include "api/routes.h"
#include "os/embed.h"

EMBED_FILE(openapi_text, "api/openapi.json");

void get_cluster(struct request *request)
{
    answer_json(request, MHD_HTTP_OK, server_describe_cluster(request->server));
}

void get_health(struct request *request)
{
    answer_json(request, MHD_HTTP_OK,
                json_pack("{ss ss si}", "status", "ok", "version", HALOD_VERSION, "worker_port",
                          server_worker_port(request->server)));
}

void get_readiness(struct request *request)
{
    request->status = server_await_ready(request->server, 0);
    answer_json(request, MHD_HTTP_OK, json_pack("{ss}", "status", "ready"));
}

void get_openapi(struct request *request)
{
    answer_static(request, "application/json", openapi_text);
}
