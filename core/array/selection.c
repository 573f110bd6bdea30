#include "core/array/selection.h"

#include <inttypes.h>

#include "core/base/text.h"

enum { LONGEST_TEXT = 512 };

struct selection selection_of_all(const struct shape *shape)
{
    struct region all = shape_region(shape);
    return selection_of_region(&all);
}

static bool is_blank(const char *text)
{
    return text[strspn(text, " ")] == '\0';
}

/* Cuts `text` at each separator. Returns the number of parts, or most + 1 if there are too many. */
static int split(char *text, const char *separator, char **parts, int most)
{
    int count = 0;
    while (text && count < most)
        parts[count++] = strsep(&text, separator);
    return text ? most + 1 : count;
}

static int64_t clamp_bound(int64_t bound, int64_t extent, bool backwards)
{
    return max64(min64(bound < 0 ? bound + extent : bound, extent - backwards), -backwards);
}

static struct status parse_axis(const char *term, int64_t extent, int axis, struct selection *selection)
{
    char copy[LONGEST_TEXT], *parts[3];
    text_copy(copy, sizeof copy, term);
    int count = split(copy, ":", parts, 3);
    int64_t numbers[3] = {0, 0, 1};
    bool given[3] = {false}, valid = count <= 3;
    for (int i = 0; valid && i < count; i++) {
        given[i] = !is_blank(parts[i]);
        valid = given[i] ? parse_integer(parts[i], &numbers[i]) : count > 1;
    }
    if (!valid || numbers[2] == 0)
        return status_invalid("region", "\"%.60s\" is not a slice; write start:stop, start:stop:step or an index",
                              term);
    if (count == 1) {
        if (numbers[0] < -extent || numbers[0] >= extent)
            return status_invalid("region", "index %" PRId64 " is outside an axis of %" PRId64 " cells", numbers[0],
                                  extent);
        selection->start[axis] = numbers[0] < 0 ? numbers[0] + extent : numbers[0];
        selection->cells.stop[axis] = 1;
        selection->dropped[axis] = true;
        return status_ok();
    }
    /* Any step longer than the axis selects the same one cell. */
    int64_t step = max64(min64(numbers[2], extent + 1), -extent - 1);
    bool backwards = step <= 0;
    int64_t start = given[0] ? clamp_bound(numbers[0], extent, backwards) : backwards ? extent - 1 : 0;
    int64_t stop = given[1] ? clamp_bound(numbers[1], extent, backwards) : backwards ? -1 : extent;
    selection->start[axis] = start;
    selection->step[axis] = step;
    selection->cells.stop[axis] = max64(backwards ? ceil_div(start - stop, -step) : ceil_div(stop - start, step), 0);
    return status_ok();
}

struct status selection_parse(const char *text, const struct shape *shape, struct selection *selection)
{
    *selection = selection_of_all(shape);
    char copy[LONGEST_TEXT], *terms[MAX_AXES + 1], *inside = copy;
    if (!text_copy(copy, sizeof copy, text))
        return status_invalid("region", "the region is longer than %d characters", LONGEST_TEXT - 1);
    size_t length = strlen(copy);
    if (length >= 2 && copy[0] == '[' && copy[length - 1] == ']') {
        copy[length - 1] = '\0';
        inside++;
    }
    if (is_blank(inside))
        return status_ok();
    int count = split(inside, ",", terms, MAX_AXES + 1), ellipsis = -1;
    for (int i = 0; i < count && i <= MAX_AXES && ellipsis < 0; i++) {
        const char *term = terms[i] + strspn(terms[i], " ");
        if (strncmp(term, "...", 3) == 0 && is_blank(term + 3))
            ellipsis = i;
    }
    if (count - (ellipsis >= 0) > shape->ndim)
        return status_invalid("region", "\"%.100s\" has more slices than the array's %d axes", text, (int)shape->ndim);
    for (int i = 0; i < count; i++) {
        if (i == ellipsis)
            continue;
        int axis = ellipsis >= 0 && i > ellipsis ? MAX_AXES - count + i : shape_first_axis(shape) + i;
        struct status status = parse_axis(terms[i], shape->extent[axis], axis, selection);
        if (failed(status))
            return status;
    }
    return status_ok();
}

struct shape selection_shape(const struct selection *selection, int ndim)
{
    int64_t extents[MAX_AXES];
    int kept = 0;
    for (int axis = MAX_AXES - ndim; axis < MAX_AXES; axis++)
        if (!selection->dropped[axis])
            extents[kept++] = region_extent(&selection->cells, axis);
    return shape_make(kept, extents);
}

struct region selection_bounds(const struct selection *selection)
{
    struct region bounds = {0};
    if (region_empty(&selection->cells))
        return bounds;
    FOR_EACH_AXIS (axis) {
        int64_t first = selection->start[axis] + selection->cells.start[axis] * selection->step[axis];
        int64_t last = selection->start[axis] + (selection->cells.stop[axis] - 1) * selection->step[axis];
        bounds.start[axis] = min64(first, last);
        bounds.stop[axis] = max64(first, last) + 1;
    }
    return bounds;
}

static int64_t floor_div(int64_t value, int64_t divisor)
{
    return (value - floor_mod(value, divisor)) / divisor;
}

struct region selection_within(const struct selection *selection, const struct region *region)
{
    struct region within = selection->cells;
    FOR_EACH_AXIS (axis) {
        int64_t step = selection->step[axis];
        int64_t low = region->start[axis] - selection->start[axis];
        int64_t high = region->stop[axis] - 1 - selection->start[axis];
        if (step == 0) {
            if (low > 0 || high < 0)
                within.stop[axis] = within.start[axis];
        } else {
            within.start[axis] = step > 0 ? -floor_div(-low, step) : -floor_div(high, -step);
            within.stop[axis] = (step > 0 ? floor_div(high, step) : floor_div(-low, -step)) + 1;
        }
    }
    return region_intersect(&within, &selection->cells);
}

struct view selection_view(const struct selection *selection, const struct view *view)
{
    struct view selected = {.region = selection_within(selection, &view->region), .cell_size = view->cell_size};
    int64_t first[MAX_AXES];
    FOR_EACH_AXIS (axis) {
        first[axis] = selection->start[axis] + selected.region.start[axis] * selection->step[axis];
        selected.stride[axis] = view->stride[axis] * selection->step[axis];
    }
    selected.data = view_at(view, first);
    return selected;
}

struct selection selection_of_region(const struct region *region)
{
    return (struct selection){.step = {1, 1, 1, 1, 1}, .cells = *region};
}
