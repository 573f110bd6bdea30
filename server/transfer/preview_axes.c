#include "server/transfer/preview_axes.h"

#include "core/base/list.h"
#include "core/meaning/axes.h"
#include "core/meaning/place.h"
#include "formats/cf/cf.h"

static int64_t extent_of(const struct selection *selection, int axis)
{
    return selection->dropped[axis] ? 0 : region_extent(&selection->cells, axis);
}

/* Chooses the last two axes that are too long to be channels, or failing that, the last that have more than one
 * cell. */
static void choose_by_shape(const struct array_info *info, const struct selection *selection, struct preview_axes *axes)
{
    static const int64_t longer_than[] = {MOST_CHANNELS, 1, 0};
    int chosen[2] = {-1, -1}, count = 0;
    for (size_t round = 0; round < COUNT_OF(longer_than); round++)
        for (int axis = LAST_AXIS; axis >= shape_first_axis(&info->shape); axis--)
            if (count < 2 && axis != chosen[0] && axis != axes->channel &&
                extent_of(selection, axis) > longer_than[round])
                chosen[count++] = axis;
    axes->down = (int)min64(chosen[0], chosen[1]);
    axes->across = (int)max64(chosen[0], chosen[1]);
}

/* Has the selection go along the axis by rising indices, or by falling ones. */
static void set_direction(struct selection *selection, int axis, bool rising)
{
    if ((selection->step[axis] > 0) == rising)
        return;
    selection->start[axis] += (extent_of(selection, axis) - 1) * selection->step[axis];
    selection->step[axis] = -selection->step[axis];
}

/* Coordinates that are merely called x and y may count a photograph's pixels. */
static bool is_on_map(const json_t *attributes, const json_t *place, const char *row_dim)
{
    return json_object_get(attributes, "geotiff") || json_object_get(place, "crs") ||
           json_object_get(place, "mapping") || axis_role_of(attributes, row_dim) == AXIS_NORTH;
}

static double gcp_north(const json_t *points, size_t index)
{
    return json_number_value(json_array_get(json_array_get(points, index), 3));
}

static bool choose_by_place(const struct array_info *info, const json_t *attributes, struct selection *selection,
                            struct preview_axes *axes)
{
    json_t *place = cf_place(attributes, info), *points = json_object_get(place, "gcps");
    int map_axes[2];
    double t[6];
    bool is_shown = place_axes(place, info, &map_axes[1], &map_axes[0]) &&
                    is_on_map(attributes, place, info->dims[map_axes[1]]) && extent_of(selection, map_axes[0]) > 1 &&
                    extent_of(selection, map_axes[1]) > 1;
    /* Longitudes wrap, so control points tell only which end is the northern one. */
    if (!place_transform(place, t))
        memcpy(t, (double[]){1, 0, 0, 0, gcp_north(points, json_array_size(points) - 1) - gcp_north(points, 0), 0},
               sizeof t);
    json_decref(place);
    if (!is_shown)
        return false;
    int northward = fabs(t[4]) >= fabs(t[3]);
    axes->down = map_axes[northward];
    axes->across = map_axes[!northward];
    set_direction(selection, axes->down, t[3 + northward] <= 0);
    set_direction(selection, axes->across, t[!northward] >= 0);
    return true;
}

static void choose_named_colours(const struct array_info *info, const json_t *attributes, struct selection *selection,
                                 struct preview_axes *axes)
{
    const char *dim = json_string_value(json_array_get(JSON_AT(attributes, "coordinates", "band_colour", "dims"), 0));
    int axis = axis_named(info, dim);
    int64_t at[3] = {-1, -1, -1};
    for (int64_t i = axis < 0 ? 0 : min64(extent_of(selection, axis), UINT16_MAX); i-- > 0;) {
        const json_t *role =
            coordinate_item(attributes, "band_colour", dim, selection->start[axis] + i * selection->step[axis]);
        int colour = find_name(NAMES("red", "green", "blue"), JSON_TEXT(role, NULL));
        if (colour >= 0)
            at[colour] = i;
    }
    int64_t first = min64(min64(at[0], at[1]), at[2]), count = max64(max64(at[0], at[1]), at[2]) - first + 1;
    if (first < 0 || count > MOST_CHANNELS)
        return;
    axes->channel = axis;
    selection->start[axis] += first * selection->step[axis];
    selection->cells.stop[axis] = count;
    for (int colour = 0; colour < 3; colour++)
        axes->colours[colour] = at[colour] - first;
}

/* Whether the last axis is likely to be colours, though no attribute says so: it has three or four cells, and they are
 * bytes or the axis is named as channels are. */
static bool ends_in_colours(const struct array_info *info, const json_t *attributes, const struct selection *selection)
{
    int kept = 0;
    for (int axis = shape_first_axis(&info->shape); axis < MAX_AXES; axis++)
        kept += !selection->dropped[axis];
    int64_t last = extent_of(selection, LAST_AXIS);
    return array_has_dims(info) && kept == 3 && last >= 3 && last <= MOST_CHANNELS &&
           (info->dtype == DTYPE_UINT8 || axis_role_of(attributes, info->dims[LAST_AXIS]) == AXIS_CHANNEL);
}

struct preview_axes preview_axes_choose(const struct array_info *info, const json_t *attributes,
                                        struct selection *selection)
{
    struct preview_axes axes = {-1, -1, -1, {0, 1, 2}};
    choose_named_colours(info, attributes, selection, &axes);
    if (!choose_by_place(info, attributes, selection, &axes)) {
        choose_by_shape(info, selection, &axes);
        /* The first row of a FITS image is its lowest. */
        if (json_object_get(attributes, "fits") && axes.down == ROW_AXIS)
            set_direction(selection, axes.down, false);
    }
    if (axes.channel == axes.down || axes.channel == axes.across)
        axes.channel = -1;
    if (axes.channel < 0 && axes.down != LAST_AXIS && axes.across != LAST_AXIS &&
        ends_in_colours(info, attributes, selection))
        axes.channel = LAST_AXIS;
    return axes;
}
