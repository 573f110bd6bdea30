/* The dashboard's files, which the program carries within it. */
#include <string.h>

#include "api/routes.h"
#include "os/embed.h"

EMBED_FILE(dashboard_arrays, "api/dashboard/arrays.js");
EMBED_FILE(dashboard_axes, "api/dashboard/axes.js");
EMBED_FILE(dashboard_code, "api/dashboard/code.js");
EMBED_FILE(dashboard_dom, "api/dashboard/dom.js");
EMBED_FILE(dashboard_downloads, "api/dashboard/downloads.js");
EMBED_FILE(dashboard_icon, "api/dashboard/icon.svg");
EMBED_FILE(dashboard_index, "api/dashboard/index.html");
EMBED_FILE(dashboard_jobs, "api/dashboard/jobs.js");
EMBED_FILE(dashboard_main, "api/dashboard/main.js");
EMBED_FILE(dashboard_server, "api/dashboard/server.js");
EMBED_FILE(dashboard_studio, "api/dashboard/studio.js");
EMBED_FILE(dashboard_style, "api/dashboard/style.css");
EMBED_FILE(dashboard_units, "api/dashboard/units.js");
EMBED_FILE(dashboard_viewer, "api/dashboard/viewer.js");
EMBED_FILE(dashboard_workers, "api/dashboard/workers.js");

#define SCRIPT "text/javascript; charset=utf-8"

static const struct {
    const char *name, *type, *text;
} files[] = {
    {"arrays.js", SCRIPT, dashboard_arrays},
    {"axes.js", SCRIPT, dashboard_axes},
    {"code.js", SCRIPT, dashboard_code},
    {"dom.js", SCRIPT, dashboard_dom},
    {"downloads.js", SCRIPT, dashboard_downloads},
    {"icon.svg", "image/svg+xml", dashboard_icon},
    {"jobs.js", SCRIPT, dashboard_jobs},
    {"main.js", SCRIPT, dashboard_main},
    {"server.js", SCRIPT, dashboard_server},
    {"studio.js", SCRIPT, dashboard_studio},
    {"style.css", "text/css; charset=utf-8", dashboard_style},
    {"units.js", SCRIPT, dashboard_units},
    {"viewer.js", SCRIPT, dashboard_viewer},
    {"workers.js", SCRIPT, dashboard_workers},
};

/* The policy forbids content from other origins, markup made from strings, and framing by another page. */
static const char policy[] = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
                             "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
                             "require-trusted-types-for 'script'";

static void answer_file(struct request *request, const char *type, const char *text)
{
    answer_static(request, type, text);
    answer_header(request, "Content-Security-Policy", policy);
    answer_header(request, MHD_HTTP_HEADER_CACHE_CONTROL, "no-cache");
}

void get_dashboard(struct request *request)
{
    answer_file(request, "text/html; charset=utf-8", dashboard_index);
}

void get_dashboard_file(struct request *request)
{
    size_t at = 0;
    while (at < COUNT_OF(files) && strcmp(files[at].name, request->id) != 0)
        at++;
    if (at < COUNT_OF(files))
        answer_file(request, files[at].type, files[at].text);
    else
        request->status = status_error(STATUS_NOT_FOUND, "the dashboard has no file \"%s\"; open /", request->id);
}
