/* The routes about the service itself: health, readiness, metrics and the API's description. */
#include "api/routes.h"
#include "api/traffic.h"
#include "core/base/text.h"
#include "os/embed.h"
#include "server/metrics.h"

EMBED_FILE(openapi_text, "api/openapi.json");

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

void get_metrics(struct request *request)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (out) {
        server_write_metrics(request->server, out);
        traffic_write_metrics(out);
        text = text_stream_finish(out, &text);
    }
    answer_bytes(request, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", text, size);
}

void get_openapi(struct request *request)
{
    answer_static(request, "application/json", openapi_text);
}
