#include <math.h>
#include <stdlib.h>

#include "api/budget.h"
#include "api/picture.h"
#include "api/routes.h"

enum { DEFAULT_SIZE = 512, LARGEST_SIZE = 4096, MOST_PIXEL_BYTES = 40 };

static double query_end(struct request *request, const char *name)
{
    double end = query_number(request, name, NAN);
    const char *text = query_text(request, name, NULL);
    if (text && !isfinite(end))
        request_check(request,
                      status_invalid(name, "%s is \"%.60s\"; give a finite number, or leave it out", name, text));
    return end;
}

void get_preview(struct request *request)
{
    struct preview_options options = {
        .id = request->id, .if_match = request_if_match(request), .region = query_text(request, "region", "")};
    options.size = query_integer(request, "size", DEFAULT_SIZE, 1, LARGEST_SIZE);
    struct colour_range range;
    range.low = query_end(request, "min");
    range.high = query_end(request, "max");
    if (range.low > range.high)
        request_check(request,
                      status_invalid("max", "max is %g, below min, which is %g; swap them", range.high, range.low));
    if (failed(request->status))
        return;

    struct preview preview;
    char *png = NULL;
    size_t size = 0;
    int64_t bytes = options.size * options.size * MOST_PIXEL_BYTES;
    heavy_work_begin(bytes);
    if (request_check(request, preview_read(request->server, &options, &preview)) &&
        request_check(request, picture_choose_range(&preview, &range)))
        request_check(request, picture_encode(&preview, range, &png, &size));
    answer_bytes(request, MHD_HTTP_OK, "image/png", png, size);
    answer_header(request, "Halod-Colours", picture_colouring(&preview));
    preview_free(&preview);
    heavy_work_end(bytes);
    answer_header(request, MHD_HTTP_HEADER_CACHE_CONTROL, "no-cache");
    answer_header(request, "Halod-Min", format_number(range.low, false).text);
    answer_header(request, "Halod-Max", format_number(range.high, false).text);
    answer_header(request, "Halod-Region", preview.region.text);
    answer_etag(request, preview.etag);
}
