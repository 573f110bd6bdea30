#include <stdio.h>

#include "api/routes.h"
#include "api/traffic.h"
#include "core/base/text.h"
#include "server/metrics.h"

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
