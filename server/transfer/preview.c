#include "server/transfer/preview.h"

#include <inttypes.h>
#include <stdlib.h>

#include "server/state.h"
#include "server/transfer/download.h"
#include "server/transfer/preview_axes.h"

enum { MOST_TRIES = 4 };

static int64_t extent_of(const struct selection *selection, int axis)
{
    return axis < 0 ? 1 : region_extent(&selection->cells, axis);
}

static void append_slice(struct short_text *text, int64_t start, int64_t step, int64_t count)
{
    int64_t stop = start + (count - 1) * step + (step < 0 ? -1 : 1);
    text_append(text->text, sizeof text->text, "%" PRId64 ":", start);
    if (stop >= 0)
        text_append(text->text, sizeof text->text, "%" PRId64, stop);
    if (step != 1 && count > 1)
        text_append(text->text, sizeof text->text, ":%" PRId64, step);
    else if (step < 0)
        text_append(text->text, sizeof text->text, ":-1");
}

/* Takes every nth cell along the two axes that are shown, with one n for both, and the middle cell of every other
 * axis. */
static void subsample(const struct array_info *info, struct selection *selection, int64_t size, struct preview *preview)
{
    struct preview_axes axes = preview_axes_choose(info, preview->attributes, selection);
    int64_t height = extent_of(selection, axes.down), width = extent_of(selection, axes.across);
    int64_t every = ceil_div(max64(height, width), size);
    preview->height = ceil_div(height, every);
    preview->width = ceil_div(width, every);
    preview->channels = extent_of(selection, axes.channel);
    int64_t stride = 1;
    for (int axis = LAST_AXIS; axis >= 0; axis--) {
        for (int colour = 0; axis == axes.channel && colour < 3; colour++)
            preview->colour_offsets[colour] = axes.colours[colour] * stride;
        preview->row_stride = axis == axes.down ? stride : preview->row_stride;
        preview->column_stride = axis == axes.across ? stride : preview->column_stride;
        stride *= axis == axes.down      ? preview->height
                  : axis == axes.across  ? preview->width
                  : axis == axes.channel ? preview->channels
                                         : 1;
    }
    struct short_text *text = &preview->region;
    for (int axis = shape_first_axis(&info->shape); axis < MAX_AXES; axis++) {
        int64_t start = selection->start[axis], step = selection->step[axis], extent = extent_of(selection, axis);
        if (axis == axes.down || axis == axes.across)
            append_slice(text, start, extent > every ? step * every : step, ceil_div(extent, every));
        else if (axis == axes.channel)
            append_slice(text, start, step, extent);
        else
            text_append(text->text, sizeof text->text, "%" PRId64, start + extent / 2 * step);
        text_append(text->text, sizeof text->text, "%s", axis == LAST_AXIS ? "" : ",");
    }
}

void preview_free(struct preview *preview)
{
    free(preview->cells);
    json_decref(preview->attributes);
}

static struct status look_up(struct server *server, const struct preview_options *options, struct array_info *info,
                             struct preview *preview)
{
    struct array *array;
    pthread_mutex_lock(&server->mutex);
    struct status status = array_find(&server->arrays, options->id, options->if_match, &array);
    if (!failed(status)) {
        *info = array->info;
        preview_free(preview);
        *preview = (struct preview){.channels = 1,
                                    .dtype = info->dtype,
                                    .marker = info->nodata.marker,
                                    .attributes = json_incref(array->attributes)};
        text_copy(preview->etag, sizeof preview->etag, array->etag);
    }
    pthread_mutex_unlock(&server->mutex);
    return status;
}

static struct status fetch(struct server *server, const char *id, struct preview *preview)
{
    struct download_options options = {.id = id, .if_match = preview->etag, .region = preview->region.text};
    struct download *download;
    struct download_contents contents;
    struct status status = download_open(server, &options, &download, &contents);
    if (failed(status))
        return status;
    size_t size = (size_t)(preview->width * preview->height * preview->channels * dtype_size(preview->dtype));
    preview->cells = malloc(size);
    status = preview->cells ? download_read(download, preview->cells, size, &size) : status_no_memory();
    download_close(download);
    return status;
}

struct status preview_read(struct server *server, const struct preview_options *options, struct preview *preview)
{
    *preview = (struct preview){0};
    for (int tries = 1;; tries++) {
        struct array_info info;
        struct selection selection;
        struct status status = look_up(server, options, &info, preview);
        if (!failed(status))
            status = selection_parse(options->region, &info.shape, &selection);
        if (failed(status) || region_empty(&selection.cells))
            return status;
        subsample(&info, &selection, options->size, preview);
        status = fetch(server, options->id, preview);
        /* The name may have moved to another array since it was looked up. */
        if (status.code != STATUS_FAILED_PRECONDITION || preview->cells || tries == MOST_TRIES)
            return status;
    }
}
